import pytest

from billing import cancellation, changes
from core import clock
from monitoring import watchdog
from tests.story import day
from tests.support.refunds import refund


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


@pytest.fixture
def behind_on_a_seat(story):
    """A year at 100 a day is paid to 10 February 2028; only the seat added on 1 March is not."""
    story.plan("yearly", 36_500, interval="year")
    firm = story.subscriber("transfer", plan="yearly", paid_until="02-10")
    story.run_to("02-02")
    firm.pay()
    story.run_to("03-01")
    firm.do(changes.change, quantity=2)
    story.run_to("03-12")
    assert firm.status == "past_due"
    return firm


@pytest.mark.parametrize("refunded", [0, 500])
def test_cancelling_in_grace_credits_the_days_paid_for(story, behind_on_a_seat, refunded):
    firm = behind_on_a_seat
    if refunded:
        refund(firm, refunded, reference="order 7")
    firm.do(cancellation.cancel)
    firm.do(cancellation.cancel)
    story.tick()
    assert (firm.status, statuses(firm), firm.credit) == ("cancelled", ["paid", "void"], 33_500 - refunded)
    assert "subscription.ended_early" in firm.tasks
    assert watchdog.audit_findings(clock.now()) == []


def test_so_does_a_cancellation_after_a_long_suspension(story, behind_on_a_seat):
    firm = behind_on_a_seat
    story.run_to("06-01")
    left = day("2028-02-10") - firm.subscription.cancel_on
    assert (firm.subscription.status_reason, firm.credit) == ("retention", 100 * left.days)


def test_a_paid_upgrade_is_credited_with_the_period_it_repriced(story):
    firm = story.subscriber("transfer")
    story.run_to("02-22")
    firm.pay()
    firm.do(changes.change, quantity=31)
    firm.pay()
    firm.do(changes.change, quantity=32)
    story.run_to("03-05")
    firm.do(cancellation.cancel)
    assert (firm.status, firm.credit) == ("cancelled", 27_000)


def test_days_paid_for_elsewhere_are_left_to_staff(story):
    firm = upgraded(story, "02-02")
    story.run_to("02-12")
    firm.do(cancellation.cancel)
    assert (firm.status, firm.credit, firm.tasks) == ("cancelled", 0, ["subscription.ended_early"])
