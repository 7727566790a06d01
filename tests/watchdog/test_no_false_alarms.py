"""Healthy stories, with the watchdog asked at the hours when it is most likely to be wrong."""

from datetime import datetime, time, timedelta

import pytest

from billing import balance, cancellation, concessions, pausing, signup
from billing.engine import tick
from core import clock
from dunning import brakes
from invoices.one_off import Item
from monitoring import watchdog
from payments import manual
from payments.attempts import pages
from payments.methods import cards
from payments.models import Consent, Payment
from sandbox import travel
from subscriptions.models import Plan, PromoCode
from tests.story import day, moment, roubles
from tests.support.variants import is_long

# Before work starts, as the half hour of patience runs out, and at night.
HOURS = (time(0, 1), time(10, 29), time(10, 30), time(23))


def hours_of(date):
    """Without `--long`, every other one of them, and the rest on the next day."""
    return HOURS if is_long() else HOURS[date.toordinal() % 2 :: 2]


def assert_healthy():
    assert watchdog.findings(clock.now()) == [], clock.now()


def watch_until(when):
    """Also asks just before each tick, when work is due and no worker has got to it yet."""

    def tick_once():
        assert_healthy()
        return tick.run() if is_long() or clock.now() == look else tick.work_through()

    end, start = moment(when), clock.now()
    days = (start.date() + timedelta(days=n) for n in range((end.date() - start.date()).days + 1))
    looks = (datetime.combine(one, hour, end.tzinfo) for one in days for hour in hours_of(one))
    for look in [*(look for look in looks if start < look < end), end]:
        if (due_at := tick.next_due_at()) and due_at <= look:
            travel.move(look, tick_once=tick_once)
        else:
            travel.move(look, run=False)
        assert_healthy()
    assert watchdog.audit_findings(clock.now()) == []


@pytest.mark.long_run
def test_every_prepaid_preset_runs_to_suspension_with_no_alarm(story):
    story.plan("free", 0)
    debtors = [
        story.subscriber("card", paid_until="02-05", card=["insufficient_funds"]),
        story.subscriber("card", paid_until="02-05", card=["insufficient_funds"], policy="three-strikes"),
        story.subscriber("card", paid_until="02-05", card=["card_expired"]),
        story.subscriber("card", paid_until="02-05"),
        story.subscriber("link", paid_until="02-05"),
        # Its tenth day is a Saturday.
        story.subscriber("transfer", paid_until="02-17"),
        story.subscriber("transfer", paid_until="02-02", kind="government"),
    ]
    watch_until("02-19 23:30")
    debtors[5].pay(400)
    watch_until("03-11")
    assert {debtor.status for debtor in debtors} == {"suspended"}


@pytest.mark.long_run
def test_postpaid_runs_past_its_limits_with_no_alarm(story):
    story.plan("weekly", 100, interval="week")
    story.jump_to("02-27")
    many = story.subscriber("postpaid", plan="weekly", paid_until="02-27")
    large = story.subscriber("postpaid", paid_until="02-01", credit_limit=1)
    leaving = story.subscriber("postpaid", paid_until="02-01")
    leaving.do(cancellation.cancel)
    with story.customer().acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, collection="postpaid", paid_until=day("02-28"), anchor_day=31)
    watch_until("03-31")
    assert (many.status, large.status, leaving.status) == ("suspended", "suspended", "cancelled")


@pytest.mark.long_run
def test_trials_sign_ups_short_periods_and_cancellations_raise_no_alarm(story):
    story.plan("trial", 300, trial_days=3)
    story.plan("daily", 10, interval="day")
    story.plan("free", 0)
    everyone = [
        story.subscriber("card", plan="trial", paid_until=None, card=["ok"]),
        story.subscriber("link", plan="trial", paid_until=None),
        story.subscriber("transfer", plan="trial", paid_until=None),
        story.subscriber("postpaid", plan="trial", paid_until=None),
        story.subscriber("link", paid_until=None),
        story.subscriber("link", plan="free", paid_until=None),
        story.subscriber("card", plan="daily", paid_until="02-04", card=["insufficient_funds"] * 2 + ["ok"]),
        story.subscriber("card", paid_until="02-03", card=["lost_reply"]),
        leaving := story.subscriber("link", paid_until="02-06"),
    ]
    leaving.do(cancellation.cancel)
    watch_until("02-10")
    assert " ".join(one.status for one in everyone) == (
        "active suspended suspended active cancelled active active active cancelled"
    )


