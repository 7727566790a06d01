import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def take_slots(name: str, total: int, wanted: int) -> Iterator[int]:
    """Take up to `wanted` of the `total` slots that all processes share, possibly none.

    A slot is a PostgreSQL session lock, so a dead worker's slots free themselves.
    """
    key = zlib.crc32(name.encode()) >> 1
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT slot FROM generate_series(1, %s) AS slot WHERE pg_try_advisory_lock(%s, slot) LIMIT %s",
            [total, key, wanted],
        )
        taken = [slot for (slot,) in cursor.fetchall()]
    try:
        yield len(taken)
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock(%s, slot) FROM unnest(%s::int[]) AS slot", [key, taken])
