"""Made-up customers, taken through their history by the real engine. `benchmarks.copies` multiplies them."""

import random
from collections.abc import Iterator
from datetime import date, timedelta

from django.contrib.auth.models import User
from django.test import override_settings

from benchmarks import copies
from benchmarks.lab import Lab, execute, require
from benchmarks.stand_ins import GATEWAY, set_clock, token
from billing import cancellation, signup
from billing.engine import tick
from core import clock
from core.workdays import DAY
from customers import locking
from customers.batch import Account, Batch
from customers.models import USUAL_LEAD_DAYS, BankAccount, Customer, Seller
from invoices.models import Invoice
from notifications.models import Message
from payments import manual, settlement
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Consent
from payments.models.cards import ANY_RATES
from subscriptions import usage_intake
from subscriptions.models import Collection, Meter, Plan, PromoCode, Subscription

SELLERS_ACCOUNT = "40702810200000000001"
RENEWAL_DAY = date(2027, 3, 1)

_ORIGINALS = 100
MIXED_SIZE = 250
_METERED_ONE_IN = 20
FIRST_DAY, LAST_DAY = date(2027, 1, 4), date(2027, 4, 14)
_COLLECTIONS = {Collection.CARD: 70, Collection.LINK: 10, Collection.TRANSFER: 16, Collection.POSTPAID: 4}


def open_shop() -> list[Plan]:
    seller = Seller.objects.create(name="ООО «Пример»", inn="1234567894", kpp="123401001")
    BankAccount.objects.create(
        seller=seller,
        number=SELLERS_ACCOUNT,
        bik="044525225",
        bank="ПАО Банк",
        corr_account="30101810400000000225",
    )
    return [
        Plan.objects.create(code=code, name=code.title(), price=price, vat="22", features=["export"])
        for code, price in (("start", 49000), ("pro", 99000), ("team", 490000))
    ]


def card_payers(lab: Lab, name: str, about: int, *, card: str = token(), reminded: bool = True) -> int:
    """Makes and uses a database, and returns how many it holds. They have paid one renewal here. If they have been
    reminded of the next, the clock is left on its day."""
    lab.create(name)
    last_renewal = date(2027, 2, 1)
    plans = open_shop()
    with locking.locked_batch([], now=set_clock(last_renewal - DAY)) as batch:
        for n in range(min(about, _ORIGINALS)):
            account = add_customer(batch, n)
            _save_card(account, card)
            signup.adopt(account, plans[n % 3], collection=Collection.CARD, paid_until=last_renewal)
    for day in (last_renewal, *([RENEWAL_DAY - 3 * DAY] if reminded else [])):
        set_clock(day)
        work()
    if reminded:
        set_clock(RENEWAL_DAY)
    return _multiply(about)


def transfer_payers(lab: Lab, name: str, about: int) -> int:
    """Like `card_payers`. The clock is left on the day of their first invoice."""
    lab.create(name)
    plans = open_shop()
    with locking.locked_batch([], now=set_clock(RENEWAL_DAY - 20 * DAY)) as batch:
        for n in range(min(about, _ORIGINALS)):
            account = add_customer(batch, n)
            account.customer.kind, account.customer.inn = Customer.Kind.COMPANY, str(7700000000 + n)
            signup.adopt(account, plans[n % 3], collection=Collection.TRANSFER, paid_until=RENEWAL_DAY)
    work()
    set_clock(RENEWAL_DAY - USUAL_LEAD_DAYS * DAY)
    return _multiply(about)


