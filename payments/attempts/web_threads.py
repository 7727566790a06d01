"""A gateway that hangs keeps each caller for a minute. Only some of a web process's threads may wait for one, so that
the product's calls and /health are answered meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from time import monotonic

from django.conf import settings

# A gateway that works has answered somebody by then.
HUNG_SECONDS = 5.0


class _Places:
    def __init__(self, count: int) -> None:
        self.free = threading.Semaphore(count)
        self.last_taken = monotonic()


_places = cache(_Places)


@contextmanager
def place() -> Iterator[bool]:
    """Whether this thread may call a gateway. It waits its turn, unless all those before it seem to hang."""
    places = _places(settings.BILLING_GATEWAY_THREADS)
    if not places.free.acquire(timeout=max(0.0, places.last_taken + HUNG_SECONDS - monotonic())):
        yield False
        return
    places.last_taken = monotonic()
    try:
        yield True
    finally:
        places.free.release()
