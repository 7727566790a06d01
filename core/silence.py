"""From the inside, a disk snapshot that was rolled back looks just like an outage: PostgreSQL has started again, or
nothing has run for a while. After either, billing waits until the gateways have been asked what they took."""

from datetime import timedelta

from django.db import connection

from core.models import Controls, Presence

# A snapshot of a running machine comes back with its processes, and only the time gives it away.
LONG = timedelta(minutes=5)

# The table's id is for the sandbox, where a restored dump does not count as a copy.
_SERVER_RUN = "concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), 'core_presence'::regclass::oid)"
_WAS_SILENT = (
    f"server_run <> {_SERVER_RUN} OR seen_at < clock_timestamp() - interval '{LONG.seconds} seconds'"
)


def holds_billing() -> bool:
    return _is_true(f"is_asking OR {_WAS_SILENT}")


def is_billing_stopped() -> bool:
    """By the pause switch or by a silence. For work that is done outside the queues, which ask for themselves."""
    return Controls.load().paused or holds_billing()


def is_unnoted() -> bool:
    return _is_true(_WAS_SILENT)


def note_presence() -> None:
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO core_presence (id, server_run, seen_at, is_asking) VALUES (1, {_SERVER_RUN}, now(), false) "
            "ON CONFLICT (id) DO UPDATE SET server_run = excluded.server_run, seen_at = excluded.seen_at"
        )


def set_asking(*, is_asking: bool) -> bool:
    """Returns whether that is a change."""
    return bool(Presence.objects.exclude(is_asking=is_asking).update(is_asking=is_asking))


def _is_true(condition: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT EXISTS (SELECT FROM core_presence WHERE {condition})")
        return bool(cursor.fetchone()[0])
