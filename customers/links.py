"""Signed links that let a customer into their portal without a password, and how much each may do there."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.core import signing
from django.utils.crypto import salted_hmac

from customers.models import Customer

SHORT_LIVED = timedelta(minutes=30)
# For a letter the customer did not ask for, and may open days later.
IN_A_LETTER = timedelta(days=10)

_SALT = "portal"
_KEY_IN_TEXT = re.compile(r"""(/portal/enter/)[^\s"<]+|\?key=[^\s"<]+""")


@dataclass(frozen=True)
class Grant:
    """What a link gives its holder."""

    customer_id: UUID
    expires: int  # Unix time on the billing clock
    # Without it the holder can look, cancel, and remove or replace the card, but commit the customer to nothing.
    full: bool = False
    # The marks of the addresses that the link was mailed to.
    mailed_to: tuple[str, ...] = ()

    def has_expired(self, now: datetime) -> bool:
        return now.timestamp() >= self.expires

    def is_revoked(self, customer: Customer) -> bool:
        """Someone who is taken off the billing contacts must lose the links in their mailbox too."""
        return not set(self.mailed_to) <= set(map(mark, customer.contacts))

    def pack(self) -> list[Any]:
        return [self.customer_id.hex, self.expires, int(self.full), " ".join(self.mailed_to)]

    @classmethod
    def unpack(cls, customer: str, expires: int, full: int = 0, mailed_to: str = "") -> "Grant":
        """A link with only a customer and a time may have come in a reminder, so it gets the lesser power."""
        return cls(UUID(customer), expires, bool(full), tuple(mailed_to.split()))


def mark(address: str) -> str:
    """Stands for an email address in places that must not hold personal data."""
    return salted_hmac(_SALT, address.lower(), algorithm="sha256").hexdigest()[:8]


def portal_url(customer_id: UUID, now: datetime, mailed_to: Iterable[str] = ()) -> str:
    """With full power: for the product to hand to its user, or for a letter that somebody has just asked for."""
    return _entrance(_token(customer_id, now + SHORT_LIVED, True, mailed_to))


def letter_url(customer: Customer, now: datetime) -> str:
    """For a letter that goes to all the contacts unasked."""
    return _entrance(_token(customer.id, now + IN_A_LETTER, False, customer.contacts))


def with_letter_key(pay_url: str, customer: Customer, now: datetime) -> str:
    """A payment link that also has the power of `letter_url`, and goes on paying once that has expired."""
    return f"{pay_url}?key={_token(customer.id, now + IN_A_LETTER, False, customer.contacts)}"


def read_token(token: str) -> Grant:
    """Raises `BadSignature` if it is not ours."""
    return Grant.unpack(*signing.Signer(salt=_SALT).unsign_object(token))


def without_keys(letter: str) -> str:
    """A stored letter's text or HTML, for a reader who may not act as the customer. Payment links still pay."""
    return _KEY_IN_TEXT.sub(lambda found: f"{found[1]}…" if found[1] else "", letter)


def _token(customer_id: UUID, expires_at: datetime, full: bool, mailed_to: Iterable[str]) -> str:
    grant = Grant(customer_id, int(expires_at.timestamp()), full, tuple(map(mark, mailed_to)))
    return signing.Signer(salt=_SALT).sign_object(grant.pack())


def _entrance(token: str) -> str:
    return f"{settings.BILLING_URL}/portal/enter/{token}"
