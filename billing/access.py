"""The product's hot question: what may this customer use?"""

from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, OuterRef, Q, Subquery

from customers.models import Customer
from invoices.models import Invoice
from subscriptions.models import Access


@dataclass(frozen=True)
class Entitlement:
    access: str
    effective_plan: str | None
    features: list[str] | dict[str, Any]
    grace_ends_on: date | None
    pay_url: str | None


def entitlement(external_id: str) -> Entitlement | None:
    """One query. None if there is no such customer."""
    oldest_open = Invoice.objects.filter(Q(customer=OuterRef("pk")), status=Invoice.Status.OPEN)
    is_offer = ExpressionWrapper(Q(receivable__binding_on=None), BooleanField())
    rows = list(
        Customer.objects.filter(external_id=external_id)
        .annotate(token=Subquery(oldest_open.order_by(is_offer, "due_date", "pk").values("token")[:1]))
        .order_by("subscriptions__id")
        .values_list(
            "token",
            "subscriptions__access",
            "subscriptions__grace_ends_on",
            "subscriptions__plan__code",
            "subscriptions__plan__features",
            "subscriptions__plan__price",
            "subscriptions__fallback_plan__code",
            "subscriptions__fallback_plan__features",
        )
    )
    if not rows:
        return None
    held = []
    for _token, access, _closes, code, features, price, fallback_code, fallback_features in rows:
        if access in (Access.FULL, Access.LIMITED):
            held.append(_Held(access, code, features, price))
        elif fallback_code:
            held.append(_Held(Access.NONE, fallback_code, fallback_features, 0))
    best = min(held, key=lambda one: (Access.values.index(one.access), -one.price), default=None)
    token = rows[0][0]
    return Entitlement(
        access=best.access if best else Access.NONE,
        effective_plan=best.code if best else None,
        features=_merge([one.features for one in held]),
        grace_ends_on=min((row[2] for row in rows if row[2]), default=None),
        pay_url=Invoice(token=token).pay_url if token else None,
    )


@dataclass(frozen=True)
class _Held:
    access: str
    code: str
    features: Any
    price: int


def _merge(feature_sets: list[Any]) -> list[str] | dict[str, Any]:
    """Lists are joined. Among objects, a feature's largest number wins, and any value beats a false one."""
    if all(isinstance(features, list) for features in feature_sets):
        return list(dict.fromkeys(name for features in feature_sets for name in features))
    merged: dict[str, Any] = {}
    for features in feature_sets:
        for name, value in (
            features if isinstance(features, dict) else dict.fromkeys(features, True)
        ).items():
            known = merged.get(name)
            both_numbers = isinstance(known, int | float) and isinstance(value, int | float)
            merged[name] = max(known, value) if known is not None and both_numbers else known or value
    return merged
