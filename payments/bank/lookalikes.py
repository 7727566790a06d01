"""The one rule for "this may be money that is already booked".

A transfer can be heard of several times: from a statement, from a manager or the API, and from the books of an
earlier system. Each time is a `Sighting`. Two sightings are alike if they agree on whose money it is, on when it
came and on how much it was. What is alike is never booked a second time without a person's word.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import cast
from uuid import UUID

from django.db.models import F, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils.translation import gettext as _

from core.phrases import show_date, show_money
from core.refusals import Refusal
from core.rows import one_of
from payments.bank.formats.statement import Transfer
from payments.models import Allocation, Payment
from payments.models.bank import Booking

# A manager may confirm on seeing the payment order, or only after the New Year holidays. It is under a month, so
# that one month's payment is not taken for the next one's.
NEAR = timedelta(days=14)
VERY_NEAR = timedelta(days=3)
# How long after a transfer its order's number still means that transfer. Payers number afresh each year.
LATE = timedelta(days=90)
MOST_SHOWN = 10
_MOST_SUMS = 1000
_DATES = re.compile(r"\d+[./-]\d+[./-]\d+")
_ORDER = re.compile(
    r"(?:\b(?:п[/.]?п|поручени\w+|плат[её]жк\w+|order)|^(?=№|#|no?\b|\d+\W*(?:от\W*)?$))\W*(?:no?\W*)?0*(\d+)"
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting:
    """Invoices are given by `Invoice.receivable_id`, so a reissue changes nothing here."""

    amount: int
    currency: str
    day: date  # as it was recorded, which may be a guess
    span: tuple[date, date]  # the first and last day that it can really be dated
    payers: frozenset[Hashable]  # INNs and customers' ids
    invoices: frozenset[Hashable]  # those that it names, was meant for, or has paid
    orders: frozenset[str]  # plainly given as payment orders' numbers
    numbers: frozenset[str]  # whatever may be one
    from_bank: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Booked(Sighting):
    payment: Payment
    meant_for: UUID | None
    held: Mapping[Hashable, int] = field(default_factory=dict)  # how much of it each invoice has
    whole: int  # of the transfer that it is a part of, or else its own amount
    is_total: bool = False  # an earlier system's sum with no date, which any number of transfers may make up

    def has_amount_of(self, new: Sighting) -> bool:
        """All of it, or the part that is where `new` would go: on its invoices, or else in credit."""
        parts = [self.held.get(each) for each in new.invoices] or [self.payment.unspent]
        return new.amount in (self.amount, self.whole, *parts)


class PerhapsBooked(Refusal):
    code = "perhaps_booked"

    def __init__(self, payments: Sequence[Payment]) -> None:
        self.payments = payments
        listed = "; ".join(describe(payment) for payment in payments[:MOST_SHOWN])
        super().__init__(_("This may be money that is already booked: %(payments)s.") % {"payments": listed})


class Books:
    """Payments, shelved so that a question costs the same however many customers there are."""

    def __init__(self, booked: Iterable[Booked]) -> None:
        self._shelves: defaultdict[Hashable, dict[UUID, Booked]] = defaultdict(dict)
        for old in booked:
            for shelf in _shelves(old):
                self._shelves[shelf][old.payment.id] = old

    def __bool__(self) -> bool:
        return bool(self._shelves)

    def remove(self, old: Booked) -> None:
        for shelf in _shelves(old):
            del self._shelves[shelf][old.payment.id]

    def about(self, new: Sighting) -> list[Booked]:
        """Those with a payer, an invoice or an order's number in common, oldest first."""
        found = {pk: old for shelf in _shelves(new) for pk, old in self._shelves.get(shelf, {}).items()}
        return [found[pk] for pk in sorted(found)]

    def alike(self, new: Sighting, *, by_hand: bool, overpays: bool = False) -> list[Booked]:
        """The payments that `new` may be, likeliest first.

        A person who books `by_hand` is asked about more than would stop a statement, since asking costs one tick
        and not a place in the queue. `overpays` says that a transfer brings more than its invoices ask for.
        """
        about = self.about(new)
        timely = [old for old in about if _agree_in_time(old, new, by_hand)]
        found = {old for old in timely if old.has_amount_of(new) or _may_be_part(old, new, by_hand)}
        found.update(adding_up([old for old in timely if old.amount < new.amount], new.amount))
        if new.from_bank:
            # A confirmation that no statement has borne out may have any date, or a mistyped amount.
            on_its_invoices = (old for old in about if old.meant_for in new.invoices)
            found.update(old for old in on_its_invoices if overpays or old.amount == new.amount)
        return sorted(
            found, key=lambda old: (old.amount != new.amount, abs(old.day - new.day), old.payment.id)
        )


def ask_about(payments: Sequence[Payment], separate_from: Collection[UUID]) -> None:
    """Raises `PerhapsBooked`, unless a person has said of each payment that it is other money."""
    if any(payment.id not in separate_from for payment in payments):
        raise PerhapsBooked(payments)


def describe(payment: Payment) -> str:
    paid, day = show_money(payment.amount, payment.currency), show_date(payment.received_on)
    return f"{payment.customer}, {paid}, {day}, {payment.reference or payment.get_source_display()}"


def of_transfer(
    transfer: Transfer, invoices: Iterable[Hashable] = (), customers: Iterable[Hashable] = ()
) -> Sighting:
    days, orders = (transfer.document_date, transfer.posted_date), numbers_in(transfer.document_number)
    return Sighting(
        amount=transfer.amount,
        currency=transfer.currency,
        day=transfer.posted_date,
        span=(min(days), max(days)),
        payers=frozenset({transfer.payer_inn, *customers} - {""}),
        invoices=frozenset(invoices),
        orders=orders,
        numbers=orders,
        from_bank=True,
    )


