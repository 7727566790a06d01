from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Status
from pydantic import Field

from api import lookups, replies
from api.base import Input
from api.errors import ApiError
from api.fields import Amount, Day, Line
from api.paging import CustomerPaging, Page, page
from api.routes import payments
from invoices import documents, downloads, ledger
from invoices.models import Invoice
from payments import manual
from payments.bank import booking
from payments.bank.lookalikes import PerhapsBooked

router = Router(tags=["Invoices"])


class InvoicePaging(CustomerPaging):
    status: Invoice.Status | None = None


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
    invoices = Invoice.objects.filter(status=paging.status) if paging.status else Invoice.objects.all()
    return page(paging.narrow(invoices), paging, describe)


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
    return {**ledger.describe(invoice), "customer": invoice.customer.external_id}
