from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Query, Router, Status
from pydantic import Field

from api import lookups, replies
from api.base import Input
from api.fields import Amount, Day, Line
from api.paging import CustomerPaging, Page, page
from api.routes import payments
from invoices import documents, downloads, ledger
from invoices.models import Invoice
from payments import manual

router = Router(tags=["Invoices"])


class InvoicePaging(CustomerPaging):
    status: Invoice.Status | None = None


class Confirmation(Input):
    amount: Amount
    reference: Line = Field(description="Such as the payment order's number.")
    date: Day | None = Field(None, description="When the money arrived; today if left out.")


@router.get("/invoices", response=Page[replies.Invoice])
def list_invoices(request: HttpRequest, paging: Query[InvoicePaging]) -> dict[str, Any]:
    invoices = Invoice.objects.filter(status=paging.status) if paging.status else Invoice.objects.all()
    return page(paging.narrow(invoices), paging, describe)


@router.post("/invoices/{path:number}/payments", response={201: replies.Payment, 200: replies.Payment})
def confirm_payment(request: HttpRequest, number: str, body: Confirmation) -> Status[dict[str, Any]]:
    """The same amount, date and reference again is the same transfer: it is returned with 200, not booked."""
    invoice = find(number)
    with lookups.acting(request, invoice.customer_id) as account:
        payment, is_new = manual.confirm(
            account,
            account.get(Invoice, invoice.id),
            amount=body.amount,
            reference=body.reference,
            received_on=body.date,
        )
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