def _multiply(about: int) -> int:
    forget_wording()
    # Nothing that is measured reads the old timeline or events.
    copies.multiply(
        max(about // _ORIGINALS, 1), only={"customers_timelineentry": "false", "notifications_event": "false"}
    )
    execute("CHECKPOINT")
    return Subscription.objects.count()


def forget_wording() -> None:
    """Nothing that is measured reads the text of an old letter, and copies of it would treble the database."""
    Message.objects.update(text="", html="")


def work(*, messages: bool = True) -> None:
    """All that is due but the periodic jobs, in this process."""
    with override_settings(BILLING_CHORES={}):
        tick.run(messages=messages)


def require_renewed() -> None:
    require(not Subscription.objects.filter(paid_until__lte=RENEWAL_DAY).exists(), "not all were renewed")


def mixed() -> None:
    """A hundred days of a business: most pay on time, some late, a few stop paying and a few cancel."""
    chance = random.Random(7)
    plans = open_shop()
    managers = [User.objects.create(username=f"manager{n}", is_staff=True) for n in range(2)]
    promo = PromoCode.objects.create(code="WELCOME", percent=10, periods=2)
    disk = Plan.objects.create(code="disk", name="Disk", price=19000, vat="22", kind=Plan.Kind.ADD_ON)
    Meter.objects.create(code="calls", name="Calls")
    usage = [{"meter": "calls", "included": "1000", "tiers": [{"up_to": None, "unit_price": "0.1"}]}]
    metered = Plan.objects.create(code="api", name="API", price=99000, vat="22", usage=usage)
    stops_paying, leaves = {}, {}
    with locking.locked_batch([], now=set_clock(FIRST_DAY)) as batch:
        for n in range(MIXED_SIZE):
            (collection,) = chance.choices(list(_COLLECTIONS), list(_COLLECTIONS.values()))
            account = add_customer(batch, n)
            customer, renews_on = account.customer, FIRST_DAY + timedelta(days=4 + n % 31)
            stops_paying[customer.id] = LAST_DAY - 40 * DAY if chance.random() < 0.05 else date.max
            if collection == Collection.CARD:
                short_from = chance.choice(list(_days()))
                short = token(empty_from=short_from, until=short_from + 6 * DAY)
                gone = stops_paying[customer.id]
                _save_card(account, short if gone == date.max else token(empty_from=gone))
            elif collection != Collection.LINK:
                customer.kind, customer.inn = Customer.Kind.COMPANY, str(7700000000 + n)
                customer.manager = chance.choice(managers)
            subscription = signup.adopt(
                account,
                plans[n % 3] if n % _METERED_ONE_IN else metered,
                add_ons={} if n % 7 else {disk: 1 + n % 3},
                collection=collection,
                paid_until=renews_on,
                promo_code="" if n % 25 else promo.code,
            )
            if chance.random() < 0.03:
                leaves[subscription.id] = LAST_DAY - chance.randrange(30) * DAY
    for day in _days():
        now = set_clock(day, hour=10)
        if day.weekday() in (0, 3) and day > FIRST_DAY + 35 * DAY:
            reporting = (f"c{n}" for n in range(0, MIXED_SIZE, _METERED_ONE_IN))
            events = [
                usage_intake.Event(f"{who}/{day}", who, "calls", chance.randrange(400)) for who in reporting
            ]
            usage_intake.record(events, now)
        tick.run()
        for invoice in Invoice.objects.filter(status="open", attempts=None, due_date__lte=day + 2 * DAY):
            if day < stops_paying[invoice.customer_id] and chance.random() < 0.45:
                with settlement.acting_on(invoice.customer_id, now=now, actor="staff:manager0") as account:
                    unpaid = account.get(Invoice, invoice.id)
                    manual.confirm(account, unpaid, amount=unpaid.balance, reference=f"п/п {invoice.number}")
        for subscription in Subscription.objects.filter(pk__in=[pk for pk in leaves if leaves[pk] == day]):
            with settlement.acting_on(subscription.customer_id, now=now, actor="customer") as account:
                cancellation.cancel(account, account.get(Subscription, subscription.id))
        tick.run()
    set_clock(LAST_DAY)
    require(not Customer.objects.filter(parked_count__gt=0).exists(), f"customers parked by {clock.now()}")


def _days() -> Iterator[date]:
    return (FIRST_DAY + n * DAY for n in range((LAST_DAY - FIRST_DAY).days + 1))


def add_customer(batch: Batch, n: int) -> Account:
    return batch.add_customer(Customer(external_id=f"c{n}", name=f"Клиент {n}", email=f"c{n}@example.com"))


def _save_card(account: Account, card: str) -> None:
    consent = account.add(Consent(source=Consent.Source.SANDBOX, given_at=account.now, rates=[ANY_RATES]))
    details = SavedCard(card, brand="Mir", last4="0004", expiry_year=2030, expiry_month=1)
    cards.save(account, GATEWAY, details, consent)
