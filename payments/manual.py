"""Payments that a person vouches for."""

from collections.abc import Collection
from datetime import date, timedelta
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core import money
from core.refusals import Refusal
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.bank import candidates, lookalikes
from payments.bank.lookalikes import LATE, NEAR, Booked, Books, Sighting
from payments.models import Outflow, Payment
from payments.models.bank import Booking

OLDEST = timedelta(days=3 * 366)


class BadPayment(Refusal):
    code = "bad_payment"


def confirm(
    account: Account,
    invoice: Invoice,
    *,
    amount: int,
    reference: str,
    received_on: date | None = None,
    date_was_offered: bool = False,
    separate_from: Collection[UUID] = (),
) -> tuple[Payment, bool]:
    """Returns the payment and whether it is new. Money that is certainly booked already is not booked again, so a
    double click, or two managers with the same news, book it once. `date_was_offered` says that `received_on` is
    only what the form had filled in, so a statement may show the money on an earlier day.

    Raises `lookalikes.PerhapsBooked` for money that may be. To go ahead, call again with those payments' ids in
    `separate_from`. A statement may be booking it to another customer, so take `booking.exclusively` first.
    """
    day, reference = received_on or account.today, " ".join(reference.split())
    if not 0 < amount <= money.MAX_AMOUNT:
        raise BadPayment(_("The amount must be above zero."))
    if not 0 < len(reference) <= 300:
        raise BadPayment(_("Give a reference of up to 300 characters, such as the payment order's number."))
    if not account.today - OLDEST <= day <= account.today:
        raise BadPayment(_("The payment date cannot be in the future or over three years ago."))
    new = _sighting(account, invoice, amount, reference, received_on)
    booked = candidates.booked_for(account.customer, new)
    for old in booked:
        may_be_it = old.payment.customer_id == account.customer.id and old.payment.id not in separate_from
        if may_be_it and (_is_repeat(old, new, reference, invoice) or _is_same(old, new, invoice)):
            return account.get(Payment, old.payment.id), False
    books = Books(old for old in booked if not _is_other_money(old, new, account.batch.actor))
    late_repeats = [old for old in booked if _reads_alike(old, new, reference)]
    alike = dict.fromkeys([*late_repeats, *books.alike(new, by_hand=True)])
    lookalikes.ask_about([old.payment for old in alike], separate_from)
    payment = settlement.book(
        account,
        amount=amount,
        source=Payment.Source.MANUAL,
        received_on=day,
        invoices=[invoice],
        reference=reference,
        date_is_guessed=received_on is None or date_was_offered,
    )
    return payment, True


def reverse(account: Account, payment: Payment, reason: str) -> None:
    """Take back a confirmation that was a mistake."""
    if payment.source not in (Payment.Source.MANUAL, Payment.Source.OPENING, Payment.Source.IMPORTED):
        raise BadPayment(_("Only a payment entered by hand can be reversed."))
    if payment.returned == payment.amount:
        raise BadPayment(_("This payment has already been reversed or refunded."))
    if Booking.objects.filter(payment=payment.id, undone_at=None).exists():
        raise BadPayment(_("A bank statement bears this payment out. Undo that link first."))
    left = payment.amount - payment.returned
    settlement.take_back(account, payment, amount=left, kind=Outflow.Kind.REVERSAL, reason=reason)


def _sighting(account: Account, invoice: Invoice, amount: int, reference: str, day: date | None) -> Sighting:
    customer, issued_on = account.customer, invoice.receivable.opened_on
    return Sighting(
        amount=amount,
        currency=customer.currency,
        day=day or account.today,
        span=(day, day) if day else (min(issued_on, account.today), account.today),
        payers=frozenset({customer.id, customer.inn} - {""}),
        invoices=frozenset({invoice.receivable_id}),
        orders=lookalikes.orders_in(reference),
        numbers=lookalikes.numbers_in(reference),
    )


def _is_repeat(old: Booked, new: Sighting, reference: str, invoice: Invoice) -> bool:
    """Weeks later, and with money still owed, the same words may be the next instalment."""
    return _reads_alike(old, new, reference) and (
        abs(old.payment.received_on - new.day) <= NEAR or not invoice.is_open
    )


def _reads_alike(old: Booked, new: Sighting, reference: str) -> bool:
    """The same confirmation again. Without a date it reads the same on any later day too."""
    return (
        old.payment.source == Payment.Source.MANUAL
        and old.payment.reference.casefold() == reference.casefold()
        and (old.payment.received_on == new.day or not lookalikes.apart(old, new))
        and _is_on_invoice(old, new)
    )


def _is_same(old: Booked, new: Sighting, invoice: Invoice) -> bool:
    """Beyond doubt, although it came another way or in other words."""
    apart, same_order = lookalikes.apart(old, new), bool(old.orders & new.orders)
    if same_order and old.from_bank and apart <= NEAR and new.amount == old.whole:
        return True
    if not _is_on_invoice(old, new):
        return False
    if same_order:
        return apart <= (LATE if old.from_bank else NEAR)
    if old.payment.source not in (Payment.Source.BANK, Payment.Source.IMPORTED) or apart > NEAR:
        return False
    if invoice.is_open:
        return old.day == new.day and not new.orders
    return new.amount == old.amount or not (old.orders and new.orders)


def _is_on_invoice(old: Booked, new: Sighting) -> bool:
    """Whether the invoice has, or was meant to have, that amount from this payment."""
    [invoice] = new.invoices
    whole = new.amount == old.amount and (invoice == old.meant_for or old.from_bank)
    return invoice in old.invoices and (whole or new.amount == old.held.get(invoice))


def _is_other_money(old: Booked, new: Sighting, actor: str) -> bool:
    if lookalikes.have_other_orders(old, new):
        return True
    if old.from_bank:
        return False
    if old.payment.source == Payment.Source.MANUAL:
        # A program does not forget what it has confirmed: its other references are other payments.
        return actor.startswith("api:") and old.payment.booked_by == actor
    # The earlier system said which invoice each of its payments was for.
    return not (old.invoices & new.invoices or old.orders & new.orders)
