"""Checks that the database and the mail server are ones this process may use."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper

_DELIVERING_NOTHING = {
    f"django.core.mail.backends.{name}.EmailBackend" for name in ("console", "dummy", "filebased", "locmem")
}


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


def check_mail_server(**kwargs: Any) -> list[checks.CheckMessage]:
    if settings.SANDBOX or settings.EMAIL_BACKEND not in _DELIVERING_NOTHING:
        return []
    return [
        checks.Error(
            "EMAIL_URL names no mail server, so customers would be suspended after warnings that reached nobody.",
            hint="Set it to an SMTP address, such as smtp+tls://user:password@mail.example.com:587.",
            id="core.E002",
        )
    ]
