import pytest

from billing import cancellation, changes, concessions
from core import clock
from monitoring import watchdog
from tests.policies.drafts import publish
from tests.portal.browsing import portal_of
from tests.story import day, totals
from tests.support.commands import invoice, run
from tests.support.import_files import imported, load, row
from tests.support.reports import reverse


@pytest.fixture
def anna(story):
    """March is paid for, at 100 a day. On 2 March the payment for February is taken back."""
    story.plan("big", 3100)
    anna = story.subscriber("link", plan="big", paid_until=None)
    first = anna.pay()
    story.run_to("02-27")
    anna.pay()
    story.run_to("03-02")
    reverse(anna, first)
    return anna


@pytest.mark.parametrize(
    ("on", "status", "credit"),
    [(None, "active", 3000), ("03-03", "past_due", 2900), ("03-12", "suspended", 2000)],
)
def test_the_paid_days_ahead_become_credit(story, anna, on, status, credit):
    if on:
        story.run_to(on)
    assert anna.status == status
    anna.do(cancellation.cancel)
    story.tick()
    assert [one.status for one in anna.invoices] == ["void", "paid"]
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", credit, ["subscription.ended_early"])
    assert watchdog.audit_findings(clock.now()) == []


def test_days_that_are_only_invoiced_are_not_paid_days(story):
    anna = story.subscriber("link")
    story.run_to("03-03")
    anna.do(cancellation.cancel)
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 0, [])


def test_a_year_paid_for_elsewhere_is_left_to_staff(story, history):
    story.plan("yearly", 12_000, interval="year")
    load(row(plan="yearly", paid_until="2028-01-01"))
    run(*history(invoice(issue_date="2026-01-01", total="12000", plan="yearly", period_start="2026-01-01")))
    story.run_to("02-02")
    anna = imported()
    anna.do(cancellation.cancel)
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 0, ["subscription.ended_early"])


def test_a_debtor_without_access_is_told_when_their_cancellation_ends_it(story):
    publish("business", closed_day=2, retention_days=8)
    firm = story.subscriber("postpaid", paid_until="01-01", policy="business")
    story.run_to("02-15")
    page = portal_of(firm).press("Cancel the subscription").says("ends on 1 March", "Access stays closed")
    page.press("Cancel the subscription")
    story.run_to("02-28")
    portal_of(firm).says("Suspended", "It is cancelled, and ends on 1 March 2027.")
    texts = {message.kind: message.text for message in firm.messages}
    assert "ends on 1 March" in texts["suspended"]
    assert "will be cancelled on 1 March" in texts["retention_warning"]


def test_a_cancellation_waits_for_the_period_that_a_payment_in_a_suspension_buys(story):
    anna = story.subscriber("link", paid_until=None)
    payment = anna.pay()
    anna.do(cancellation.cancel)
    reverse(anna, payment)
    story.run_to("02-20")
    portal_of(anna).says("Suspended", "ends on 1 March 2027 or, if you pay, with the period that you buy")
    anna.pay()
    story.run_to("03-19")
    portal_of(anna).says("You keep access until 20 March 2027")
    story.run_to("03-20")
    assert (anna.status, len(anna.invoices)) == ("cancelled", 1)


def test_a_cancellation_follows_an_unpaid_last_period_that_is_withdrawn_or_shortened(story):
    anna, boris = story.subscriber("link"), story.subscriber("link")
    boris.do(changes.change, plan=story.plan("yearly", 10_000, interval="year"), next_period=True)
    story.run_to("02-26")
    for one in (anna, boris):
        payment = one.pay()
        one.do(cancellation.cancel)
        reverse(one, payment)
    story.run_to("02-27")
    anna.do(concessions.give_free_days, days=5, reason="Outage")
    boris.do(changes.undo)
    story.tick()
    assert (totals(anna), anna.subscription.cancel_on) == ([], day("03-06"))
    assert (totals(boris), boris.subscription.cancel_on) == ([1000], day("04-01"))
    assert "02-27 cancellation_scheduled" in anna.letters


def test_a_cancelled_trial_whose_payment_is_taken_back_is_not_promised_the_unpaid_days(story):
    story.plan("tried", 500, trial_days=14)
    firm = story.subscriber("transfer", plan="tried", paid_until=None)
    story.run_to("02-06")
    payment = firm.pay()
    firm.do(cancellation.cancel)
    reverse(firm, payment)
    page = portal_of(firm).says("The trial is free until 15 February 2027", "ends on 15 March 2027")
    assert "You keep access" not in page.words
