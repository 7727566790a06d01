"""One customer's history on the real engine, in a batch that is never written.

Only the lock, the gateway and the mail server are played here. Staff go through the admin's own action functions.
"""

from contextlib import contextmanager, nullcontext
from datetime import timedelta
from functools import partial
from itertools import count
from random import Random
from types import SimpleNamespace

from django.db import transaction

from backoffice.site import ACTIONS
from backoffice.staff_actions import Call
from billing import (
    add_ons,
    balance,
    cancellation,
    changes,
    concessions,
    pausing,
    prices,
    settling,
    signup,
    usage,
)
from billing.engine import step
from billing.letters import COMPOSERS
from core import clock, workdays
from core.refusals import Refusal
from customers import locking
from customers.batch import SYSTEM, Batch
from customers.models import Customer, TimelineEntry
from dunning import brakes, holds
from invoices.models import FIRST_NUMBER, CreditNote, Invoice
from invoices.one_off import Item
from notifications import delivery
from notifications.models import Delivery, Event, Message
from notifications.outbox import Letter
from payments import registry, settlement
from payments.attempts import calls, outcomes
from payments.gateways.base import Decline, Outcome, Result, SavedCard
from payments.methods import cards
from payments.models import Attempt, Consent, Payment, Refund
from payments.refunds import booking, requests, sending
from sandbox import gateway
from subscriptions import metering, states
from subscriptions.models import Subscription
from tests.histories import catalogue
from tests.histories.operations import Operations, consents, either, seldom, shares, which
from tests.histories.search import arguments, event, rule
from tests.histories.selling import Selling
from tests.histories.stored_usage import StoredUsage
from tests.story import moment

# What the portal and the API call. The rest of what they offer is the same call as the admin's.
CUSTOMER_CALLS = {
    "change-plan": changes.change,
    "undo-change": changes.undo,
    "cancel": cancellation.cancel,
    "resume": cancellation.resume,
    "set-collection": concessions.set_collection,
    "invoice-to-return": signup.offer_return,
    "set-add-on": add_ons.change,
    "use-promo-code": concessions.use_promo_code,
    "set-cap": usage.set_cap,
    "lift-cap": partial(usage.set_cap, cap=None),
    "pause-subscription": pausing.pause,
    "move-pause": pausing.pause,
    "call-off-pause": pausing.resume,
    "end-pause": pausing.resume,
    "top-up": lambda account, row, amount: balance.top_up(account, amount),
    "sell": lambda account, row, collection, lines: balance.sell(
        account, [Item(line["description"], line["amount"]) for line in lines], collection
    ),
}
# The admin's functions for these also ask the database something.
STAFF_CALLS = {"refund": requests.to_card, "let-lapse": holds.let_lapse, "set-add-on": add_ons.change}

current = None


def now():
    return current.batch.now


def install(settings, monkeypatch):
    """Returns what makes a history. Plans, policies and the seller are read from the database once."""
    settings.BILLING_CLOCK = f"{__name__}.now"
    monkeypatch.setattr(locking, "locked_batch", lambda ids, **_options: current.transaction())
    monkeypatch.setattr(locking, "snapshot", lambda pk, now: current.account(0))
    monkeypatch.setattr(prices, "_holders", lambda plan: [current.customers])
    monkeypatch.setattr(prices, "has_subscribers", lambda plan: True)
    monkeypatch.setattr(sending, "send_now", lambda refund: None)
    monkeypatch.setattr(metering, "_load_arrivals", lambda batch: dict(current.usage.arrivals))
    monkeypatch.setattr(metering, "_stored_days", lambda since: current.usage.days_from(since))
    return partial(InMemory, {}, *catalogue.store())


class _Batch(Batch):
    facts: dict

    def shared(self, load):
        if load not in self.facts:
            self.facts[load] = load()
        return self.facts[load]


def first_subscription(random):
    return arguments(Operations.subscribes, random)


