from typing import Any

from django.http import HttpRequest
from ninja import Query, Router

from api import lookups, replies
from api.paging import CustomerPaging, Page, page
from payments import settlement
from payments.models import Payment

router = Router(tags=["Payments"])


@router.get("/payments", response=Page[replies.Payment])
def list_payments(request: HttpRequest, paging: Query[CustomerPaging]) -> dict[str, Any]:
    return page(paging.narrow(Payment.objects.all()), paging, describe)


@router.get("/payments/{id}", response=replies.Payment)
def get_payment(request: HttpRequest, id: str) -> dict[str, Any]:
    return describe(lookups.one(Payment.objects.all(), pk=id))


def describe(payment: Payment) -> dict[str, Any]:
    return {**settlement.describe(payment), "customer": payment.customer.external_id}
