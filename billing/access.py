"""The product's hot question: what may this customer use?"""

import json
import operator
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db import connection

from invoices.models import Invoice
from subscriptions.models import Access

Features = list[str] | dict[str, Any]

# A row for each subscription, or one for a customer who has none.
_HOLDINGS = """
SELECT
    (
        SELECT token FROM invoices_invoice AS invoice JOIN invoices_receivable AS owed ON owed.id = receivable_id
        WHERE invoice.customer_id = customer.id AND status = 'open' AND reason <> 'top_up'
        -- It is shown beside the loss of access, so a debt that causes that comes before an older one.
        ORDER BY binding_on IS NULL, binding_on IS NULL OR NOT EXISTS (
            SELECT FROM subscriptions_subscription AS owner
            WHERE owner.id = owed.subscription_id AND owner.status IN ('past_due', 'suspended')
        ), due_date, invoice.id LIMIT 1
    ),
    EXISTS (SELECT FROM subscriptions_plan WHERE jsonb_typeof(features) = 'object'),
    held.grace_ends_on, held.access, plan.code, plan.features, plan.price, fallback.code, fallback.features,
    (
        SELECT coalesce(jsonb_agg(jsonb_build_array(features, item -> 'quantity') ORDER BY place), '[]')
        FROM jsonb_array_elements(held.add_ons) WITH ORDINALITY AS items (item, place)
        JOIN subscriptions_plan ON code = item ->> 'plan'
    )
FROM customers_customer AS customer
LEFT JOIN subscriptions_subscription AS held ON held.customer_id = customer.id
LEFT JOIN subscriptions_plan AS plan ON plan.id = held.plan_id
LEFT JOIN subscriptions_plan AS fallback ON fallback.id = held.fallback_plan_id
WHERE external_id = %s ORDER BY held.id
"""


@dataclass(frozen=True)
class Entitlement:
    access: str
    effective_plan: str | None
    features: Features
    grace_ends_on: date | None
    pay_url: str | None


@dataclass(frozen=True)
class _Held:
    access: str
    code: str
    features: Features
    price: int


def entitlement(external_id: str) -> Entitlement | None:
    """One query. None if there is no such customer."""
    with connection.cursor() as cursor:
        cursor.execute(_HOLDINGS, [external_id])
        rows = cursor.fetchall()
    if not rows:
        return None
    held = []
    for *_, access, code, features, price, fallback_code, fallback_features, add_ons in rows:
        if access in (Access.FULL, Access.LIMITED):
            held.append(_Held(access, code, _with_add_ons(json.loads(features), json.loads(add_ons)), price))
        elif fallback_code:
            held.append(_Held(Access.NONE, fallback_code, json.loads(fallback_features), 0))
    best = min(held, key=lambda one: (Access.values.index(one.access), -one.price), default=None)
    token, catalogue_has_objects = rows[0][:2]
    features = _merge([one.features for one in held], max)
    return Entitlement(
        access=best.access if best else Access.NONE,
        effective_plan=best.code if best else None,
        features=features or ({} if catalogue_has_objects else []),
        grace_ends_on=min((row[2] for row in rows if row[2]), default=None),
        pay_url=Invoice(token=token).pay_url if token else None,
    )


def _with_add_ons(base: Features, add_ons: list[tuple[Features, int]]) -> Features:
    extras = [
        {name: value * quantity if _is_number(value) else value for name, value in features.items()}
        if isinstance(features, dict)
        else features
        for features, quantity in add_ons
    ]
    return _merge([base, *extras], operator.add)


def _merge(feature_sets: list[Features], of_numbers: Callable[[Any, Any], Any]) -> Features:
    """Lists are joined. Among objects, two numbers give `of_numbers`, and any value beats a false one."""
    if all(isinstance(features, list) for features in feature_sets):
        return list(dict.fromkeys(name for features in feature_sets for name in features))
    merged: dict[str, Any] = {}
    for features in feature_sets:
        for name, value in (
            features if isinstance(features, dict) else dict.fromkeys(features, True)
        ).items():
            known = merged.get(name)
            merged[name] = (
                of_numbers(known, value) if _is_number(known) and _is_number(value) else known or value
            )
    return merged


def _is_number(value: object) -> bool:
    return type(value) in (int, float)
