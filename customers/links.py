"""Signed links that let a customer into their portal without a password."""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.core import signing

SHORT_LIVED = timedelta(minutes=30)
# For a letter the customer did not ask for, and may open days later.
IN_A_LETTER = timedelta(days=10)

_SALT = "portal"


def portal_url(customer_id: UUID, now: datetime, lifetime: timedelta = SHORT_LIVED) -> str:
    token = signing.Signer(salt=_SALT).sign_object([customer_id.hex, int((now + lifetime).timestamp())])
    return f"{settings.BILLING_URL}/portal/enter/{token}"


def read_portal_token(token: str, now: datetime) -> tuple[UUID, bool]:
    """The customer, and whether the link is still good. Raises `BadSignature` if it is not ours."""
    customer_id, expires = signing.Signer(salt=_SALT).unsign_object(token)
    return UUID(customer_id), now.timestamp() < expires
