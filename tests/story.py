"""Telling dated stories against the real engine. Dates with no year are in 2027; amounts are roubles."""

from datetime import date, datetime
from decimal import Decimal
from itertools import count
from uuid import uuid4

from django.apps import apps
from django.db import connection
from django.utils import timezone

from billing import balance, signup
from billing.engine import tick
from core import clock, money
from customers.models import Customer
from dunning import blocker_tasks, policies
from invoices.models import Invoice
from notifications.models import Message
from payments import manual, settlement
from sandbox import travel
from sandbox.cards import save_test_card
from sandbox.models import TestCharge
from subscriptions import usage_intake
from subscriptions.models import Meter, Plan, Subscription
from tests.support.factories import CustomerFactory, PlanFactory, SellerFactory
from tests.support.variants import is_long


def day(text):
    return date.fromisoformat(text if text[4] == "-" else f"2027-{text}")


def moment(text):
    """ "03-01" is noon on that day; "03-01 09:59" is that minute."""
    date_text, _, time_text = text.partition(" ")
    naive = datetime.fromisoformat(f"{day(date_text)} {time_text or '12:00'}")
    return naive.replace(tzinfo=timezone.get_default_timezone())


def roubles(amount):
    return money.to_minor(Decimal(str(amount)))


def short(when):
    return f"{clock.day_of(when) if isinstance(when, datetime) else when:%m-%d}"


def everything_stored():
    """Less heartbeats and the reports' journal, which only follow from the rest."""
    models = [model for model in apps.get_models() if model._meta.app_label != "reports"]
    tables = [model._meta.db_table for model in models if model.__name__ not in ("Heartbeat", "Presence")]
    query = " UNION ALL ".join(f"SELECT '{table}', {table}::text FROM {table}" for table in tables)
    with connection.cursor() as cursor:
        cursor.execute(query)
        return set(cursor.fetchall())


def work_until(end):
    """The real queues, once at each moment that something falls due, and a whole beat on arrival."""
    travel.move(end, tick_once=lambda: tick.run() if clock.now() == end else tick.work_through())


class Story:
    def __init__(self):
        self.expects_parking = False
        # Whether every tick, and its repeat, is a whole beat.
        self.thorough = False
        travel.move(moment("02-01"), run=False)
        SellerFactory()
        self.plan("start", 500)
        self.plan("pro", 1000, features=["export"])

    def plan(self, code, price, **fields):
        return PlanFactory(code=code, price=roubles(price), **fields)

    def add_on(self, code, price, **fields):
        return self.plan(code, price, kind="add_on", **fields)

    def metered_plan(self, code, price, *, included=0, tiers=((None, "1"),), aggregation="sum", **fields):
        """It bills the meter "calls". Each tier is its end and its unit price."""
        Meter.objects.get_or_create(code="calls", name="Calls", aggregation=aggregation)
        stored = [{"up_to": up_to and str(up_to), "unit_price": unit_price} for up_to, unit_price in tiers]
        return self.plan(
            code, price, usage=[{"meter": "calls", "included": str(included), "tiers": stored}], **fields
        )

    def customer(self, external_id=None, **fields):
        external_id = external_id or f"c{Customer.objects.count() + 1}"
        return Subscriber(CustomerFactory(external_id=external_id, **fields))

    def subscriber(
        self, collection, *, paid_until="03-01", card=None, plan="pro", policy=None, quantity=1, **fields
    ):
        """A new customer with one subscription. `card` lists the outcomes of its charges."""
        subscriber = self.customer(**fields)
        if card:
            subscriber.save_card(*card)
        subscriber.subscribe(plan, collection, paid_until=paid_until, policy=policy, quantity=quantity)
        return subscriber

    def run_to(self, when):
        """The last tick is a whole beat, and with `--long` the first. In a `thorough` story all are."""
        end, ticks = moment(when), count()

        def tick_once():
            return self.tick(
                whole_beat=(next(ticks) == 0 and is_long()) or clock.now() == end or self.thorough
            )

        travel.move(end, tick_once=tick_once)

    def jump_to(self, when):
        """As in an outage: nothing runs on the way, or on arrival."""
        travel.move(moment(when), run=False)

    def tick(self, *, whole_beat=True):
        """A whole beat runs twice. The second time all customers are due again, and nothing may change."""
        done = tick.run() if whole_beat else tick.work_through()
        planned = list(Customer.objects.only("next_action_at", "parked_count", "parked_error"))
        parked = [customer.parked_error for customer in planned if customer.parked_count]
        assert self.expects_parking or not parked, parked[0]
        if not whole_beat:
            return done
        # Chores run ahead of the customers, so this task would close on the next beat.
        blocker_tasks.close_statement_task(clock.now())
        before = everything_stored()
        Customer.objects.filter(parked_count=0).update(next_action_at=clock.now())
        if not (tick.run() if self.thorough else tick.work_through()):
            # Billing is paused, or there is nobody to look at.
            Customer.objects.bulk_update(planned, ["next_action_at"])
        assert everything_stored() ^ before == set()
        return done


