"""Which party and contract a payment is under, when a customer's details have changed over time."""

from datetime import datetime
from typing import Any

from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField, UUIDField
from django.db.models.functions import Cast, Coalesce

from invoices.models import Invoice
from payments.models import Allocation, Payment, Refund


def with_buyer(payments: QuerySet[Payment], as_of: datetime | None = None) -> Any:
    """Each with the `buyer` on the invoice that it was meant for, or else first paid, or on that invoice's reissue.

    A refund that came back has only the refund's id, as its reference, and goes with the payment that was refunded.
    """
    refunds = Refund.objects.filter(customer=OuterRef("customer")).alias(key=Cast("pk", TextField()))
    bounced = refunds.filter(key=OuterRef("reference"))
    spent = Allocation.objects.filter(payment=OuterRef("origin")).order_by("pk")
    stating = Invoice.objects.filter(receivable=OuterRef("owed"))
    if as_of:
        spent = spent.filter(at__lte=as_of)
        stating = stating.filter(Q(issued_at__lte=as_of) | Q(pk=OuterRef("invoice")))
    owed = Coalesce(
        "invoice__receivable",
        Subquery(bounced.values("payment__invoice__receivable")),
        Subquery(spent.values("invoice__receivable")[:1]),
        output_field=UUIDField(),
    )
    payments = payments.alias(
        origin=Coalesce(Subquery(bounced.values("payment")), "pk", output_field=UUIDField())
    )
    return payments.annotate(owed=owed).annotate(buyer=Subquery(stating.order_by("-pk").values("buyer")[:1]))
