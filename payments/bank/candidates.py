"""Loading what some transfers could be for, in a fixed number of queries."""

from collections.abc import Collection, Iterable, Sequence
from typing import cast
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from core.rows import one_of
from customers.models import Customer
from invoices.models import Invoice
from payments.bank import lookalikes
from payments.bank.confirmations import Confirmations
from payments.bank.formats.statement import Transfer
from payments.bank.lookalikes import LATE, NEAR, Booked, Sighting
from payments.bank.matching.numbers import serial_of
from payments.bank.matching.purpose import named_serials
from payments.bank.matching.verdict import Candidate
from payments.models import Outflow, Payment
from payments.models.bank import BankTransfer, Booking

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
            # A payment is booked in its customer's currency, so no transfer fits an invoice in another.
            currency=invoice.currency if invoice.currency == invoice.pays_in else "",
            receivable_id=invoice.receivable_id,
            inn_is_typed=invoice.inn_is_typed,
        )
        for condition in wanted
        for invoice in Invoice.objects.filter(condition)
        .defer("seller", "buyer", "title")
        .annotate(
            inn=F("customer__inn"),
            name=F("customer__name"),
            pays_in=F("customer__currency"),
            inn_is_typed=F("customer__inn_typed_by_customer"),
        )
    }
    return list(found.values())


def transfer_payments() -> QuerySet[Payment]:
    """The payments that may be a transfer's money. One that was refunded still arrived; a reversed one never did."""
    sources = Payment.Source
    return Payment.objects.filter(
        ~Exists(Outflow.objects.filter(payment=OuterRef("pk"), kind=Outflow.Kind.REVERSAL)),
        source__in=[sources.BANK, sources.MANUAL, sources.IMPORTED, sources.OPENING],
        imported_charge=None,
    )


def unlinked_confirmations() -> QuerySet[Payment]:
    """Payments confirmed by hand, or imported, that no statement has borne out yet."""
    linked = Booking.objects.filter(payment=OuterRef("pk"), undone_at=None)
    return transfer_payments().filter(~Exists(linked)).exclude(source=Payment.Source.BANK)


def confirmations_for(
    transfers: Sequence[Transfer],
    invoices: Sequence[Candidate],
    customers: Collection[UUID] = (),
    *,
    without: Collection[Payment] = (),
) -> Confirmations:
    """Those of the payers, of the invoices' customers and of `customers`, and anyone's that give an order's number."""
    owners = {*customers, *(cast(UUID, invoice.customer_id) for invoice in invoices)}
    owners.update(Customer.objects.filter(inn__in=payers(transfers)).values_list("pk", flat=True))
    wanted = one_of("customer_id", owners) | one_of("pk", _citing(transfers))
    payments = unlinked_confirmations().filter(wanted).exclude(pk__in=[payment.id for payment in without])
    return Confirmations(lookalikes.of_payments(payments), invoices)


def booked_for(customer: Customer, new: Sighting) -> list[Booked]:
    """What a confirmation is compared with, latest first: the customer's payments, and the transfers of anyone who
    has its INN or whose order it gives."""
    days = new.span[0] - NEAR, new.span[1] + NEAR
    related = Q(payer_inn=customer.inn) if customer.inn else Q(pk__in=[])
    if new.orders:
        related |= Q(document_number__regex=rf"(^|\D)0*({'|'.join(sorted(new.orders))})(\D|$)")
    transfers = BankTransfer.objects.filter(related, posted_date__range=days)
    elsewhere = Booking.objects.filter(transfer__in=transfers, undone_at=None).values_list(
        "payment", flat=True
    )
    payments = transfer_payments().filter(Q(customer=customer) | one_of("pk", list(elsewhere)))
    return lookalikes.of_payments(payments.filter(currency=new.currency).order_by("-pk"))


def _citing(transfers: Sequence[Transfer]) -> list[UUID]:
    if not transfers:
        return []
    orders = {order for transfer in transfers for order in lookalikes.numbers_in(transfer.document_number)}
    days = [transfer.posted_date for transfer in transfers]
    nearby = Payment.objects.exclude(reference="").filter(
        source__in=[Payment.Source.MANUAL, Payment.Source.IMPORTED],
        received_on__range=(min(days) - NEAR, max(days) + LATE),
    )
    return [pk for pk, text in nearby.values_list("pk", "reference") if lookalikes.orders_in(text) & orders]
