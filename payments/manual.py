"""Payments that a person vouches for."""

from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from core import money
from core.refusals import Refusal
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.bank.confirmations import NEAR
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
    managers with the same news, book it once. So is a transfer that a statement or an import has just brought.
    """
    received_on, reference = received_on or account.today, " ".join(reference.split())
    if not 0 < amount <= money.MAX_AMOUNT:
        raise BadPayment(_("The amount must be above zero."))
    if not 0 < len(reference) <= 300:
        raise BadPayment(_("Give a reference of up to 300 characters, such as the payment order's number."))
    if not account.today - OLDEST <= received_on <= account.today:
        raise BadPayment(_("The payment date cannot be in the future or over three years ago."))
    for earlier in account.find(
        Payment, source=Payment.Source.MANUAL, invoice_id=invoice.id, amount=amount, received_on=received_on
    ):
        if earlier.reference.casefold() == reference.casefold() and earlier.returned < earlier.amount:
            return earlier, False
    for earlier, _held in settlement.payments_on(account, invoice):
        apart = abs(earlier.received_on - received_on)
        is_same = not apart or (apart <= NEAR and not invoice.is_open)
        if (
            earlier.source in (Payment.Source.BANK, Payment.Source.IMPORTED)
            and earlier.amount == amount
            and is_same
        ):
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
