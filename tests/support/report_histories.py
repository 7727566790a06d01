"""Seeded random histories through the real engine, for the property tests of reports and acts."""

from contextlib import suppress
from datetime import timedelta

from hypothesis import example, given, settings
from hypothesis import strategies as st

from billing import balance, changes, concessions, corrections, pausing
from billing.corrections import Choice
from billing.engine import tick
from core import clock
from core.refusals import Refusal
from invoices import one_off
from invoices.models import Invoice
from payments import settlement
from payments.refunds import booking, requests
from reports import closing, months
from reports.journal import catching_up
from reports.shapes import Query
from sandbox import travel
from subscriptions.models import Meter, Plan, PromoCode
from tests.story import day
from tests.support import random_stories as engine
from tests.support.reports import correct, reverse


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


def refund_by_transfer(subscriber, invoice):
    with subscriber.acting() as account:
        invoice = account.get(Invoice, invoice.id)
        payment, held = settlement.payments_on(account, invoice)[0]
        order = f"order {len(booking.of_payment(account, payment))}"
        requests.by_transfer(account, payment, amount=min(33_333, held), reference=order, invoice=invoice)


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
    "refund": with_latest(refund_by_transfer, lambda invoice: invoice.status == "paid" and invoice.paid),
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
quick = settings(engine.quick, max_examples=6)


def wait(days):
    """In hops of eight days at most, which is several times quicker than stopping at every due moment."""
    for hop in [8] * (days // 8) + [days % 8]:
        travel.move(clock.now() + timedelta(days=hop), run=False)
        tick.run()


def play(collection, paid_until, steps, actions=ACTIONS, **customer):
    """Yields the subscriber after each step, with the journal up to date, and a query for all time."""
    story = engine.fresh_story()
    Plan.objects.exclude(code="start").update(vat="22")
    Meter.objects.create(code="calls", name="Calls")
    usage = [{"meter": "calls", "included": "10", "tiers": [{"up_to": None, "unit_price": "0.37"}]}]
    Plan.objects.update(can_pause=True, usage=usage)
    story.add_on("disk", "199.99", vat="10")
    PromoCode.objects.create(code="OFF", amount=60_000, currency="RUB", periods=2)
    card = ["ok", "insufficient_funds", "ok", "card_expired"] if collection == "card" else None
    subscriber = story.subscriber(collection, paid_until=paid_until, card=card, **customer)
    for days, pays, action in steps:
        wait(days)
        if pays:
            engine.pay_all(subscriber)
        with suppress(Refusal):
            actions[action](subscriber)
        catching_up.catch_up()
        today = clock.now().date()
        yield subscriber, Query(today, day("01-01"), day("2031-12-01"), today)
