"""A PostgreSQL that hangs would soon hold every thread of a web process, and then not even /health could be answered.

Some requests are rightly slow, so none has a time limit. While one is slow, the server is asked whether it is there.
If it stays silent, all requests lose their connections, and new ones fail at once as if it were down.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.db import DEFAULT_DB_ALIAS, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpRequest, HttpResponse

from core.database_trouble import deadline, hang_up

SLOW_SECONDS, SILENT_SECONDS = 2.0, 5.0

is_hung = threading.Event()
# The connection of each request that is being answered, and when that began.
_requests: dict[BaseDatabaseWrapper, float] = {}
_watching = threading.Lock()


def free_threads(answer: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def guard(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/health"):
            return answer(request)
        if is_hung.is_set():
            raise OperationalError("PostgreSQL does not answer.")
        # Started here, since a thread that is started before gunicorn forks would be lost.
        if _watching.acquire(blocking=False):
            threading.Thread(target=_watch, name="hung-database", daemon=True).start()
        own = connections[DEFAULT_DB_ALIAS]
        _requests[own] = time.monotonic()
        try:
            return answer(request)
        finally:
            _requests.pop(own, None)

    return guard


def look() -> None:
    slow_if_before = time.monotonic() - SLOW_SECONDS
    if not is_hung.is_set() and not any(began <= slow_if_before for began in _requests.copy().values()):
        return
    if _is_silent():
        is_hung.set()
        for waiting in _requests.copy():
            hang_up(waiting.connection)
    else:
        is_hung.clear()


def _watch() -> None:
    while True:
        time.sleep(1)
        look()


def _is_silent() -> bool:
    """A refusal is an answer: a server with no room for one more connection still serves the others."""
    began = time.monotonic()
    try:
        with deadline(SILENT_SECONDS), connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Exception:
        return time.monotonic() - began >= SILENT_SECONDS
    finally:
        with suppress(Exception):
            connection.close()
    return False
