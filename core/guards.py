"""Checks that the database and the mail server are ones this process may use."""

from collections.abc import Sequence
from email.utils import parseaddr
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.core.mail.backends import console, dummy, locmem, smtp
from django.core.mail.message import sanitize_address
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.utils.module_loading import import_string

# The backend that writes to files is a kind of the console's.
_DELIVERING_NOTHING = (console.EmailBackend, dummy.EmailBackend, locmem.EmailBackend)


def refuse_other_mode(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    """Runs on every new connection, so no process can move a live database's clock or bill test data."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass('core_controls')")
        if cursor.fetchone()[0] is None:
            return
        cursor.execute("SELECT mode FROM core_controls WHERE mode <> %s", [settings.BILLING_MODE])
        other = cursor.fetchone()
    if other:
        connection.close()
        raise ImproperlyConfigured(
            f"This database was set up in {other[0]} mode and cannot run in {settings.BILLING_MODE} mode."
        )


def check_case_folding(databases: Sequence[str] | None = None, **kwargs: Any) -> list[checks.CheckMessage]:
    for alias in databases or ():
        with connections[alias].cursor() as cursor:
            cursor.execute("SELECT 'Ёж' ILIKE 'ёж'")
            if not cursor.fetchone()[0]:
                return [
                    checks.Error(
                        "The database's locale does not fold Cyrillic case, so searches would miss names.",
                        hint="Create it with a UTF-8 locale, such as LOCALE_PROVIDER icu ICU_LOCALE 'ru-RU'.",
                        id="core.E001",
                    )
                ]
    return []


def refuse_useless_mail() -> None:
    """Runs as Django starts. A system check would not do: gunicorn runs none, and commands can skip them."""
    if settings.SANDBOX:
        return
    backend = import_string(settings.EMAIL_BACKEND)
    if issubclass(backend, _DELIVERING_NOTHING) or (
        issubclass(backend, smtp.EmailBackend) and not settings.EMAIL_HOST
    ):
        raise ImproperlyConfigured(
            "EMAIL_URL names no mail server, so customers would be suspended after warnings that reached nobody. "
            "Set it to an SMTP address, such as smtp+tls://user:password@mail.example.com:587."
        )
    if not _is_sender(settings.DEFAULT_FROM_EMAIL):
        raise ImproperlyConfigured(
            'BILLING_FROM_EMAIL must be one address, such as billing@example.com or "Name" <billing@example.com>. '
            "The domain may be international, but the part before the @ must be ASCII."
        )


def _is_sender(sender: str) -> bool:
    try:
        sanitize_address(sender, settings.DEFAULT_CHARSET)
    except ValueError:
        return False
    name, _, domain = parseaddr(sender)[1].rpartition("@")
    return bool(name and domain) and name.isascii()
