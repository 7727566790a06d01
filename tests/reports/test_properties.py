"""Seeded random histories through the real engine, checked against the invoices and subscriptions themselves."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from fractions import Fraction
from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st

from billing import balance, changes, concessions, corrections, pausing
from billing.corrections import Choice
from billing.engine import tick
from core import clock, money
from core.refusals import Refusal
from customers import locking
from invoices import one_off
from invoices.models import InvoiceLine
from reports import closing, months
from reports.journal import catching_up
from reports.journal.postings import Basis, Movement
from reports.models import Closing
from reports.shapes import Query
from reports.tables import accounting, mrr, receivables, revenue
from sandbox import travel
from subscriptions import agreements
from subscriptions.models import Meter, Period, Plan, PromoCode
from tests.story import day
from tests.support import random_stories as engine
from tests.support.reports import correct, refund, reverse
from tests.support.variants import examples

PERIODS_A_YEAR = {"week": 52, "month": 12, "year": 1}


def with_latest(act, wanted):
    def on_subscriber(subscriber):
        for invoice in list(filter(wanted, subscriber.invoices))[-1:]:
            act(subscriber, invoice)

    return on_subscriber


def correction(function, choice, wanted=lambda invoice: invoice.status != "void"):
    return with_latest(lambda subscriber, invoice: correct(subscriber, function, invoice, choice), wanted)


def is_open(invoice):
    return invoice.is_open


def bill_for_training(subscriber):
    with subscriber.acting() as account:
        one_off.issue_once(account, [one_off.Item("Training", 33_333, "10")])


def reverse_a_payment(subscriber):
    for payment in subscriber.customer.payments.order_by("-pk")[:1]:
        reverse(subscriber, payment)


def close_last_month(subscriber):
    closing.close_month(months.shift(months.of(clock.now().date()), -1), now=clock.now(), actor="test")


def on_account(action, *arguments):
    def act(subscriber):
        with subscriber.acting() as account:
            action(account, *arguments)

    return act


def disks(count):
    return lambda subscriber: subscriber.do(changes.change, add_ons={Plan.objects.get(code="disk"): count})


def pause(subscriber):
    subscriber.do(pausing.pause, subscriber.do(pausing.first_day) + timedelta(days=20))


ACTIONS = {
    "disks": disks(2),
    "no disks": disks(0),
    "use": lambda subscriber: subscriber.use(333),
    "code": lambda subscriber: subscriber.do(concessions.use_promo_code, "off"),
    "top up": on_account(balance.top_up, 150_000),
    "give credit": on_account(balance.give_credit, 44_444, "Sorry"),
    "pause": pause,
    "end the pause": lambda subscriber: subscriber.do(pausing.resume),
    **engine.ACTIONS,
    "part": with_latest(lambda subscriber, invoice: subscriber.pay("100.01", invoice=invoice), is_open),
    "surplus": with_latest(lambda subscriber, invoice: subscriber.pay(4000, invoice=invoice), is_open),
    "refund": with_latest(
        lambda subscriber, invoice: refund(subscriber, invoice, "333.33"),
        lambda invoice: invoice.status == "paid" and invoice.paid,
    ),
    "reverse": reverse_a_payment,
    "void": correction(corrections.void, Choice.GRANT),
    "reissue": correction(corrections.void, Choice.REISSUE),
    "write off": correction(corrections.write_off, Choice.GRANT, is_open),
    "write off and bill": correction(corrections.write_off, Choice.REISSUE, is_open),
    "one-off": bill_for_training,
    "discount": lambda subscriber: subscriber.do(concessions.give_discount, percent=15, periods=1, reason=""),
    "two seats": lambda subscriber: subscriber.do(changes.change, quantity=2),
    "close": close_last_month,
}

histories = given(
    collection=st.sampled_from(["card", "link", "transfer", "postpaid"]),
    paid_until=st.sampled_from([None, "02-03"]),
    steps=st.lists(
        st.tuples(st.sampled_from([0, 2, 7, 15, 31]), st.booleans(), st.sampled_from(sorted(ACTIONS))),
        min_size=5,
        max_size=8,
    ),
)
# So few random histories would seldom bring these together.
selling = example(
    collection="card",
    paid_until="02-03",
    steps=[
        (0, False, "use"),
        (0, False, "code"),
        (2, False, "disks"),
        (0, True, "use"),
        (31, False, "give credit"),
        (0, False, "reissue"),
        (0, False, "top up"),
        (2, True, "pause"),
        (31, False, "end the pause"),
        (0, False, "refund"),
    ],
)
quick = settings(engine.quick, max_examples=examples(3, long=6))


def wait(days):
    """In hops of eight days at most, which is several times quicker than stopping at every due moment."""
    for hop in [8] * (days // 8) + [days % 8]:
        travel.move(clock.now() + timedelta(days=hop), run=False)
        tick.run()


def play(collection, paid_until, steps):
    """Yields the subscriber after each step, with the journal up to date, and a query for all time."""
    story = engine.fresh_story()
    Plan.objects.exclude(code="start").update(vat="22")
    Meter.objects.create(code="calls", name="Calls")
    usage = [{"meter": "calls", "included": "10", "tiers": [{"up_to": None, "unit_price": "0.37"}]}]
    Plan.objects.update(can_pause=True, usage=usage)
    story.add_on("disk", "199.99", vat="10")
    PromoCode.objects.create(code="OFF", amount=60_000, currency="RUB", periods=2)
    card = ["ok", "insufficient_funds", "ok", "card_expired"] if collection == "card" else None
    subscriber = story.subscriber(collection, paid_until=paid_until, card=card)
    for days, pays, action in steps:
        wait(days)
        if pays:
            engine.pay_all(subscriber)
        with suppress(Refusal):
            ACTIONS[action](subscriber)
        catching_up.catch_up()
        today = clock.now().date()
        yield subscriber, Query(today, day("01-01"), day("2031-12-01"), today)


def billed_and_counted(subscriber):
    """Net of VAT and credit notes. An invoice in advance counts once nothing is left to pay, but for its usage."""
    total = 0
    for invoice in subscriber.invoices:
        kinds = set(invoice.lines.values_list("kind", flat=True))
        in_arrears = subscriber.subscription.is_postpaid and InvoiceLine.Kind.PERIOD in kinds
        if invoice.status == "void" or kinds == {"top_up"}:
            continue
        if invoice.is_open and not (
            in_arrears or kinds == {"one_off"} or invoice.receivable.reason == "usage"
        ):
            total += sum(row.amount - row.vat for row in invoice.accruals.exclude(usage_period=None))
        else:
            total += invoice.total - invoice.carried_in - invoice.vat
            total -= sum(note.amount - note.vat for note in invoice.credit_notes.all())
    return total


@quick
@histories
@selling
def test_recognised_and_deferred_revenue_add_up_to_what_was_billed(db, collection, paid_until, steps):
    closed = {}
    for subscriber, query in play(collection, paid_until, steps):
        billed = billed_and_counted(subscriber)
        for basis in Basis.values:
            rows = revenue.summary(replace(query, basis=basis)).rows
            so_far = [row for row in rows if row["month"] <= query.today]
            deferred = so_far[-1]["deferred"] if rows else 0
            assert sum(row["recognised"] for row in so_far) + deferred == billed
            # What is deferred is all recognised in the end; by payment date, once it is all paid.
            if basis != Basis.PAYMENT_DATE or not any(map(is_open, subscriber.invoices)):
                assert sum(row["recognised"] for row in rows) == billed
            for row in rows:
                if row["closed"]:
                    assert closed.setdefault((basis, row["month"]), row) == row
                elif basis in (Basis.DAILY, Basis.MONTHLY) and not Closing.objects.exists():
                    assert row["recognised"] >= -len(subscriber.invoices), "only rounding goes below zero"
        assert [row["difference"] for row in accounting.checks(query).rows if row["difference"]] == []
        owed = sum(invoice.balance for invoice in subscriber.invoices if invoice.is_debt)
        assert sum(row["amount"] for row in receivables.summary(query).rows) == owed


def monthly_value(subscription, today):
    plan, periods = subscription.plan, Period.objects.filter(subscription=subscription, superseded=False)
    period = periods.filter(start__lte=today).order_by("start").last()
    charges = period.accruals.filter(reason="charge", start__lte=today).order_by("pk") if period else []
    discounts = list({charge.is_add_on: charge for charge in charges}.values())
    if subscription.is_postpaid and subscription.billed_until <= today:
        account = locking.snapshot(subscription.customer_id, now=clock.now())
        discounts = [agreements.upcoming(account, subscription).rate]
    percent, off = (
        discounts[0].discount_percent if discounts else 0,
        sum(one.discount_amount for one in discounts),
    )
    items = [(subscription.price * subscription.quantity, plan.vat)]
    items += [
        (money.share(one["price"], plan.nominal_days, 30) * one["quantity"], "10")
        for one in subscription.add_ons
    ]
    net = 0
    for price, vat_rate in items:
        gross, off = max(money.share(price, 100 - percent, 100) - off, 0), max(off - price, 0)
        net += gross - money.included_vat(gross, vat_rate)
    return int(Fraction(net * PERIODS_A_YEAR[plan.interval], 12) + Fraction(1, 2))


@quick
@histories
@selling
def test_mrr_movement_adds_up_from_month_to_month(db, collection, paid_until, steps):
    signs = {"new": 1, "expansion": 1, "returned": 1, "contraction": -1}
    signs |= {"churn_by_choice": -1, "churn_by_non_payment": -1, "paused": -1, "pause_ended": 1}
    for subscriber, query in play(collection, paid_until, steps):
        rows = [{"mrr": 0, "past_due": 0}, *mrr.summary(query).rows]
        for before, month in pairwise(rows):
            assert month["opening"] == before["mrr"]
            assert before["mrr"] + sum(month[kind] for kind in Movement.values) == month["mrr"] >= 0
            assert all(month[kind] * sign >= 0 for kind, sign in signs.items())
        value = monthly_value(subscriber.subscription, query.today)
        assert rows[-1]["mrr"] == (value if subscriber.status == "active" else 0)
        assert rows[-1]["past_due"] == (value if subscriber.status == "past_due" else 0)
