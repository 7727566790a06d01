"""Log records that name the customer and the invoice, and hold no secret, token or payment link."""

import json
import logging
import re
import traceback
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db import models, transaction

HIDDEN = "[hidden]"
# Hiding a shorter value would shred ordinary words.
SHORTEST_SECRET = 8
FIELDS = ("customer", "invoice", "entries")

_SECRET_OPTION = re.compile("secret|password|token|key", re.IGNORECASE)
_PATTERNS = [
    # Of an address only the host stays: the rest may be a password, a payment page or a signed link.
    (re.compile(r"(://)(?:[^\s/]*@)?([^\s/?#'\"]*)[/?#][^\s'\"]*"), rf"\1\2/{HIDDEN}"),
    (re.compile(r"://[^\s/]*@"), "://"),
    (re.compile(r"(/(?:pay|checkout|enter)/)[^\s'\"]+"), rf"\1{HIDDEN}"),
    (re.compile(r"\b(?:Bearer |Basic |dz_|whsec_|sk_live_|sk_test_|gAAAA)[\w.+/=-]{8,}"), HIDDEN),
    # PostgreSQL quotes the row that it refuses, and a row may hold a letter or an invoice's token.
    (re.compile(r"(Failing row contains|JSON data, line \d+:|Key \(token\)=).*"), rf"\1 {HIDDEN}"),
]

_timeline = logging.getLogger("dozhim.timeline")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_describe(record), ensure_ascii=False, default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _describe(record)
        head = [fields.pop(name) for name in ("time", "level", "logger", "message")]
        error = fields.pop("error", "")
        line = " ".join([*head, *(f"{name}={value}" for name, value in fields.items())])
        return f"{line}\n{error}".rstrip()


def redact(text: str) -> str:
    for secret in sorted(_secrets(), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    for pattern, replacement in _PATTERNS:
        text = pattern.sub(replacement, text)
    return text


def note_timeline(entries: Sequence[Any]) -> None:
    """At level INFO, log one record for all the timeline entries of a transaction, once it has committed."""
    if entries and _timeline.isEnabledFor(logging.INFO):
        rows = [
            {"kind": entry.kind, "customer": str(entry.customer_id)}
            | ({"invoice_number": str(entry.data["number"])} if "number" in entry.data else {})
            for entry in entries
        ]
        transaction.on_commit(lambda: _timeline.info("Timeline written", extra={"entries": rows}))


def _describe(record: logging.LogRecord) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "message": redact(record.getMessage()),
    }
    if record.exc_info and (error := record.exc_info[1]):
        fields |= _concerned(error)
        fields["error"] = redact("".join(traceback.format_exception(error)))
    return fields | {name: vars(record)[name] for name in FIELDS if name in vars(record)}


def _concerned(error: BaseException) -> dict[str, str]:
    """Whose rows the failing code was holding, innermost call last.

    Reading them off the traceback costs nothing until something fails, unlike a context set for every row.
    """
    ids: dict[str, str] = {}
    for frame, _line in traceback.walk_tb(error.__traceback__):
        for row in _rows_among(list(frame.f_locals.values())):
            # Through `vars`, since reading a deferred column would query a database that may be the trouble.
            columns = {**vars(row), f"{row._meta.model_name}_id": vars(row).get("id")}
            if customer := columns.get("customer_id"):
                if ids.get("customer") != str(customer):
                    ids = {"customer": str(customer)}
                if invoice := columns.get("invoice_id"):
                    ids["invoice"] = str(invoice)
    return ids


def _rows_among(values: list[Any]) -> Iterator[models.Model]:
    """Rows, and rows that are attributes, such as an account's customer or a call's attempt."""
    for value in values:
        for candidate in (value, *getattr(value, "__dict__", {}).values()):
            # `isinstance` would make a lazy object, such as a request's user, load itself.
            if issubclass(type(candidate), models.Model):
                yield candidate


def _secrets() -> Iterator[str]:
    yield from (settings.SECRET_KEY, *settings.BILLING_ENCRYPTION_KEYS, settings.BILLING_BANK_TOKEN)
    yield settings.EMAIL_HOST_PASSWORD or ""
    yield str(settings.DATABASES["default"].get("PASSWORD") or "")
    yield unquote(urlsplit(settings.CELERY_BROKER_URL).password or "")
    for options in settings.BILLING_GATEWAYS.values():
        yield from (str(value) for name, value in options.items() if _SECRET_OPTION.search(name))
