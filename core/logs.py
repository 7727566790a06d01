"""Log records that name the customer and the invoice, and hold no secret, token or payment link."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.db import transaction
from pythonjsonlogger import json

HIDDEN = "[hidden]"
# Hiding a shorter value would shred ordinary words.
SHORTEST_SECRET = 8
# Any other is dropped: Django, for one, attaches the request, whose address may be a payment link.
FIELDS = ("time", "level", "logger", "message", "customer", "invoice", "entries", "error")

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


class JsonFormatter(json.JsonFormatter):
    def __init__(self) -> None:
        names = {"asctime": "time", "levelname": "level", "name": "logger", "exc_info": "error"}
        super().__init__(
            ["asctime", "levelname", "name", "message"], rename_fields=names, json_ensure_ascii=False
        )

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:  # noqa: N802
        return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        log_data |= getattr(record.exc_info and record.exc_info[1], "concerning", {})
        super().add_fields(log_data, record, message_dict)
        log_data["message"] = record.getMessage()  # the library leaves it empty when a dict is logged

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        texts = {name: redact(log_data[name]) for name in ("message", "error") if name in log_data}
        return {name: log_data[name] for name in FIELDS if name in log_data} | texts


class TextFormatter(JsonFormatter):
    def serialize_log_record(self, log_data: dict[str, Any]) -> str:
        head = [log_data.pop(name) for name in ("time", "level", "logger", "message")]
        error = log_data.pop("error", "")
        line = " ".join([*head, *(f"{name}={value}" for name, value in log_data.items())])
        return f"{line}\n{error}".rstrip()


def ids_of(row: object) -> dict[str, str]:
    """The `extra` of a record about one of a customer's rows."""
    # Through `vars`, since reading a deferred column would query a database that may be the trouble.
    return {name: str(pk) for name in ("customer", "invoice") if (pk := vars(row).get(f"{name}_id"))}


@contextmanager
def concerning(**ids: object) -> Iterator[None]:
    """An error that leaves the block takes these ids along to wherever it is logged. An inner block's ids win."""
    try:
        yield
    except Exception as error:
        vars(error)["concerning"] = {name: str(pk) for name, pk in ids.items()} | vars(error).get(
            "concerning", {}
        )
        raise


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


def _secrets() -> Iterator[str]:
    yield from (settings.SECRET_KEY, *settings.BILLING_ENCRYPTION_KEYS, settings.BILLING_BANK_TOKEN)
    yield from settings.BILLING_ALERT_URLS
    yield settings.EMAIL_HOST_PASSWORD or ""
    yield str(settings.DATABASES["default"].get("PASSWORD") or "")
    yield unquote(urlsplit(settings.CELERY_BROKER_URL).password or "")
    for options in settings.BILLING_GATEWAYS.values():
        yield from (str(value) for name, value in options.items() if _SECRET_OPTION.search(name))
