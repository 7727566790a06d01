"""Signed links that offer one plan to one customer. They do not open the portal."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing

from subscriptions.models import Plan

CHECKOUT_LIFETIME = timedelta(hours=24)

_SALT = "checkout"


@dataclass(frozen=True)
class Offer:
    customer_id: UUID
    plan_id: UUID
    quantity: int
    expired: bool


def checkout_url(customer_id: UUID, plan: Plan, quantity: int, now: datetime) -> str:
    """Making a link stores nothing; the subscription starts when the customer confirms."""
    expires = int((now + CHECKOUT_LIFETIME).timestamp())
    token = signing.Signer(salt=_SALT).sign_object([customer_id.hex, plan.id.hex, quantity, expires])
    return f"{settings.BILLING_URL}/checkout/{token}"


def read_checkout_token(token: str, now: datetime) -> Offer:
    """Raises `BadSignature` if it is not ours."""
    customer_id, plan_id, quantity, expires = signing.Signer(salt=_SALT).unsign_object(token)
    return Offer(UUID(customer_id), UUID(plan_id), quantity, expired=now.timestamp() >= expires)
