"""Which party and contract a payment is under, when a customer's details have changed over time."""

from datetime import datetime
from typing import Any

from django.db.models import OuterRef, Q, QuerySet, Subquery, TextField, UUIDField
from django.db.models.functions import Cast, Coalesce

from invoices.models import Invoice
from payments.models import Payment, Refund


def with_buyer(payments: QuerySet[Payment], as_of: datetime | None = None) -> Any:
    """Each with the `buyer` on the invoice that it was meant for, if any, or on the one reissued in its place.

    A refund that came back has only the refund's id, as its reference, and goes with the payment that was refunded.
    """
    refunds = Refund.objects.filter(customer=OuterRef("customer")).alias(key=Cast("pk", TextField()))
    bounced = refunds.filter(key=OuterRef("reference")).values("payment__invoice__receivable")
    owed = Coalesce("invoice__receivable", Subquery(bounced), output_field=UUIDField())
    stating = Invoice.objects.filter(receivable=OuterRef("owed"))
    if as_of:
        stating = stating.filter(Q(issued_at__lte=as_of) | Q(pk=OuterRef("invoice")))
    return payments.annotate(owed=owed).annotate(buyer=Subquery(stating.order_by("-pk").values("buyer")[:1]))