class Subscriber:
    """Everything read through it comes fresh from the database."""

    def __init__(self, customer):
        self.id, self.external_id = customer.id, customer.external_id

    def acting(self, actor="test"):
        return settlement.acting_on(self.id, now=clock.now(), actor=actor)

    def do(self, action, *args, **kwargs):
        """Call an engine function of (account, subscription, ...) as a button would."""
        with self.acting() as account:
            return action(account, account.get(Subscription, self.subscription.id), *args, **kwargs)

    def use(self, quantity, *, at=None, meter="calls"):
        """Report usage, and have it noticed as the next beat would."""
        event = usage_intake.Event(
            str(uuid4()), self.external_id, meter, Decimal(str(quantity)), at and moment(at)
        )
        usage_intake.record([event], clock.now())
        usage_intake.notice_arrivals(clock.now())

    def subscribe(self, plan, collection, *, paid_until=None, policy=None, quantity=1, add_ons=None, **more):
        with self.acting() as account:
            subscription = signup.subscribe(
                account,
                Plan.objects.get(code=plan),
                collection=collection,
                quantity=quantity,
                paid_until=paid_until and day(paid_until),
                add_ons={Plan.objects.get(code=code): count for code, count in (add_ons or {}).items()},
                **more,
            )
            if policy:
                policies.assign(account, policies.by_code(policy), subscription)
        return subscription

    def save_card(self, *outcomes, kind="card"):
        with self.acting() as account:
            return save_test_card(account, list(outcomes), kind)

    def pay(self, amount=None, *, invoice=None, dated=None, reference=None):
        """Confirm a transfer by hand: by default the balance of the oldest open invoice."""
        invoice = invoice or next(i for i in self.invoices if i.is_open)
        with self.acting() as account:
            payment, _ = manual.confirm(
                account,
                account.get(Invoice, invoice.id),
                amount=invoice.balance if amount is None else roubles(amount),
                reference=reference or f"order {account.customer.payments.count() + 1}",
                received_on=dated and day(dated),
            )
        return payment

    @property
    def customer(self):
        return Customer.objects.get(pk=self.id)

    @property
    def subscription(self):
        """The latest one."""
        return Subscription.objects.filter(customer=self.id).latest("pk")

    @property
    def status(self):
        return self.subscription.status

    @property
    def invoices(self):
        return list(Invoice.objects.filter(customer=self.id).order_by("pk"))

    @property
    def credit(self):
        return money.to_decimal(sum(payment.unspent for payment in self.customer.payments.all()))

    @property
    def messages(self):
        return list(Message.mailed().filter(customer=self.id).order_by("sent_at", "pk"))

    @property
    def letters(self):
        """Like ["02-26 upcoming", "03-01 overdue"]."""
        return [f"{short(message.sent_at)} {message.kind}" for message in self.messages]

    @property
    def charges(self):
        """From the gateway's own books, like ["03-01 insufficient_funds", "03-02 ok"]."""
        charges = TestCharge.objects.filter(customer_key=self.id).order_by("pk")
        return [f"{short(charge.at)} {charge.decline or 'ok'}" for charge in charges]

    @property
    def tasks(self):
        return list(self.customer.tasks.filter(closed_at=None).order_by("pk").values_list("kind", flat=True))


def give_credit(subscriber, amount):
    with subscriber.acting() as account:
        balance.give_credit(account, roubles(amount), "Sorry")


def totals(subscriber):
    """Of the invoices that are not void, in roubles."""
    return [invoice.total / 100 for invoice in subscriber.invoices if invoice.status != "void"]
