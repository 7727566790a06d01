"""Columns that are encrypted in the table and plain in Python.

The encryption is deterministic (AES-SIV): under one key, equal values are stored alike, so indexes and unique
constraints work. Migrations use this module too, so the stored form must stay readable.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from functools import cache
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.fernet import InvalidToken
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.db import models
from django.db.models import lookups

SEALED = re.compile(r"\{sealed:([\w=-]{24,})\}", re.ASCII)
# Also text that merely looks sealed, which would otherwise be taken for a link that no key reads.
_LINK = re.compile(rf"https?://[^\s\"'<>]+|{SEALED.pattern}")


class _Sealed(models.TextField[str, str]):
    """What no key can read comes out in its stored form, so that the rest of its row can still be used."""

    # Each kind of field has keys of its own, so that text pasted from one is never opened by the other.
    purpose: bytes

    def seal(self, plain: str) -> str:
        raise NotImplementedError

    def unseal(self, stored: str) -> str:
        return SEALED.sub(self._decrypt, stored)

    def encrypt_again(self, stored: str) -> str | None:
        """Like `cipher.encrypt_again`."""
        if any(self._decrypt(sealed) == sealed[0] for sealed in SEALED.finditer(stored)):
            raise InvalidToken
        fresh = self.seal(self.unseal(stored))
        return None if fresh == stored else fresh

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> str | None:
        return value and self.unseal(value)

    def get_db_prep_save(self, value: Any, connection: Any) -> Any:
        value = super().get_db_prep_save(value, connection)
        return self.seal(value) if isinstance(value, str) else value

    def _encrypt(self, plain: str, key: str) -> str:
        encrypted = _cipher(key, self.purpose).encrypt(plain.encode(), None)
        return f"{{sealed:{urlsafe_b64encode(encrypted).decode()}}}"

    def _decrypt(self, sealed: re.Match[str]) -> str:
        for key in settings.BILLING_ENCRYPTION_KEYS:
            with suppress(InvalidTag, ValueError):
                return _cipher(key, self.purpose).decrypt(urlsafe_b64decode(sealed[1]), None).decode()
        return sealed[0]


class SealedField(_Sealed):
    """It can be looked up with `exact` and `in` only. An empty value stays empty."""

    purpose = b"dozhim sealed value"

    def seal(self, plain: str) -> str:
        return self._under(settings.BILLING_ENCRYPTION_KEYS[0], plain)

    def stored_forms(self, plain: str) -> list[str]:
        """While the key is being changed, a row may be under any of the keys."""
        return [self._under(key, plain) for key in settings.BILLING_ENCRYPTION_KEYS]

    def get_lookup(self, lookup_name: str) -> Any:
        # With the last two, triggers compare a row's old and new text.
        if lookup_name in ("isnull", "df", "ndf"):
            return super().get_lookup(lookup_name)
        # Any other would compare the encrypted text, and silently find nothing.
        return {"exact": _Exact, "in": _In}.get(lookup_name)

    def _under(self, key: str, plain: str) -> str:
        # A value that no key could read is written back as it is.
        return self._encrypt(plain, key) if plain and not SEALED.fullmatch(plain) else plain


class SealedLinksField(_Sealed):
    """Text in which only the web addresses are encrypted, since one may sign its holder in."""

    purpose = b"dozhim sealed link"

    def seal(self, plain: str) -> str:
        return _LINK.sub(lambda link: self._encrypt(link[0], settings.BILLING_ENCRYPTION_KEYS[0]), plain)


@cache
def sealed_fields(model: type[models.Model]) -> dict[str, _Sealed]:
    return {field.attname: field for field in model._meta.concrete_fields if isinstance(field, _Sealed)}


class _In(lookups.In[Any]):
    def get_prep_lookup(self) -> Any:
        if hasattr(self.rhs, "resolve_expression"):
            raise TypeError("A sealed column cannot be compared with another in SQL: their keys may differ.")
        field = self.lhs.output_field
        return [form for plain in self.rhs if plain is not None for form in field.stored_forms(str(plain))]


class _Exact(lookups.Exact[Any]):
    def as_sql(self, compiler: Any, connection: Any) -> Any:
        # The plain comparison with "" is the condition of partial indexes.
        if self.rhs == "":
            return super().as_sql(compiler, connection)
        wanted = self.rhs if hasattr(self.rhs, "resolve_expression") else [self.rhs]
        return compiler.compile(_In(self.lhs, wanted))


@cache
def _cipher(key: str, purpose: bytes) -> AESSIV:
    return AESSIV(HKDF(SHA256(), length=64, salt=None, info=purpose).derive(urlsafe_b64decode(key)))
