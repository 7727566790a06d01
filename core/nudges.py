"""Redis carries only "go and look": what is due, and when, is in PostgreSQL."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum

from celery import current_app
from django.conf import settings

from core import aftermath

QUIET_SECONDS = 1.0

_silenced = ContextVar("nudges_silenced", default=False)


class Queue(StrEnum):
    CUSTOMERS = "customers"
    GATEWAYS = "gateways"
    MESSAGES = "messages"


_unsent: set[Queue] = set()
_unsent_lock = threading.Lock()
# Until when a queue gets no other nudge, and whether it is promised one then.
_lately: dict[Queue, tuple[float, bool]] = {}


def nudge(queue: Queue) -> None:
    """Ask a worker to look at a queue once the current transaction commits. It neither fails nor waits."""
    if settings.BILLING_NUDGE_WORKERS and not _silenced.get():
        aftermath.after_commit(lambda: _post(queue))


def nudge_now_and_then(queue: Queue) -> None:
    """For work that arrives piece by piece, already committed. In a stream of it, a worker looks about twice a second
    and finds many pieces, where a look for each would cost more than the pieces do."""
    if not settings.BILLING_NUDGE_WORKERS or _silenced.get():
        return
    with _unsent_lock:
        now = time.monotonic()
        quiet_until, is_promised = _lately.get(queue, (now, False))
        _lately[queue] = (quiet_until, True) if now < quiet_until else (now + QUIET_SECONDS, False)
    if now >= quiet_until:
        _post(queue)
    elif not is_promised:
        timer = threading.Timer(quiet_until - now, _post, [queue])
        timer.daemon = True
        timer.start()


@contextmanager
def silenced() -> Iterator[None]:
    """For a process that does the work itself."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def _post(queue: Queue) -> None:
    # While Redis is slow, any number of nudges wait as one for each queue.
    with _unsent_lock:
        if not _unsent:
            aftermath.in_background(aftermath.REDIS, _send)
        _unsent.add(queue)


def _send() -> None:
    with _unsent_lock:
        queues = sorted(_unsent)
        _unsent.clear()
    # A lost nudge loses no work: the next tick finds it.
    for queue in queues:
        current_app.send_task("dunning.work", args=[queue.value], queue=queue.value, expires=60)
