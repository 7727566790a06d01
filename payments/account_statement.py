"""The reconciliation statement (акт сверки): what a customer was billed and what it paid. Always in Russian."""

from collections.abc import Iterator
from datetime import date

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import clock
from core.refusals import Refusal
from customers.models import Customer
from customers.seller import load_seller_details
from invoices import documents
from invoices.models import CreditNote, Invoice, Receivable
from invoices.pdf import closing
from invoices.pdf.content import Entry, Reconciliation
from notifications.outbox import Attachment
from payments.models import Outflow, Payment

_NOTES = {CreditNote.Kind.WRITE_OFF.value: "Списание долга", CreditNote.Kind.GIVEN.value: "Скидка (бонус)"}
_OUTFLOWS = {
    Outflow.Kind.REFUND.value: "Возврат оплаты",
    Outflow.Kind.REVERSAL.value: "Сторно оплаты",
    Outflow.Kind.CHARGEBACK.value: "Возврат оспоренной оплаты",
}


class BadRange(Refusal):
    code = "bad_range"
    message = _("The first day must not come after the last.")


def reconciliation_pdf(customer: Customer, first_date: date, last_date: date) -> Attachment:
    """Both days are included."""
    statement = reconcile(customer, first_date, last_date)
    name = documents.file_name("reconciliation", f"{first_date}-{last_date}")
    return Attachment(name, lambda: closing.reconciliation_pdf(statement))


def reconcile(customer: Customer, first_date: date, last_date: date) -> Reconciliation:
    if first_date > last_date:
        raise BadRange
    entries = [entry for entry in (*_billed(customer), *_paid(customer)) if entry.amount]
    return Reconciliation(
        seller=documents.seller(load_seller_details()),
        buyer=documents.party(customer.details()),
        first_date=first_date,
        last_date=last_date,
        opening_debt=sum(entry.amount for entry in entries if entry.entry_date < first_date),
        entries=[entry for entry in entries if first_date <= entry.entry_date <= last_date],
        currency=customer.currency,
        contract=customer.contract,
    )


def _billed(customer: Customer) -> Iterator[Entry]:
    # An offer is nobody's debt until it is paid in full. Money on it before that is an advance.
    owed = Invoice.objects.filter(
        Q(receivable__binding_on__isnull=False) | Q(status=Invoice.Status.PAID),
        customer=customer,
    ).exclude(receivable__reason=Receivable.Reason.TOP_UP)
    for invoice in owed.order_by("pk"):
        # A left-over was counted on the invoice it came from.
        amount = invoice.total - invoice.carried_in
        yield Entry(invoice.issue_date, f"Счёт № {invoice.number}", amount)
        if invoice.status == Invoice.Status.VOID and invoice.closed_at:
            voided_on = clock.day_of(invoice.closed_at)
            annulled = amount - invoice.credited - invoice.carried_out
            yield Entry(voided_on, f"Аннулирование счёта № {invoice.number}", -annulled)
    for note in CreditNote.objects.filter(invoice__in=owed).select_related("invoice").order_by("pk"):
        kind = _NOTES.get(note.kind, "Корректировка")
        yield Entry(note.issue_date, f"{kind} № {note.number} по счёту № {note.invoice.number}", -note.amount)


def _paid(customer: Customer) -> Iterator[Entry]:
    names = {Payment.Source.CARD.value: "Оплата картой", Payment.Source.OPENING.value: "Начальный остаток"}
    top_ups = Invoice.objects.filter(customer=customer, receivable__reason=Receivable.Reason.TOP_UP)
    advances = dict(top_ups.values_list("pk", "number"))
    for payment in Payment.objects.filter(customer=customer).order_by("pk"):
        document = names.get(payment.source) or f"Оплата, {payment.reference}".removesuffix(", ")
        if payment.invoice_id in advances:
            document += f" (аванс по счёту № {advances[payment.invoice_id]})"
        yield Entry(payment.received_on, document, -payment.amount)
    for outflow in Outflow.objects.filter(customer=customer).order_by("pk"):
        yield Entry(clock.day_of(outflow.at), _OUTFLOWS[outflow.kind], outflow.amount)
