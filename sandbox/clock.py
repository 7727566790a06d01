"""The one clock that all processes read in sandbox mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime

from django.db import connection
from django.utils import timezone

# While this thread alone may set the clock, it need not ask the database what it has set.
_is_held = ContextVar("clock_is_held", default=False)
_set_here: ContextVar[datetime | None] = ContextVar("clock_set_here", default=None)


def read() -> datetime:
    if moment := _set_here.get():
        return moment
    with connection.cursor() as cursor:
        cursor.execute("SELECT max(at) FROM sandbox_clock")
        return cursor.fetchone()[0] or timezone.now()


def set_to(moment: datetime | None) -> None:
    """None lets it follow real time."""
    with connection.cursor() as cursor:
        cursor.execute(
            "INSERT INTO sandbox_clock (id, at) VALUES (1, %s) ON CONFLICT (id) DO UPDATE SET at = excluded.at",
            [moment],
        )
    if _is_held.get():
        _set_here.set(moment)


@contextmanager
def held() -> Iterator[None]:
    """For the one caller that is moving the clock."""
    was_held, was_set = _is_held.set(True), _set_here.set(None)
    try:
        yield
    finally:
        _is_held.reset(was_held)
        _set_here.reset(was_set)
