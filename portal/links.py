"""Signed links that offer one plan to one customer, and the way back to the product. They do not open the portal."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core import signing

from subscriptions.models import Plan

CHECKOUT_LIFETIME = timedelta(hours=24)

_SALT = "checkout"
_RETURN_SALT = "return address"


@dataclass(frozen=True)
class Offer:
    customer_id: UUID
    plan_id: UUID
    quantity: int
    expired: bool
    add_ons: Mapping[UUID, int]
    promo_code: str
    return_url: str


def checkout_url(
    customer_id: UUID,
    plan: Plan,
    quantity: int,
    now: datetime,
    *,
    add_ons: Mapping[Plan, int] | None = None,
    promo_code: str = "",
    return_url: str = "",
) -> str:
    """Making a link stores nothing; the subscription starts when the customer confirms."""
    expires = int((now + CHECKOUT_LIFETIME).timestamp())
    offer: list[Any] = [customer_id.hex, plan.id.hex, quantity, expires]
    if add_ons or promo_code or return_url:
        offer += [{add_on.id.hex: count for add_on, count in (add_ons or {}).items()}, promo_code, return_url]
    return f"{settings.BILLING_URL}/checkout/{signing.Signer(salt=_SALT).sign_object(offer)}"


def read_checkout_token(token: str, now: datetime) -> Offer:
    """Raises `BadSignature` if it is not ours."""
    customer_id, plan_id, quantity, expires, *extras = signing.Signer(salt=_SALT).unsign_object(token)
    add_ons, promo_code, return_url = extras or ({}, "", "")
    return Offer(
        UUID(customer_id),
        UUID(plan_id),
        quantity,
        expired=now.timestamp() >= expires,
        add_ons={UUID(add_on_id): count for add_on_id, count in add_ons.items()},
        promo_code=promo_code,
        return_url=return_url,
    )


def return_token(return_url: str) -> str:
    """Carries a checkout's return address through an invoice's pages. Signed, so that they lead nowhere else."""
    return signing.Signer(salt=_RETURN_SALT).sign_object(return_url, compress=True)


def read_return_token(token: str) -> str:
    """Empty if it is not ours: a link that was cut short must not stand in the way of paying."""
    try:
        return str(signing.Signer(salt=_RETURN_SALT).unsign_object(token))
    except signing.BadSignature:
        return ""
