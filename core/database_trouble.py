"""Two ways in which PostgreSQL fails with no error for a reader: it hangs, or it has no room left."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from django.db import DEFAULT_DB_ALIAS, DatabaseError, OperationalError, connection, connections, transaction

# A quarter of a megabyte with no memory to hold it, which PostgreSQL must write to a file beside the tables.
_SPILL = """
SET LOCAL work_mem = '64kB'; SET LOCAL temp_tablespaces = '';
SELECT count(*) FROM unnest(array_fill(repeat('x', 1000), ARRAY[250]))
"""


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Raises `OperationalError` if the block's statements outlast it. A server that hangs cannot be left to enforce
    a `statement_timeout`, and libpq has no time-out for a connection that is already open."""
    wrapper, done, passed = connections[DEFAULT_DB_ALIAS], threading.Event(), threading.Event()

    def watch() -> None:
        # Django may connect again meanwhile.
        while not done.wait(1 if passed.is_set() else seconds):
            passed.set()
            hang_up(wrapper.connection, cancel=True)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        if passed.is_set():
            wrapper.close()
    if passed.is_set():
        raise OperationalError(f"PostgreSQL did not answer in {seconds:g} seconds.")


def hang_up(link: psycopg.Connection[Any] | None, *, cancel: bool = False) -> None:
    """From any thread. Unless it is cancelled, a statement that waits for a lock goes on waiting at the server."""
    if link is None:
        return
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(link.fileno())) as same:
        if cancel:
            with suppress(psycopg.Error):
                link.cancel_safe(timeout=1)
        same.shutdown(socket.SHUT_RDWR)


def why_unwritable() -> str:
    """Empty if all is well. On a full disk, reading works, and so does changing a row such as a heartbeat."""
    with transaction.atomic(), connection.cursor() as cursor:
        # Hosted databases turn read-only as their disk fills.
        cursor.execute("SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool")
        why = "The database is read-only." if cursor.fetchone()[0] else ""
        try:
            cursor.execute(_SPILL)
        except DatabaseError as error:
            if isinstance(error.__cause__, psycopg.errors.DiskFull):
                why = str(error).partition("\n")[0]
            elif not isinstance(error.__cause__, psycopg.errors.ConfigurationLimitExceeded):
                raise
        transaction.set_rollback(True)
    return why
