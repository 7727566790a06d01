"""The order in which the product reads events."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction

from core import clock, silence
from core.copy_guard import is_copy
from core.models import Controls
from notifications.models import Event

_FEED_LOCK = 7_300_001
_AT_A_TIME = 5000


@contextmanager
def locked() -> Iterator[None]:
    """A transaction during which no other process places events."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_FEED_LOCK])
        yield


def place_events(limit: int = _AT_A_TIME) -> int:
    """Give committed events their positions and queue their webhooks. Returns how many were placed.

    A sequence taken at insert would let a slow transaction commit behind a reader's cursor. Positions
    given after commit, by one process at a time, only ever appear in order.
    """
    with locked(), connection.cursor() as cursor:
        cursor.execute(
            """
            WITH placed AS (
                UPDATE notifications_event
                SET position = waiting.rank + greatest(
                    (SELECT coalesce(max(position), 0) FROM notifications_event),
                    (SELECT feed_floor FROM core_controls),
                    %s
                )
                FROM (
                    SELECT id, row_number() OVER (ORDER BY id) AS rank
                    FROM notifications_event WHERE position IS NULL ORDER BY id LIMIT %s
                ) AS waiting
                WHERE notifications_event.id = waiting.id
                RETURNING waiting.id, type, at, position
            ), queued AS (
                INSERT INTO notifications_webhook (endpoint_id, event_id, due_at)
                SELECT endpoint.id, placed.id, placed.at
                FROM placed JOIN notifications_endpoint AS endpoint
                    ON endpoint.event_types = '{}' OR placed.type = ANY (endpoint.event_types)
                ORDER BY placed.position
            )
            SELECT count(*) FROM placed
            """,
            # A database that has gone back serves the feed before anyone has claimed it, or any worker has run.
            [_unread_position() if is_copy() or silence.is_unnoted() else 0, limit],
        )
        return int(cursor.fetchone()[0])


def place_all_events() -> None:
    while place_events() == _AT_A_TIME:
        pass


def skip_lost_positions() -> None:
    """After a restore, or a silence that may hide one, go on above any position that the product may have read."""
    Controls.objects.update(feed_floor=_unread_position())


def _unread_position() -> int:
    """Real time in microseconds is not rolled back by a restore, outruns the feed, and fits a JavaScript number."""
    return time.time_ns() // 1000


def describe(event: Event) -> dict[str, Any]:
    """An event as the product sees it, in the feed and in a webhook."""
    return {
        "id": str(event.id),
        "position": event.position,
        "type": event.type,
        "timestamp": clock.local(event.at).isoformat(timespec="seconds"),
        "data": event.data,
    }
