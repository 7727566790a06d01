"""Redis carries only "go and look": what is due, and when, is in PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import StrEnum

from celery import current_app
from django.conf import settings
from django.db import transaction
from kombu.exceptions import OperationalError

_silenced = ContextVar("nudges_silenced", default=False)


class Queue(StrEnum):
    CUSTOMERS = "customers"
    GATEWAYS = "gateways"
    MESSAGES = "messages"


def nudge(queue: Queue) -> None:
    """Ask a worker to look at a queue once the current transaction commits."""
    if settings.BILLING_NUDGE_WORKERS and not _silenced.get():
        transaction.on_commit(lambda: _send(queue))


@contextmanager
def silenced() -> Iterator[None]:
    """For a process that does the work itself."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def _send(queue: Queue) -> None:
    # A lost nudge loses no work, and the watchdog reports a dead Redis as a silent beat.
    with suppress(OperationalError):
        current_app.send_task("dunning.work", args=[queue.value], queue=queue.value, expires=60)
