"""Defaults of Python and of our libraries that cost much when rows come by the thousand."""

import atexit
import gc
from datetime import UTC, datetime
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg.abc import Buffer
from psycopg.adapt import Loader

# A machine that loses power or its network closes nothing. By default its locks on customers and its slots at
# gateways would then stay taken for two hours; with this, for a minute.
_NOTICE_A_LOST_CLIENT = (
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3; "
    "SET tcp_user_timeout = 60000"
)


class _MomentLoader(Loader):
    """Django's own parses each timestamp with a regular expression."""

    # Django puts its loader back unless this is the connection's zone.
    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii"))


def tune_process() -> None:
    # More objects than a batch holds. Looking for garbage after every 700 takes a fifth of the CPU.
    gc.set_threshold(200_000, 2, 5)
    # Searching for garbage on the way out takes as long as a short command's own work.
    atexit.register(gc.freeze)


def tune_connection(connection: BaseDatabaseWrapper, **kwargs: Any) -> None:
    connection.connection.adapters.register_loader("timestamptz", _MomentLoader)
    skip_no_triggers(connection)
    with connection.cursor() as cursor:
        # On a large database PostgreSQL would compile our long queries, which takes more time than it saves.
        cursor.execute(f"SET jit = off; {_NOTICE_A_LOST_CLIENT}")


def skip_no_triggers(connection: BaseDatabaseWrapper) -> None:
    """Also due after `pgtrigger.ignore`, which leaves the list undefined."""
    with connection.cursor() as cursor:
        # Every trigger reads this list of triggers to skip. While it is undefined, each read raises and catches
        # an error, which walks all the checks deferred so far: a commit takes the square of its rows.
        cursor.execute("SET pgtrigger.ignore = '{}'")
