from operator import attrgetter
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Status
from pydantic import Field

from api import lookups, replies
from api.base import Input
from api.errors import ApiError
from api.fields import Amount, CustomerId, Day, Line, VatRate, one_of
from api.paging import CustomerPaging, Page, page
from api.routes import payments
from billing import balance
from core import money
from invoices import documents, downloads, ledger, one_off
from invoices.models import Invoice, InvoiceLine
from payments import manual
from payments.bank import booking
from payments.bank.lookalikes import PerhapsBooked

router = Router(tags=["Invoices"])


class InvoicePaging(CustomerPaging):
    status: Annotated[Invoice.Status, one_of(Invoice.Status.values)] | None = None
    first: Day | None = Field(None, alias="from", description="Issued on this day or later.")
    to: Day | None = Field(None, description="Issued on this day or earlier.")


class NewLine(Input):
    description: Line
    amount: Amount = Field(description="VAT included.")
    vat: VatRate | None = Field(None, description="The rate; `none` if left out.")


class NewInvoice(Input):
    customer: CustomerId
    collection: balance.PaidBy
    lines: list[NewLine] = Field(min_length=1, max_length=one_off.MOST_ITEMS)


class Confirmation(Input):
    amount: Amount
    reference: Line = Field(description="Such as the payment order's number.")
    date: Day | None = Field(None, description="When the money arrived; today if left out.")
    separate_from: list[UUID] = Field(
        [],
        max_length=500,
        description="After a 409 `perhaps_booked`: those of its `payments` that are other money.",
    )


@router.get("/invoices", response=Page[replies.Invoice])
def list_invoices(request: HttpRequest, paging: Query[InvoicePaging]) -> dict[str, Any]:
    statuses = [paging.status] if paging.status else []
    if paging.status == Invoice.Status.VOID:
        # That is what the API calls these too.
        statuses.append(Invoice.Status.WRITTEN_OFF)
    filters = {"status__in": statuses, "issue_date__gte": paging.first, "issue_date__lte": paging.to}
    invoices = Invoice.objects.filter(**{name: value for name, value in filters.items() if value})
    return page(
        paging.narrow(invoices).select_related("receivable").prefetch_related("lines"), paging, describe
    )


@router.post("/invoices", response={201: replies.Invoice})
def create_invoice(request: HttpRequest, body: NewInvoice) -> dict[str, Any]:
    """For anything that is not a subscription. The balance pays first, whatever the `collection`. With `card`, the
    charge follows within moments; if no saved card's consent covers it, the invoice goes by link."""
    items = [one_off.Item(line.description, line.amount, line.vat or "none") for line in body.lines]
    with lookups.acting(request, lookups.named_customer(body.customer).id) as account:
        invoice = balance.sell(account, items, body.collection)
    return describe(invoice)


@router.post("/invoices/{path:number}/payments", response={201: replies.Payment, 200: replies.Payment})
def confirm_payment(request: HttpRequest, number: str, body: Confirmation) -> Status[dict[str, Any]]:
    """Money that is booked already is returned with 200, and not booked again. Money that may be is refused with
    409 `perhaps_booked`, whose `payments` are the ids to check."""
    invoice = find(number)
    try:
        with booking.exclusively(), lookups.acting(request, invoice.customer_id) as account:
            payment, is_new = manual.confirm(
                account,
                account.get(Invoice, invoice.id),
                amount=body.amount,
                reference=body.reference,
                received_on=body.date,
                separate_from=body.separate_from,
            )
    except PerhapsBooked as doubt:
        raise ApiError(409, doubt.code, str(doubt), payments=[one.id for one in doubt.payments]) from doubt
    return Status(201 if is_new else 200, payments.describe(payment))


@router.get(
    "/invoices/{path:number}/pdf",
    openapi_extra={"responses": {200: {"description": "OK", "content": {"application/pdf": {}}}}},
)
def get_invoice_pdf(request: HttpRequest, number: str) -> HttpResponse:
    """In the invoice's language, with both parties as they were at issue and the balance as it is now."""
    return downloads.response(documents.invoice_pdf(find(number)))


# This comes last: a number brought from another system may hold slashes, so it matches every address above.
@router.get("/invoices/{path:number}", response=replies.Invoice)
def get_invoice(request: HttpRequest, number: str) -> dict[str, Any]:
    return describe(find(number))


def find(number: str) -> Invoice:
    return lookups.one(Invoice.objects.all(), number=number)


def describe(invoice: Invoice) -> dict[str, Any]:
    return {
        **ledger.describe(invoice),
        "customer": invoice.customer.external_id,
        "vat": money.to_text(invoice.vat),
        "subscription": invoice.receivable.subscription_id,
        "lines": [_describe_line(line) for line in sorted(invoice.lines.all(), key=attrgetter("id"))],
    }


def _describe_line(line: InvoiceLine) -> dict[str, Any]:
    return {
        "kind": line.kind,
        "description": line.description,
        "quantity": line.quantity,
        "amount": money.to_text(line.amount),
        "vat_rate": line.vat_rate,
        "vat": money.to_text(line.vat),
        "period_start": line.service_start,
        "period_end": line.service_end,
    }
