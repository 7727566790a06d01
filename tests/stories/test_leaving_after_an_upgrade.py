import pytest

from subscriptions import cancellation, changes
from tests.story import day


def statuses(firm):
    return [invoice.status for invoice in firm.invoices]


def upgraded(story, on):
    firm = story.subscriber("transfer")
    story.run_to(on)
    firm.do(changes.change, quantity=20)
    return firm


@pytest.mark.parametrize("cancelled_on", ["02-22", "03-01"])
def test_upgraded_days_that_were_served_stay_owed(story, cancelled_on):
    firm = upgraded(story, "02-22")
    story.run_to(cancelled_on)
    firm.do(cancellation.cancel)
    story.run_to("03-20")
    assert (firm.status, firm.subscription.cancel_on) == ("cancelled", day("03-01"))
    assert statuses(firm) == ["void", "open", "void"]
    assert "4,750.00 is still to pay" in firm.messages[-1].text
    firm.pay()
    assert (firm.status, statuses(firm)[1], firm.credit, firm.tasks) == ("cancelled", "paid", 0, [])


def test_staff_who_cancel_at_once_void_the_upgrade_too(story):
    firm = upgraded(story, "02-22")
    story.run_to("03-01")
    firm.do(cancellation.cancel, by_staff=True, at_once=True)
    assert set(statuses(firm)) == {"void"}
