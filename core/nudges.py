"""Redis carries only "go and look": what is due, and when, is in PostgreSQL."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from math import inf

from celery import current_app
from django.conf import settings

from core import aftermath

QUIET_SECONDS = 1.0

_silenced = ContextVar("nudges_silenced", default=False)
_gathering: ContextVar["set[Queue] | None"] = ContextVar("nudges_gathered", default=None)


class Queue(StrEnum):
    CUSTOMERS = "customers"
    GATEWAYS = "gateways"
    MESSAGES = "messages"


_unsent: set[Queue] = set()
_unsent_lock = threading.Lock()
# When a queue was last nudged in turn, or will be.
_turns: dict[Queue, float] = {}


def nudge(queue: Queue) -> None:
    """Ask a worker to look at a queue once the current transaction commits. It neither fails nor waits."""
    if (gathering := _gathering.get()) is not None:
        gathering.add(queue)
    else:
        nudge_at_once(queue)


def nudge_at_once(queue: Queue) -> None:
    """Even where nudges are `gathered`."""
    if _is_wanted():
        aftermath.after_commit(lambda: _post(queue))


def nudge_now_and_then(queue: Queue) -> None:
    """For work that arrives piece by piece. In a stream of it a worker looks once a second and finds many pieces, where
    a look for each would cost more than the pieces do."""
    if _is_wanted():
        aftermath.after_commit(lambda: _post_in_turn(queue))


@contextmanager
def gathered() -> Iterator[None]:
    """The block's nudges go at its end, one to a queue."""
    token = _gathering.set(queues := set[Queue]())
    try:
        yield
    finally:
        _gathering.reset(token)
        for queue in queues:
            nudge(queue)


@contextmanager
def silenced() -> Iterator[None]:
    """For a process that does the work itself."""
    token = _silenced.set(True)
    try:
        yield
    finally:
        _silenced.reset(token)


def _is_wanted() -> bool:
    return settings.BILLING_NUDGE_WORKERS and not _silenced.get()


def _post_in_turn(queue: Queue) -> None:
    with _unsent_lock:
        now, latest = time.monotonic(), _turns.get(queue, -inf)
        if latest > now:
            return
        turn = _turns[queue] = max(now, latest + QUIET_SECONDS)
    if turn == now:
        _post(queue)
    else:
        timer = threading.Timer(turn - now, _post, [queue])
        timer.daemon = True
        timer.start()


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
