"""Issuing, finding and revoking API keys."""

import hashlib
import secrets

from django.utils import timezone

from api.models import ApiKey


def issue(name: str, *, read_only: bool = False, secret: str | None = None) -> tuple[ApiKey, str]:
    """Returns the key and its secret, which cannot be read again.

    Giving a `secret` that is already known returns its key as it is, even a revoked one.
    """
    secret = secret or f"dz_{secrets.token_urlsafe(32)}"
    key, _ = ApiKey.objects.get_or_create(
        hashed_secret=_hash(secret), defaults={"name": name, "prefix": secret[:8], "read_only": read_only}
    )
    return key, secret


def find(secret: str) -> ApiKey | None:
    return ApiKey.objects.filter(hashed_secret=_hash(secret), revoked_at=None).first()


def revoke(key: ApiKey) -> None:
    ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now())
    key.refresh_from_db()


def _hash(secret: str) -> str:
    # Secrets are long and random, so a slow password hash would add nothing but time to every call.
    return hashlib.sha256(secret.encode()).hexdigest()
