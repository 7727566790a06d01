"""On limits, paying never brings suspension closer than the letters said."""

import pytest

from core import clock
from dunning import holds
from monitoring import watchdog
from tests.story import day, roubles, short
from tests.support.b2b import company, on_invoice


def warnings(firm):
    sent = (message for message in firm.messages if message.kind == "final_warning")
    return [(short(message.sent_at), short(message.named("suspension"))) for message in sent]


def look(story, *days):
    for one in days:
        story.jump_to(one)
        story.tick()


@pytest.mark.long_run
def test_a_promised_day_outlives_the_invoice_that_was_given_more_time(story):
    firm = company(story, "postpaid", paid_until="02-01")
    look(story, "03-01", "03-12", "04-01", "04-13", "04-14")
    assert warnings(firm) == [("04-13", "04-19")]
    on_invoice(firm, holds.extend_grace, firm.invoices[0], day("05-25"), "")
    look(story, "04-15", "05-01", "05-12", "05-17")
    firm.pay()
    look(story, "05-17 13:00", "05-24")
    assert (firm.status, firm.subscription.suspends_on) == ("past_due", day("05-25"))
    story.jump_to("05-24 18:00")
    assert watchdog.findings(clock.now()) == []

    story.jump_to("05-25 18:00")
    assert "suspensions_missed" in [finding.name for finding in watchdog.findings(clock.now())]
    story.tick()
    assert (firm.status, len(warnings(firm))) == ("suspended", 1)


def test_paying_all_that_a_warning_listed_earns_a_new_warning_for_a_later_invoice(story):
    firm = company(story, "postpaid", paid_until="02-01", credit_limit=roubles(500))
    look(story, "03-01", "03-12", "03-13")
    on_invoice(firm, holds.extend_grace, firm.invoices[0], day("04-20"), "")
    look(story, "03-14", "04-01", "04-13", "04-19")
    firm.pay()
    look(story, "04-19 13:00", "04-23")
    assert (firm.status, warnings(firm)) == ("past_due", [("03-12", "03-17"), ("04-19", "04-26")])
    assert watchdog.findings(clock.now()) == []
    look(story, "04-26")
    assert firm.status == "suspended"


def test_a_new_warning_keeps_to_the_promised_day_and_waits_for_the_morning(story):
    firm = company(story, "postpaid", paid_until="02-01", credit_limit=roubles(500))
    look(story, "03-01", "03-12", "03-13")
    on_invoice(firm, holds.extend_grace, firm.invoices[0], day("04-28"), "")
    look(story, "03-14", "04-01", "04-13", "04-14", "04-14 23:00")
    firm.pay()
    look(story, "04-14 23:01", "04-15 09:00")
    assert watchdog.findings(clock.now()) == []
    look(story, "04-15")
    assert warnings(firm)[1:] == [("04-15", "04-28")]
