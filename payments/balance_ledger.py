"""Every movement of a customer's balance, read from the payments, allocations and given credit."""

from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar
from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext

from core.models import Row
from customers.batch import Account
from invoices.models import GivenCredit, Invoice
from payments.models import Allocation, Outflow, Payment

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Entry:
    """One movement of the balance."""

    at: datetime
    kind: str
    amount: int
    description: str
    invoice: Invoice | None = None


def entries(account: Account) -> list[Entry]:
    """The ledger, oldest first. It adds up to the balance. Money that went straight to its invoice is not in it."""

    def of(model: type[R]) -> list[R]:
        account.batch.load(model, Q(customer_id=account.customer.id))
        return account.loaded(model)

    invoices = {invoice.id: invoice for invoice in of(Invoice)}
    payments = {payment.id: payment for payment in of(Payment)}
    kept, found = {pk: payment.amount for pk, payment in payments.items()}, dict[UUID, Entry]()
    for move in of(Allocation):
        payment, invoice = payments[move.payment_id], invoices[move.invoice_id]
        meant_for = invoices[payment.invoice_id] if payment.invoice_id else None
        if (
            meant_for
            and not meant_for.is_top_up
            and invoice.id < payment.id
            and move.at == payment.booked_at
            and 0 < move.amount <= kept[payment.id]
        ):
            kept[payment.id] -= move.amount
        else:
            found[move.id] = _on_invoice(move.at, -move.amount, invoice)
    for pk, payment in payments.items():
        if kept[pk]:
            top_up = invoices[payment.invoice_id] if payment.invoice_id else None
            if payment.source == Payment.Source.RETURNED:
                found[pk] = Entry(payment.booked_at, "payment", kept[pk], payment.way)
            elif top_up and top_up.is_top_up:
                found[pk] = Entry(payment.booked_at, "top_up", kept[pk], gettext("Top-up"), top_up)
            else:
                found[pk] = Entry(payment.booked_at, "payment", kept[pk], gettext("Payment left as credit"))
    for outflow in of(Outflow):
        found[outflow.id] = Entry(outflow.at, outflow.kind, -outflow.amount, outflow.get_kind_display())
    for row in of(GivenCredit):
        if row.invoice_id:
            found[row.id] = _on_invoice(row.at, row.amount, invoices[row.invoice_id])
        else:
            found[row.id] = Entry(row.at, "credit", row.amount, row.reason)
    listed = [found[pk] for pk in sorted(found)]
    if held := sum(payment.unspent - payment.spendable for payment in payments.values()):
        listed.append(Entry(account.now, "reserved", -held, gettext("A refund is under way")))
    return listed


def _on_invoice(at: datetime, amount: int, invoice: Invoice) -> Entry:
    if amount < 0:
        return Entry(
            at, "spent", amount, gettext("Paid invoice %(number)s") % {"number": invoice.number}, invoice
        )
    return Entry(
        at, "returned", amount, gettext("Back from invoice %(number)s") % {"number": invoice.number}, invoice
    )
