"""Keeping all workers together within a gateway's limits.

Each concurrent call needs a slot (see `core.slots`). Each slot is paced at its share of the rate limit, which
therefore needs no shared counter.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from math import ceil
from queue import SimpleQueue
from typing import TypeVar

from django.db import connections

from payments.gateways.base import Limits

T = TypeVar("T")


def calls_in_a_second(limits: Limits, slots: int) -> int:
    """How many calls can start within about a second."""
    return slots * ceil(1 / max(limits.typical_call_seconds, pace(limits), 0.001))


def run(limits: Limits, slots: int, calls: Iterable[Callable[[], T]]) -> list[T]:
    """A call starts as soon as `calls` has given it and a slot is free. The results keep their order."""
    waiting = SimpleQueue[tuple[int, Callable[[], T]] | None]()
    results: dict[int, T] = {}

    def work() -> None:
        try:
            for index, call in iter(waiting.get, None):
                with paced(limits):
                    results[index] = call()
        finally:
            # The sandbox gateway keeps its books in the database, through this thread's own connection.
            connections.close_all()

    threads: list[Future[None]] = []
    with ThreadPoolExecutor(slots) as pool:
        try:
            for numbered in enumerate(calls):
                waiting.put(numbered)
                if len(threads) < slots:
                    threads.append(pool.submit(work))
        finally:
            for _ in range(slots):
                waiting.put(None)
    for thread in threads:
        thread.result()
    return [results[index] for index in range(len(results))]


@contextmanager
def paced(limits: Limits) -> Iterator[None]:
    """Make one call last at least its slot's share of the rate limit."""
    started = time.monotonic()
    yield
    time.sleep(max(0, started + pace(limits) - time.monotonic()))


def pace(limits: Limits) -> float:
    return limits.concurrent_calls / limits.calls_per_second if limits.calls_per_second else 0
