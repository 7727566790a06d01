"""Secrets at rest. The first of `BILLING_ENCRYPTION_KEYS` encrypts; the others only read what they once did."""

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings


def encrypt(secret: str) -> str:
    return _cipher().encrypt(secret.encode()).decode()


def decrypt(stored: str) -> str:
    return _cipher().decrypt(stored).decode()


def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.BILLING_ENCRYPTION_KEYS])
