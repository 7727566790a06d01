"""A change of policy can leave one invoice on limits and the next on a grace clock."""

import pytest

from billing import nonpayment
from billing.engine import tick
from core import clock
from dunning import limits, policies
from monitoring import watchdog
from tests.policies.drafts import publish
from tests.support.b2b import company


def owing_under_both(story, policy):
    """February's invoice is overdue on limits. March's is due on 12 April, under `policy`."""
    firm = company(story, "postpaid", paid_until="02-01")
    for day in ("03-01", "03-20"):
        story.jump_to(day)
        story.tick()
    with firm.acting() as account:
        policies.assign(account, policies.by_code(policy))
    story.run_to("04-23")
    return firm


def test_a_suspension_by_the_clock_lasts_until_that_invoice_is_paid(story):
    publish("postpaid", overdue_invoice_limit=3, overdue_day_limit=90)
    firm = owing_under_both(story, "business")
    assert (firm.status, firm.letters.count("04-22 suspended")) == ("suspended", 1)
    assert watchdog.findings(clock.now()) == []
    firm.pay(invoice=firm.invoices[1])
    story.tick()
    assert (firm.status, firm.subscription.access) == ("past_due", "full")


def test_the_limits_still_suspend_before_a_longer_clock_runs_out(story):
    firm = owing_under_both(story, "government")
    assert {"04-13 final_warning", "04-19 suspended"} <= set(firm.letters)
    assert firm.status == "suspended"


@pytest.mark.parametrize(("dead", "missed"), [("watch", "notices_missed"), ("suspend", "suspensions_missed")])
@pytest.mark.long_run
def test_the_watchdog_sees_dead_limits_beside_a_clock(story, monkeypatch, dead, missed):
    monkeypatch.setattr(limits if dead == "watch" else nonpayment, dead, lambda *arguments, **options: None)
    story.tick = lambda **options: tick.run()
    firm = owing_under_both(story, "government")
    assert (firm.status, [found.name for found in watchdog.findings(clock.now())]) == ("past_due", [missed])
