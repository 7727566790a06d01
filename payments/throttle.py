"""Keeping all workers together within a gateway's limits.

Each concurrent call needs a slot (see `core.slots`). Each slot is paced at its share of the rate limit, which
therefore needs no shared counter.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from math import ceil
from queue import Empty, SimpleQueue
from typing import TypeVar

from django.db import connections

from payments.gateways.base import Limits

T = TypeVar("T")


def calls_in_a_second(limits: Limits, slots: int) -> int:
    """How many calls can start within about a second."""
    return slots * ceil(1 / max(limits.typical_call_seconds, pace(limits), 0.001))


def run(limits: Limits, slots: int, calls: Sequence[Callable[[], T]]) -> list[T]:
    waiting = SimpleQueue[int]()
    for index in range(len(calls)):
        waiting.put(index)
    results: dict[int, T] = {}

    def work() -> None:
        try:
            while True:
                index = waiting.get_nowait()
                with paced(limits):
                    results[index] = calls[index]()
        except Empty:
            pass
        finally:
            # The sandbox gateway keeps its books in the database, through this thread's own connection.
            connections.close_all()

    with ThreadPoolExecutor(slots) as pool:
        for thread in [pool.submit(work) for _ in range(min(slots, len(calls)))]:
            thread.result()
    return [results[index] for index in range(len(calls))]


@contextmanager
def paced(limits: Limits) -> Iterator[None]:
    """Make one call last at least its slot's share of the rate limit."""
    started = time.monotonic()
    yield
    time.sleep(max(0, started + pace(limits) - time.monotonic()))


def pace(limits: Limits) -> float:
    return limits.concurrent_calls / limits.calls_per_second if limits.calls_per_second else 0
