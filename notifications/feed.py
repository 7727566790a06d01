"""The order in which the product reads events."""

from django.db import connection, transaction

_FEED_LOCK = 7_300_001


def place_events(limit: int = 5000) -> int:
    """Give committed events their positions, and return how many got one.

    A sequence taken at insert would let a slow transaction commit behind a reader's cursor. Positions
    given after commit, by one process at a time, only ever appear in order.
    """
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_FEED_LOCK])
        cursor.execute(
            """
            UPDATE notifications_event
            SET position = waiting.rank + (SELECT coalesce(max(position), 0) FROM notifications_event)
            FROM (
                SELECT id, row_number() OVER (ORDER BY id) AS rank
                FROM notifications_event WHERE position IS NULL ORDER BY id LIMIT %s
            ) AS waiting
            WHERE notifications_event.id = waiting.id
            """,
            [limit],
        )
        return int(cursor.rowcount)
