"""Every process is alive, nothing raises, and dunning does not happen."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

from billing import balance, cancellation, nonpayment, pausing, rebill
from billing.engine import step, tick
from core import clock, workdays
from customers.models import Customer
from dunning import charges, debts, limits, offers, policies
from dunning.calendar.decision import decide
from dunning.models import PolicyVersion
from invoices.one_off import Item
from payments.models import Card, Consent
from subscriptions import usage_intake
from tests.story import day, moment


def run_at(story, when):
    story.jump_to(when)
    tick.run()


def kill_the_step(monkeypatch):
    """Customers are still claimed and released, so due times and heartbeats look perfectly healthy."""
    monkeypatch.setattr(step, "step", lambda account: None)


def kill_the_calendar(monkeypatch):
    def do_nothing(rules, debt, calendar, now):
        idle = {
            "is_overdue": False,
            "charge": False,
            "announce": False,
            "letter_step": None,
            "suspend": False,
        }
        decision = decide(rules, debt, calendar, now)
        return replace(decision, **idle, access=debt.access, look_again_at=workdays.next_morning(now))

    monkeypatch.setattr(debts, "decide", do_nothing)


@pytest.mark.parametrize(
    ("collection", "paid_until", "invoiced_on"),
    [
        ("card", "03-01", "03-01"),
        ("link", "03-01", "03-01"),
        ("transfer", "03-01", "02-19"),
        ("postpaid", "02-01", "03-01"),
    ],
)
@pytest.mark.first_case_stands_in
def test_with_the_step_doing_nothing_health_fails_in_half_an_hour(
    story, health, monkeypatch, collection, paid_until, invoiced_on
):
    story.subscriber(collection, paid_until=paid_until, card=["ok"])
    if collection in ("card", "link"):
        # Or the missed reminder would have raised the alarm three days earlier.
        draft = PolicyVersion.objects.get(policy__code="consumer")
        draft.reminder_days = []
        policies.publish_version(draft, now=moment("02-01"), actor="test")
    kill_the_step(monkeypatch)

    run_at(story, f"{invoiced_on} 10:29")
    assert health() == []
    run_at(story, f"{invoiced_on} 10:30")
    assert health() == ["periods_unbilled"]
    run_at(story, f"{invoiced_on} 23:59")
    assert health() == ["periods_unbilled"]


@pytest.mark.parametrize(("lead_days", "invoiced_on"), [(3, "02-26"), (20, "02-09")])
def test_a_customers_own_day_for_invoicing_ahead_is_watched(
    story, health, monkeypatch, lead_days, invoiced_on
):
    story.subscriber("transfer", paid_until="03-01", invoice_lead_days=lead_days)
    kill_the_step(monkeypatch)

    run_at(story, f"{invoiced_on} 10:29")
    assert health() == []
    run_at(story, f"{invoiced_on} 10:30")
    assert health() == ["periods_unbilled"]


def test_five_missed_steps_are_counted_with_the_age_of_the_oldest(story, health, monkeypatch, capsys):
    for _ in range(5):
        story.subscriber("link", paid_until="02-01")
    tick.run()
    with monkeypatch.context() as patch:
        kill_the_step(patch)
        run_at(story, "02-04 12:00")

    assert health() == ["notices_missed"]
    with pytest.raises(CommandError, match="notices_missed"):
        call_command("check_billing")
    assert "(5; the oldest is 2 h old)\n    10001, 10002," in capsys.readouterr().out

    Customer.objects.update(next_action_at=moment("02-04"))
    tick.run()
    call_command("check_billing")
    assert health() == []


@pytest.mark.parametrize("kill", [kill_the_step, kill_the_calendar])
@pytest.mark.parametrize(
    ("last_good_day", "next_day", "missed"),
    [
        ("02-02", "02-03", ["charges_missed", "notices_missed"]),
        ("02-03", "02-04", ["charges_missed", "suspensions_missed"]),
    ],
)
def test_each_missed_step_of_a_chase_is_named(
    story, health, monkeypatch, kill, last_good_day, next_day, missed
):
    story.subscriber("card", paid_until="02-02", card=["insufficient_funds"], policy="three-strikes")
    story.run_to(last_good_day)
    kill(monkeypatch)

    run_at(story, f"{next_day} 10:29")
    assert health() == []
    run_at(story, f"{next_day} 10:30")
    assert health() == missed


def test_with_only_the_calendar_doing_nothing_a_new_invoice_is_seen_to_be_left_alone(
    story, health, monkeypatch
):
    subscriber = story.subscriber("card", paid_until="02-02", card=["ok"])
    kill_the_calendar(monkeypatch)
    story.run_to("02-02 10:30")

    assert len(subscriber.invoices) == 1
    assert health() == ["charges_missed", "past_due_missed", "notices_missed"]


def test_a_postpaid_debtor_over_the_limit_must_be_warned_and_then_suspended(story, health, monkeypatch):
    subscriber = story.subscriber("postpaid", paid_until="02-01", credit_limit=1)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "watch", lambda *arguments, **options: None)
        story.run_to("03-12")
    assert health() == ["notices_missed"]

    story.tick = lambda **options: tick.run()
    monkeypatch.setattr(nonpayment, "suspend", lambda *arguments: None)
    story.run_to("03-17")
    assert (health(), subscriber.letters[-1]) == ([], "03-13 final_warning")
    story.run_to("03-18")
    assert health() == ["suspensions_missed"]


def test_access_that_should_have_stepped_down_is_noticed(story, health, monkeypatch):
    draft = PolicyVersion.objects.get(policy__code="consumer")
    draft.limited_day = 1
    policies.publish_version(draft, now=moment("02-01"), actor="test")
    story.subscriber("link", paid_until="02-01")
    monkeypatch.setattr(nonpayment, "restrict", lambda *arguments: None)
    story.run_to("02-02")
    assert health() == ["suspensions_missed"]


def test_subscriptions_that_should_have_ended_are_noticed(story, finding, monkeypatch):
    story.plan("trial", 300, trial_days=5)
    story.subscriber("link", paid_until=None)
    story.subscriber("link", paid_until=None, plan="trial")
    story.subscriber("link", paid_until="02-08").do(cancellation.cancel)
    story.run_to("02-05")
    kill_the_step(monkeypatch)
    run_at(story, f"{moment('02-01').date() + offers.LAPSES_AFTER}")

    missed = finding("endings_missed")
    assert (missed.count, missed.detail, missed.age) == (3, "c2, c1, c3", timedelta(days=2, hours=2))


@pytest.mark.parametrize("collection", ["card", "link", "transfer"])
@pytest.mark.first_case_stands_in
def test_a_reminder_that_was_not_written_is_noticed(story, health, monkeypatch, collection):
    story.subscriber(collection, paid_until="03-01", card=["ok"])
    story.run_to("02-25")
    with monkeypatch.context() as patch:
        kill_the_step(patch)
        run_at(story, "02-26 10:29")
        assert health() == []
        run_at(story, "02-26 10:30")
        assert health() == ["reminders_missed"]

    Customer.objects.update(next_action_at=moment("02-25"))
    tick.run()
    assert health() == []


def test_each_subscription_is_held_to_the_reminders_of_its_own_policy(story, finding, monkeypatch):
    story.subscriber("card", paid_until="02-08", card=["ok"], external_id="reminded-once")
    story.subscriber(
        "card", paid_until="02-08", card=["ok"], external_id="reminded-thrice", policy="business"
    )
    story.run_to("02-06")
    kill_the_step(monkeypatch)

    run_at(story, "02-07 10:30")
    assert finding("reminders_missed").detail == "reminded-thrice"


def test_an_invoice_that_its_payer_never_heard_of_is_noticed(story, health, monkeypatch):
    subscriber = story.subscriber("link", paid_until="02-08")
    kill_the_calendar(monkeypatch)
    story.run_to("02-05")
    assert (len(subscriber.invoices), subscriber.letters, health()) == (1, [], ["reminders_missed"])


def test_a_suspension_must_end_with_a_letter_and_then_a_cancellation(story, health, monkeypatch):
    subscriber = story.subscriber("link", paid_until="02-01")
    story.run_to("02-08")
    with monkeypatch.context() as patch:
        kill_the_step(patch)
        run_at(story, "04-02 10:29")
        assert (subscriber.status, health()) == ("suspended", [])
        run_at(story, "04-02 10:30")
        assert health() == ["retention_missed"]

    Customer.objects.update(next_action_at=moment("04-02 10:30"))
    tick.run()
    with monkeypatch.context() as patch:
        patch.setattr(nonpayment, "cancel", lambda *arguments: None)
        run_at(story, "04-09 10:29")
        assert (subscriber.letters[-1], health()) == ("04-02 retention_warning", [])
        run_at(story, "04-09 10:30")
        assert health() == ["retention_missed"]

    run_at(story, "04-10")
    assert (subscriber.status, health()) == ("cancelled", [])


def test_a_pause_must_begin_be_reminded_of_and_end(story, health, monkeypatch):
    story.plan("seasonal", 100, can_pause=True)
    anna = story.subscriber("card", plan="seasonal", paid_until="02-03", card=["ok"])
    anna.do(pausing.pause, day("02-20"))
    story.tick()
    for when, missed in (
        ("02-03", "pauses_missed"),
        ("02-17", "reminders_missed"),
        ("02-20", "pauses_missed"),
    ):
        with monkeypatch.context() as patch:
            kill_the_step(patch)
            run_at(story, f"{when} 10:29")
            assert health() == []
            run_at(story, f"{when} 10:30")
            assert health() == [missed]
        Customer.objects.update(next_action_at=clock.now())
        tick.run()
        assert health() == []


@pytest.mark.parametrize(
    ("interval", "paid_until", "late_on", "broken"),
    [
        ("week", "02-08", "02-08", (step, "step")),
        ("month", "03-01", "03-01", (step, "step")),
        ("year", "2028-02-01", "03-04", (step, "step")),
        ("year", "2028-02-01", "03-01", (rebill, "bill_usage")),
    ],
)
@pytest.mark.first_case_stands_in
def test_usage_that_is_not_billed_is_noticed(
    story, health, monkeypatch, interval, paid_until, late_on, broken
):
    story.metered_plan("api", 1000, interval=interval)
    anna = story.subscriber("card", plan="api", paid_until=paid_until, card=["ok"])
    usage_intake.record([usage_intake.Event("1", anna.external_id, "calls", 50)], clock.now())
    story.jump_to("02-01 12:30")
    assert "usage_unnoticed" in health()
    story.run_to("02-02")
    monkeypatch.setattr(*broken, lambda *arguments: None)
    run_at(story, f"{late_on} 10:29")
    assert "usage_unbilled" not in health()
    story.jump_to(f"{late_on} 11:00")
    assert "usage_unbilled" in health()


def test_a_one_off_that_was_never_charged_is_noticed(story, health, monkeypatch):
    anna = story.subscriber("card", card=["insufficient_funds"])
    with anna.acting() as account:
        for name in ("Setup", "Training"):
            balance.sell(account, [Item(name, 10_000)], "card")
        balance.sell(account, [Item("By link", 10_000)], "link")
    with monkeypatch.context() as patch:
        patch.setattr(charges, "try_card_once", lambda *arguments: None)
        run_at(story, "02-01 12:29")
        assert health() == []
        run_at(story, "02-01 12:30")
        assert health() == ["charges_missed"]

    # The first decline spares the card the second invoice until tomorrow.
    Customer.objects.update(next_action_at=clock.now())
    for when, tries in (("02-01 12:30", 1), ("02-01 21:00", 1), ("02-02 10:30", 2), ("02-03 10:30", 2)):
        run_at(story, when)
        assert (health(), len(anna.charges)) == ([], tries), when


def test_a_missed_charge_for_usage_is_noticed_if_the_consent_names_its_rates_or_dearer_ones(
    story, health, monkeypatch
):
    story.metered_plan("api", 1000, included=10, tiers=((100, "2"), (None, "1")))
    anna = story.subscriber("card", plan="api", paid_until="02-03", card=["ok"])
    usage_intake.record([usage_intake.Event("1", anna.external_id, "calls", 50)], clock.now())
    monkeypatch.setattr(charges, "charge_on_schedule", lambda *arguments: None)
    tick.run()
    for when in ("02-03 10:00", "02-03 10:30"):
        run_at(story, when)
    for agreed, is_missed in [
        ("calls 10 100=2.50 =1.00", True),
        ("calls 0 =2.00", True),
        ("calls 0 10=18.00 =1.00", True),
        ("calls 0 10=8.99 =1.00", False),
        ("calls 0 100=9.00 =0.99", False),
        ("calls 11 100=9.00 =9.00", False),
        ("rows 0 =9.00", False),
    ]:
        consent = Consent.objects.create(
            customer=anna.customer, given_at=clock.now(), rates=["gb 0 =1", agreed]
        )
        Card.objects.update(consent=consent)
        assert consent.covers_usage(anna.invoices[-1].receivable.rates) is is_missed
        assert ("charges_missed" in health()) is is_missed, agreed
