"""The act of services (акт) for what an invoice billed, once those days are over. It is always in Russian."""

from dataclasses import replace
from datetime import date

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from core.refusals import Refusal
from core.workdays import DAY
from invoices import accruals, documents
from invoices.models import CreditNote, Invoice, InvoiceLine, Receivable
from invoices.pdf import closing, content
from notifications.outbox import Attachment
from subscriptions.models import Period


class NotServed(Refusal):
    code = "not_served"
    message = _("There is no act for this invoice: its period is not over, was not paid for, or it has none.")


def served(
    today: date, *, first_date: date | None = None, last_date: date | None = None
) -> QuerySet[Invoice]:
    """The invoices that have an act, optionally one dated within these days, both included.

    An unpaid invoice has one only if it was issued in arrears: a prepaid period may have been cut short.
    """
    periods = Period.objects.filter(receivable=OuterRef("receivable"), superseded=False)
    reasons = Receivable.Reason
    has_no_period = Q(receivable__reason__in=[reasons.UPGRADE, reasons.USAGE], receivable__period=None)
    in_arrears = Q(receivable__reason__in=[reasons.ARREARS, reasons.USAGE])
    replaced = Invoice.objects.filter(receivable=OuterRef("receivable"), pk__gt=OuterRef("pk"))
    invoices = (
        Invoice.objects.annotate(served_until=Coalesce(Subquery(periods.values("end")), "period_end"))
        .filter(Exists(periods) | has_no_period, served_until__lte=today)
        .exclude(Exists(replaced))
        .filter(Q(status__in=[Invoice.Status.PAID, Invoice.Status.WRITTEN_OFF]) | in_arrears)
        .filter(total__gt=F("credited") - F("written_off") + F("carried_in"))
        .exclude(status=Invoice.Status.VOID)
    )
    if first_date:
        invoices = invoices.filter(served_until__gt=first_date)
    if last_date:
        invoices = invoices.filter(served_until__lte=min(last_date, today) + DAY)
    return invoices.order_by("served_until", "pk")


def act_pdf(invoice: Invoice, today: date) -> Attachment:
    """It has the invoice's number and the last day served as its date. Raises `NotServed`."""
    served_until = served(today).filter(pk=invoice.id).values_list("served_until", flat=True).first()  # type: ignore[misc]
    if served_until is None:
        raise NotServed
    act = content.Act(
        **documents.parties(invoice),
        number=invoice.number,
        issue_date=served_until - DAY,
        lines=_lines(invoice),
        invoice_number=invoice.number,
        invoice_date=invoice.issue_date,
    )
    return Attachment(documents.file_name("act", invoice.number), lambda: closing.act_pdf(act))


def _lines(invoice: Invoice) -> list[content.Line]:
    stored = documents.stored_lines(invoice)
    # A left-over is in the act of the invoice it came from.
    services = [line for line in stored if line.kind != InvoiceLine.Kind.CARRIED]
    lines = [documents.printed_line(line) for line in services]
    # Usage comes last on an invoice, and keeps its days.
    for_days = invoice.accruals.filter(credit_note=None, usage_period=None)
    charges = accruals.uncancelled(list(for_days.select_related("plan").order_by("pk")))
    for index, (line, charge) in enumerate(zip(services, charges, strict=False)):
        if line.kind == InvoiceLine.Kind.PERIOD and charge.plan and charge.start != line.service_start:
            # Paid after a suspension: the invoice keeps its printed dates, but other days were served.
            lines[index] = replace(
                lines[index],
                description=f"{'Опция' if charge.is_add_on else 'Подписка'} «{charge.plan.name}»",
                period_start=charge.start,
                period_end=charge.end,
            )
    for note in invoice.credit_notes.exclude(kind=CreditNote.Kind.WRITE_OFF).order_by("pk"):
        why = "Скидка за счёт бонуса" if note.kind == CreditNote.Kind.GIVEN else "Уменьшение стоимости"
        credited = documents.credited_lines(note, stored, f"{why} по документу № {note.number}")
        lines += [replace(line, amount=-line.amount, vat=-line.vat) for line in credited]
    return lines