def of_payments(payments: QuerySet[Payment]) -> list[Booked]:
    """In three queries. Each payment comes with its customer."""
    rows = payments.select_related("customer").annotate(
        chase=F("invoice__receivable"),
        first_issued=F("invoice__receivable__opened_on"),
        invoice_known_on=TruncDate("invoice__issued_at"),
    )
    if not rows:
        return []
    of_these = one_of("payment_id", [payment.id for payment in rows])
    held: defaultdict[UUID, dict[Hashable, int]] = defaultdict(dict)
    parts = Allocation.objects.filter(of_these).values_list("payment", "invoice__receivable")
    for payment_id, receivable_id, amount in (
        parts.annotate(sum=Sum(F("amount"))).filter(sum__gt=0).order_by()
    ):
        held[payment_id][receivable_id] = amount
    bookings = Booking.objects.filter(of_these, undone_at=None).select_related("transfer")
    transfers = {booking.payment_id: booking.transfer.as_read() for booking in bookings}
    return [_of_payment(payment, held[payment.id], transfers.get(payment.id)) for payment in rows]


def adding_up(booked: Sequence[Booked], amount: int) -> list[Booked]:
    """Some of the payments that make up the amount, if any do. Where there are too many sums to try, all."""
    if sum(old.amount for old in booked) < amount:
        return []
    sums: dict[int, list[Booked]] = {0: []}
    for old in booked:
        if len(sums) > _MOST_SUMS:
            return list(booked)
        room = amount - old.amount
        sums = {total + old.amount: [*used, old] for total, used in sums.items() if total <= room} | sums
        if amount in sums:
            return sums[amount]
    return []


def orders_in(reference: str) -> frozenset[str]:
    """The numbers that a reference plainly gives as payment orders': "п/п 55" or "55", but not "счёт № 55"."""
    return frozenset(_ORDER.findall(_DATES.sub("", reference).casefold()))


def numbers_in(text: str) -> frozenset[str]:
    return frozenset(digits.lstrip("0") for digits in re.findall(r"\d+", _DATES.sub("", text))) - {""}


def share_an_order(old: Sighting, new: Sighting) -> bool:
    return bool(old.orders & new.numbers or old.numbers & new.orders)


def have_other_orders(old: Sighting, new: Sighting) -> bool:
    return bool(old.orders and new.orders and not old.orders & new.orders)


def apart(old: Sighting, new: Sighting) -> timedelta:
    """Nothing if they can be of one day, so a guessed date never sets two sightings apart."""
    overlap = old.span[0] <= new.span[1] and new.span[0] <= old.span[1]
    return timedelta() if overlap else abs(old.day - new.day)


def _of_payment(payment: Payment, held: dict[Hashable, int], transfer: Transfer | None) -> Booked:
    extra, day = vars(payment), payment.received_on
    own = Booked(
        payment=payment,
        amount=payment.amount,
        whole=payment.amount,
        currency=payment.currency,
        day=day,
        span=(day, day),
        payers=frozenset({payment.customer_id, payment.customer.inn} - {""}),
        meant_for=extra["chase"],
        held=held,
        invoices=frozenset({extra["chase"], *held} - {None}),
        orders=orders_in(payment.reference),
        numbers=numbers_in(payment.reference),
    )
    if transfer:
        seen = of_transfer(transfer, customers=own.payers)
        return replace(
            own,
            whole=seen.amount,
            day=seen.day,
            span=seen.span,
            payers=seen.payers,
            orders=seen.orders,
            numbers=seen.numbers,
            from_bank=True,
        )
    if payment.source == Payment.Source.OPENING:
        # Its date is that of the import, and says only that the money came no later.
        return replace(own, day=date.min, span=(date.min, day), is_total=True)
    if not payment.date_is_guessed:
        return own
    if payment.source == Payment.Source.IMPORTED:
        return replace(own, span=(date.min, max(day, extra["invoice_known_on"])), is_total=True)
    return replace(own, span=(min(cast(date, extra["first_issued"]), day), day))


def _shelves(seen: Sighting) -> set[Hashable]:
    return {
        (kind, key, seen.currency)
        for kind, keys in (("payer", seen.payers), ("invoice", seen.invoices), ("order", seen.orders))
        for key in keys
    }


def _same_payer(old: Sighting, new: Sighting) -> bool:
    """If not, they share only an order's number, as when a parent company pays for another customer."""
    return bool(old.payers & new.payers or old.invoices & new.invoices)


def _agree_in_time(old: Booked, new: Sighting, by_hand: bool) -> bool:
    if _same_payer(old, new):
        if share_an_order(old, new) and old.from_bank != new.from_bank:
            transfer, news = (old, new) if old.from_bank else (new, old)
            if -NEAR <= news.day - transfer.day <= LATE:
                return True
        if new.invoices and not (by_hand or old.invoices & new.invoices):
            # The purpose names another invoice, so whoever booked it would have had to pick the wrong one.
            return abs(old.day - new.day) <= VERY_NEAR
    return apart(old, new) <= NEAR


def _may_be_part(old: Booked, new: Sighting, by_hand: bool) -> bool:
    """Whether they may be the same money although the amounts differ. It takes a bank's word for one of them."""
    if not _same_payer(old, new):
        # Strangers' orders often have the same number, so the transfer must have room for the other payment.
        spare = old.meant_for is None and old.whole > new.amount if old.from_bank else new.amount > old.amount
        return by_hand and spare
    if old.from_bank or not new.from_bank:
        return old.from_bank and share_an_order(old, new)
    return (
        share_an_order(old, new)
        or (bool(old.invoices & new.invoices) and apart(old, new) <= VERY_NEAR)
        or (old.is_total and new.amount < old.amount and not apart(old, new))
    )