class InMemory(Selling):
    STEPS = 30

    def __init__(self, facts, plans, policies):
        global current
        super().__init__()
        current, self.plans, self.policies = self, plans, policies
        self.batch = _Batch([], now=moment("02-01"), actor=SYSTEM)
        self.batch.facts = facts
        self.batch.assume(brakes.holds_suspensions, False)
        self.numbers, self.usage = count(FIRST_NUMBER), StoredUsage(self.batch)
        self.card_pays = self.pays_invoices = False

    def begin(self, day, card, consent, pays, subscription):
        self.batch.now = moment(day)
        customer = Customer(external_id="c1", name="Customer", email="c1@example.com", language="en")
        self.books, self.customers = self.batch.add_customer(customer), [customer.id]
        self.card_is_replaced(card, consent)
        self.habits_change(pays)
        self.subscribes(**subscription)

    begin.choices = {
        "day": ["01-21", "01-31", "02-10", "2027-12-30"],
        "card": [True, True, False, None],
        "consent": consents,
        "pays": seldom,
        "subscription": first_subscription,
    }

    def check(self):
        """Someone with nothing left subscribes again, so that the rest of the history is not wasted."""
        super().check()
        if not states.live_subscriptions(self.books):
            self.subscribes(**first_subscription(Random(len(self.books.rows(Invoice)) + now().toordinal())))
            super().check()

    def finish(self):
        self.time_passes(24 * 8)
        self.check()

    # Time and money

    @event(7, hours=[0, 13, 24, 24, 72, 24 * 8, 24 * 8, 24 * 20, 24 * 31])
    def time_passes(self, hours, until=lambda: False):
        with self.nobody_acts():
            self._work_until(now() + timedelta(hours=hours), until)
        if workdays.is_daytime(now()):
            self.check_nothing_is_late()

    def _work_until(self, end, until):
        for _turn in range(2000):
            self._work()
            moments = [self.books.customer.next_action_at, *(one.due_at for one in self.books.rows(Message))]
            due_at = clock.local(min(filter(None, moments), default=end + workdays.DAY))
            if due_at > now() and (now() == end or until()):
                break
            self.batch.now = max(now(), min(due_at, end))
        else:
            raise AssertionError("the step never comes to rest")

    @event(6, news=["invoice", "invoice", "status"])
    def waits_for(self, news):
        """To the next invoice or change of status, which is when operations are most likely to meet."""

        def state():
            rows = self.books.rows(Invoice if news == "invoice" else Subscription)
            return [news == "invoice" or row.status for row in rows]

        before = state()
        self.time_passes(24 * 35, until=lambda: state() != before)

    @event(days=[3, 20, 70])
    def workers_are_away(self, days):
        self.batch.now += timedelta(days=days)
        self.time_passes(0)

    @rule(8, which=which, share=shares, days_ago=[0, 0, 0, 4])
    def pays(self, which, share=1, days_ago=0):
        if invoice := self._invoice(0, which, lambda one: one.is_open)[1]:
            self.book(invoice, max(round(invoice.balance * share), 1), days_ago)
            self.accepted["pay"] += 1

    @event(pays=either)
    def habits_change(self, pays):
        """One who pays does so on the day that an invoice comes."""
        self.pays_invoices = pays

    @event(pays=[True, True, False, None], consent=consents)
    def card_is_replaced(self, pays, consent="all"):
        """With None, it is removed."""
        self.card_pays = pays
        with self.transaction():
            if pays is None:
                cards.remove(self.books)
            else:
                given = Consent(
                    source=Consent.Source.SANDBOX, given_at=self.batch.now, **catalogue.CONSENTS[consent]
                )
                cards.save(
                    self.books, gateway.NAME, SavedCard(token="token", last4="0000"), self.books.add(given)
                )

    # The ways in

    def account(self, who):
        return self.books

    def staff(self, slug, target, **data):
        if slug in STAFF_CALLS:
            return self._call(slug, STAFF_CALLS[slug], target, data)
        action, perform = ACTIONS[slug]
        form = SimpleNamespace(cleaned_data=data, request=None)
        if isinstance(target, Invoice) and (pk := target.receivable.subscription_id):
            # The admin follows this key, which would cost a query.
            target.receivable.subscription = self.books.get(Subscription, pk)
        return action.offered(target) and self._try(
            slug, partial(perform, Call(target, form, now(), "staff:anna"))
        )

    def customer(self, door, slug, row, **data):
        if slug not in CUSTOMER_CALLS:
            return self.staff(slug, row, **data)
        return self._call(slug, CUSTOMER_CALLS[slug], row, data)

    def record(self, events):
        new = self.usage.record(self.books.customer.id, events)
        self.accepted["usage"] += new
        return new

    @contextmanager
    def transaction(self):
        """As under the lock: a refusal undoes everything, and otherwise the books are settled."""
        books = self.books
        lists = {model: list(rows) for model, rows in books._rows.items()}
        values = [(row, dict(vars(row))) for rows in ([books.customer], *lists.values()) for row in rows]
        try:
            yield self.batch
            settling.settle(books)
        except Refusal:
            books._rows.clear()
            books._rows.update(lists)
            books._indexes.clear()
            for row, before in values:
                vars(row).update(before)
            raise
        books.customer.next_action_at = self.batch.now
        self._commit()

    def look(self, who):
        account = super().look(who)
        # Nothing reads these again, and a long history would slow down with them.
        for model in (Event, TimelineEntry, Delivery):
            account._rows[model].clear()
            account._indexes.pop(model, None)
        return account

    def _try(self, slug, call):
        try:
            # A promo code with a limit is locked in the database.
            with transaction.atomic() if slug in ("subscribe", "use-promo-code") else nullcontext():
                call()
        except Refusal:
            return False
        self.accepted[slug] += 1
        return True

    def _call(self, slug, function, row, data):
        def under_lock():
            with self.transaction():
                function(self.books, row, **data)

        return self._try(slug, under_lock)

    def book(self, invoice, amount, days_ago=0):
        with self.transaction():
            settlement.book(
                self.books,
                amount=amount,
                source=Payment.Source.MANUAL,
                received_on=self.books.today - timedelta(days=days_ago),
                invoices=[invoice],
            )

    def _commit(self):
        """What the database does to new rows: documents get numbers, and a letter is queued only once."""
        for row in (*self.books.loaded(Invoice), *self.books.loaded(CreditNote)):
            row.number = row.number or str(next(self.numbers))
        self.usage.read_afresh()
        letters = {}
        for message in self.books.loaded(Message):
            letters.setdefault(message.key, message)
        if len(letters) < len(self.books._rows[Message]):
            self.books._rows[Message] = list(letters.values())
            self.books._indexes.pop(Message, None)

    def _work(self):
        """One round of the queues."""
        books = self.books
        self.usage.notice_arrivals(books.customer)
        if (books.customer.next_action_at or books.now + workdays.DAY) <= books.now:
            step.step(books)
            self._commit()
        for attempt in books.rows(Attempt):
            if attempt.due_at and attempt.due_at <= books.now:
                with self.transaction():
                    self._answer(attempt)
        for refund in books.rows(Refund):
            if refund.is_unresolved:
                with self.transaction():
                    booking.book(books, refund)
        for message in books.rows(Message):
            if message.due_at and message.due_at <= books.now:
                # Only the letters of a chase, and those about a price, decide anything.
                decides = message.thread or message.kind == prices.LETTER
                answer = (
                    delivery.compose(books, message, COMPOSERS[message.kind]) if decides else Letter("", [])
                )
                delivery.record(books, message, answer)
                if message.thread and not message.due_at:
                    books.customer.next_action_at = books.now
        is_at_rest = (books.customer.next_action_at or books.now) > books.now
        for invoice in books.rows(Invoice) if self.pays_invoices and is_at_rest else ():
            if invoice.is_open:
                self.book(invoice, invoice.balance)
        self.look(0)

    def _answer(self, attempt):
        if calls.plan_call(self.books, attempt, registry.gateway(attempt.gateway)):
            declined = Result(Outcome.DECLINED, decline=Decline.INSUFFICIENT_FUNDS)
            paid = Result(Outcome.SUCCEEDED, amount=attempt.amount)
            outcomes.record(self.books, attempt, paid if self.card_pays else declined)