@pytest.mark.long_run
def test_what_people_do_at_night_raises_no_alarm_before_the_morning(story):
    no_card, mistaken = (story.subscriber(kind, paid_until="02-01") for kind in ("card", "link"))
    tick.run()
    payment = mistaken.pay()
    imported = story.customer()
    with imported.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, collection="link", paid_until=day("01-25"), awaiting_release=True)
    watch_until("02-02 23:30")

    no_card.save_card("insufficient_funds")
    with mistaken.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "Wrong customer")
    brakes.release_imported(None, now=clock.now(), actor="test")
    late = story.subscriber("card", paid_until="01-30", card=["insufficient_funds"])
    watch_until("02-04")
    assert {one.status for one in (no_card, mistaken, imported, late)} == {"past_due"}


@pytest.mark.long_run
def test_a_payer_on_the_payment_page_and_a_short_gateway_outage_raise_no_alarm(story):
    paying = story.subscriber("link", paid_until="02-01", policy="three-strikes")
    unlucky = story.subscriber("card", paid_until="02-03", card=["gateway_down", "gateway_down", "ok"])
    watch_until("02-03 09:59")
    pages.open_page(paying.id, now=clock.now(), return_url="", invoice_id=paying.invoices[0].id)
    watch_until("02-03 10:58")
    assert (paying.status, unlucky.charges) == ("past_due", ["02-03 ok"])
    watch_until("02-03 13:00")
    assert paying.status == "suspended"


def test_once_an_outage_is_made_up_the_alarm_stops(story, health):
    debtor = story.subscriber("link", paid_until="02-01")
    tick.run()
    story.jump_to("02-10")
    assert health() == ["notices_missed"]
    tick.run()
    watch_until("02-13")
    assert debtor.letters[1:] == ["02-10 final_warning", "02-12 suspended"]


@pytest.mark.long_run
def test_a_brake_is_no_alarm_until_it_has_waited_a_working_day(story, health, settings):
    settings.BILLING_BRAKE_COUNT = 0
    story.jump_to("02-03")
    story.subscriber("link", paid_until="02-03", policy="three-strikes")
    watch_until("02-08 09:59")

    story.run_to("02-08 10:01")
    assert health() == ["staff_tasks_waiting"]


@pytest.mark.long_run
def test_pauses_usage_promo_codes_and_the_balance_raise_no_alarm(story):
    def subscriber(collection, paid_until="02-05", **more):
        one = story.subscriber(collection, plan="api", paid_until=paid_until, **more)
        one.use(70)
        return one

    story.metered_plan("api", 1000, can_pause=True)
    PromoCode.objects.create(code="FREE", amount=roubles(1000), currency="RUB")
    pausing_ones = [subscriber("card", card=["ok"]), subscriber("link"), subscriber("postpaid", "01-05")]
    for one in pausing_ones:
        one.do(pausing.pause, day("02-15"))
    unconsenting, gifted = (subscriber("card", card=["ok"]) for _ in range(2))
    with unconsenting.acting() as account:
        cards.current(account).consent_id = account.add(Consent(source="import", given_at=account.now)).id
    with gifted.acting() as account:
        balance.give_credit(account, roubles(1500), "Welcome")
        balance.top_up(account, roubles(500))
    free = story.subscriber("card", plan="api", paid_until="02-05", card=["ok"])
    free.do(concessions.use_promo_code, "free")
    firm, declined = (
        story.customer(kind="company"),
        story.subscriber("card", paid_until="02-05", card=["insufficient_funds"]),
    )
    with firm.acting() as account:
        balance.top_up(account, roubles(500))
    watch_until("02-05 09:00")
    with declined.acting() as account:
        balance.sell(account, [Item("Report", roubles(100))], "card")
    watch_until("02-14")
    assert [one.status for one in (*pausing_ones, unconsenting)] == ["paused"] * 3 + ["past_due"]
    assert (gifted.charges, free.charges, unconsenting.charges) == ([], [], ["02-05 ok"])
    watch_until("02-16")
    assert pausing_ones[0].charges == ["02-05 ok", "02-15 ok"]
