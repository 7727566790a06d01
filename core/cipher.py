"""Secrets at rest. The first of `BILLING_ENCRYPTION_KEYS` encrypts; the others only read what they once did."""

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str:
    return _cipher().decrypt(stored).decode()


def encrypt_again(stored: str) -> str | None:
    """The same secret under the first key, or None if it already is. Raises `InvalidToken` if no key reads it."""
    try:
        Fernet(settings.BILLING_ENCRYPTION_KEYS[0]).decrypt(stored)
    except InvalidToken:
        return _cipher().rotate(stored).decode()
    return None


def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.BILLING_ENCRYPTION_KEYS])
