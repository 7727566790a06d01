"""Payments that a person vouches for."""

from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from core import money
from core.refusals import Refusal
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.bank.confirmations import NEAR, orders_in
from payments.models import Outflow, Payment
from payments.models.bank import Booking

OLDEST = timedelta(days=3 * 366)


class BadPayment(Refusal):
    code = "bad_payment"


def confirm(
    account: Account, invoice: Invoice, *, amount: int, reference: str, received_on: date | None = None
) -> tuple[Payment, bool]:
    """Returns the payment and whether it is new.

    The same amount, date and reference on the same invoice is the same transfer, so a double click, or two
    managers with the same news, book it once. So is a transfer that a statement or an import has just brought,
    or this invoice's part of it.
    """
    received_on, reference = received_on or account.today, " ".join(reference.split())
    if not 0 < amount <= money.MAX_AMOUNT:
        raise BadPayment(_("The amount must be above zero."))
    if not 0 < len(reference) <= 300:
        raise BadPayment(_("Give a reference of up to 300 characters, such as the payment order's number."))
    if not account.today - OLDEST <= received_on <= account.today:
        raise BadPayment(_("The payment date cannot be in the future or over three years ago."))
    held = dict(settlement.payments_on(account, invoice))
    earlier = _confirmed_before(account, invoice, held, amount, reference, received_on)
    if earlier := earlier or _arrived_before(account, invoice, held, amount, reference, received_on):
        return earlier, False
    payment = settlement.book(
        account,
        amount=amount,
        source=Payment.Source.MANUAL,
        received_on=received_on,
        invoices=[invoice],
        reference=reference,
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


def _confirmed_before(
    account: Account, invoice: Invoice, held: dict[Payment, int], amount: int, reference: str, day: date
) -> Payment | None:
    for earlier in account.find(Payment, source=Payment.Source.MANUAL, received_on=day):
        if earlier.invoice_id and earlier.left and earlier.reference.casefold() == reference.casefold():
            was_for_it = account.get(Invoice, earlier.invoice_id).chase_id == invoice.chase_id
            if amount == held.get(earlier) or (was_for_it and amount == earlier.amount):
                return earlier
    return None


def _arrived_before(
    account: Account, invoice: Invoice, held: dict[Payment, int], amount: int, reference: str, day: date
) -> Payment | None:
    if orders := orders_in(reference):
        # By booking, since the transfer may have paid another invoice, or been linked to a confirmation.
        for booking in Booking.objects.filter(
            payment__customer=account.customer.id,
            undone_at=None,
            transfer__posted_date__range=(day - NEAR, day + NEAR),
        ).select_related("transfer"):
            if booking.transfer.document_number.lstrip("0") in orders:
                earlier = account.get(Payment, booking.payment_id)
                if amount in (booking.transfer.amount, held.get(earlier)):
                    return earlier
    for earlier, part in held.items():
        apart = abs(earlier.received_on - day)
        if earlier.source not in (Payment.Source.BANK, Payment.Source.IMPORTED) or apart > NEAR:
            continue
        if amount == earlier.amount and not invoice.is_open:
            return earlier
        own = orders_in(earlier.reference)
        is_same = orders & own if orders and own else not (apart and invoice.is_open)
        if is_same and amount in (earlier.amount, part):
            return earlier
    return None
