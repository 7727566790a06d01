"""Which party and contract a payment is under, when a customer's details have changed over time."""

from typing import Any

from django.db.models import Field, JSONField, OuterRef, Subquery, TextField, UUIDField
from django.db.models.functions import Cast, Coalesce

from payments.models import Refund


def _of_invoice(field: str, output: "Field[Any, Any]") -> Coalesce:
    """For a query of payments: a field of the invoice that each was meant for, if any. A refund that came back has
    only the refund's id, as its reference, and goes with the payment that was refunded."""
    refunds = Refund.objects.filter(customer=OuterRef("customer")).alias(key=Cast("pk", TextField()))
    bounced = refunds.filter(key=OuterRef("reference")).values(f"payment__invoice__{field}")
    return Coalesce(f"invoice__{field}", Subquery(bounced), output_field=output)


BUYER = _of_invoice("buyer", JSONField())
RECEIVABLE = _of_invoice("receivable", UUIDField())
