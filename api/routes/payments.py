from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router, Status
from pydantic import Field, StrictBool

from api import idempotency, lookups, replies
from api.base import Input, outside_transaction
from api.errors import ApiError
from api.fields import Amount, Line
from api.paging import CustomerPaging, Page, Paging, page
from customers.batch import Account
from invoices.models import Invoice
from payments import settlement
from payments.models import Payment, Refund
from payments.receipts import outcomes as receipts
from payments.refunds import booking, requests, routes

router = Router(tags=["Payments"])


class RefundRequest(Input):
    amount: Amount
    reason: Line = Field("", description="Printed on the credit note.")
    end_access: StrictBool = Field(False, description="Also cancel the subscription that the money paid for.")
    invoice: Line | None = Field(None, description="The number of the invoice that the money comes off.")
    reference: Line = Field("", description="The payment order of a refund that you made by bank transfer.")


class RefundReply(replies.Reply):
    id: UUID
    payment: UUID
    amount: str
    status: str = Field(description="pending, succeeded, failed or bounced")
    method: str = Field(description="gateway, cabinet or transfer")
    reason: str
    created_at: datetime


class ReceiptReply(replies.Reply):
    id: UUID
    payment: UUID
    kind: str = Field(description="sale, advance, offset or refund")
    amount: str
    status: str = Field(description="pending, issued, failed or cancelled")
    url: str | None = Field(description="A copy that the customer can read, if the till gives one.")
    fiscal_data: str | None = Field(description="The numbers by which the tax service finds it.")
    created_at: datetime


@router.get("/payments", response=Page[replies.Payment])
def list_payments(request: HttpRequest, paging: Query[CustomerPaging]) -> dict[str, Any]:
    return page(paging.narrow(Payment.objects.all()), paging, describe)


@router.get("/payments/{id}", response=replies.Payment)
def get_payment(request: HttpRequest, id: str) -> dict[str, Any]:
    return describe(lookups.one(Payment.objects.all(), pk=id))


@router.post("/payments/{id}/refunds", response={201: RefundReply, 202: RefundReply})
@outside_transaction
def refund_payment(request: HttpRequest, id: str, body: RefundRequest) -> Status[dict[str, Any]]:
    """A card payment goes back through its gateway at once; 202 means that the gateway has given no result yet.

    An imported one needs its `gateway_payment_id`, and is refused without it.

    Any other payment, or one with a `reference`, is booked as refunded by bank transfer, which you make yourself.
    """
    payment = lookups.one(Payment.objects.all(), pk=id)
    with lookups.acting(request, payment.customer_id) as account:
        key = request.headers.get(idempotency.HEADER, "")
        refund = _refund(account, account.get(Payment, payment.id), body, key)
    refund.refresh_from_db()
    if refund.state == Refund.State.FAILED:
        message = _("The gateway did not make the refund. %(detail)s") % {"detail": refund.detail}
        raise ApiError(409, "refund_failed", message.strip())
    return Status(202 if refund.is_unresolved else 201, booking.describe(refund))


@router.get("/payments/{id}/refunds", response=Page[RefundReply])
def list_refunds(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    return page(lookups.one(Payment.objects.all(), pk=id).refunds.all(), paging, booking.describe)


@router.get("/payments/{id}/receipts", response=Page[ReceiptReply])
def list_receipts(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    """Its fiscal receipts. There are none where receipts are off, or for a company's transfer."""
    return page(lookups.one(Payment.objects.all(), pk=id).receipts.all(), paging, receipts.describe)


def describe(payment: Payment) -> dict[str, Any]:
    return {**settlement.describe(payment), "customer": payment.customer.external_id}


def _refund(account: Account, payment: Payment, body: RefundRequest, key: str) -> Refund:
    # The answer is stored only after the gateway call, so the refund itself remembers the key through a crash.
    if key and (earlier := account.find(Refund, payment_id=payment.id, request_key=key)):
        number = account.get(Invoice, earlier[0].invoice_id).number if earlier[0].invoice_id else None
        if (earlier[0].amount, number) != (body.amount, body.invoice):
            raise ApiError(
                409, "idempotency_key_reused", _("This Idempotency-Key was used for another request.")
            )
        return earlier[0]
    asked: dict[str, Any] = {"amount": body.amount, "reason": body.reason, "ends_access": body.end_access}
    if body.invoice is not None:
        if not (named := account.find(Invoice, number=body.invoice)):
            raise ApiError(422, "unknown_invoice", _("The customer has no such invoice."))
        asked["invoice"] = named[0]
    if not body.reference and routes.may_be_by_card(account, payment):
        return requests.to_card(account, payment, request_key=key, **asked)
    return requests.by_transfer(account, payment, reference=body.reference, request_key=key, **asked)
