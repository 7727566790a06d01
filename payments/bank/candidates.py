"""Loading what some transfers could be for, in a fixed number of queries."""

from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from invoices.models import Invoice
from payments.models import Outflow, Payment
from payments.models.bank import Booking
from payments.statements.numbers import serial_of
from payments.statements.purpose import named_serials
from payments.statements.statement import Transfer
from payments.statements.verdict import Candidate

# A longer run of digits is an account number, and would overflow the column.
_LONGEST_SERIAL = 18


def payers(transfers: Iterable[Transfer]) -> set[str]:
    return {transfer.payer_inn for transfer in transfers} - {""}


def invoices_for(transfers: Sequence[Transfer], *, also_open: Q | None = None) -> list[Candidate]:
    """The payers' open invoices, and any invoice whose number a purpose mentions."""
    serials = {serial for transfer in transfers for serial in named_serials(transfer)}
    brought_in = Invoice.objects.filter(serial=None).values_list("pk", "number")
    wanted = (
        Q(status=Invoice.Status.OPEN) & (Q(customer__inn__in=payers(transfers)) | (also_open or Q())),
        Q(serial__in={int(serial) for serial in serials if len(serial) <= _LONGEST_SERIAL}),
        Q(pk__in=[pk for pk, number in brought_in if serial_of(number) in serials]),
    )
    # One query each: joined by OR, they could use no index.
    found = {
        invoice.id: Candidate(
            id=invoice.id,
            number=invoice.number,
            customer_id=invoice.customer_id,
            inn=invoice.inn,
            name=invoice.name,
            issue_date=invoice.issue_date,
            total=invoice.total,
            balance=invoice.balance,
            is_open=invoice.is_open,
            currency=invoice.currency,
        )
        for condition in wanted
        for invoice in Invoice.objects.filter(condition)
        .defer("seller", "buyer", "title")
        .annotate(inn=F("customer__inn"), name=F("customer__name"))
    }
    return list(found.values())


def unlinked_confirmations() -> QuerySet[Payment]:
    """Payments confirmed by hand, or imported, that no statement has borne out yet."""
    return Payment.objects.filter(
        ~Exists(Booking.objects.filter(payment=OuterRef("pk"), undone_at=None)),
        ~Exists(Outflow.objects.filter(payment=OuterRef("pk"), kind=Outflow.Kind.REVERSAL)),
        source__in=[Payment.Source.MANUAL, Payment.Source.IMPORTED],
    )


def confirmations_for(transfers: Sequence[Transfer], invoices: Iterable[Candidate]) -> list[Payment]:
    """Those of the payers, and those on the candidate invoices; each with its customer and its invoice."""
    found: dict[UUID, Payment] = {
        payment.id: payment
        for condition in (
            Q(customer__inn__in=payers(transfers)),
            Q(invoice__in=[each.id for each in invoices]),
        )
        for payment in unlinked_confirmations().filter(condition).select_related("customer", "invoice")
    }
    return [found[pk] for pk in sorted(found)]
