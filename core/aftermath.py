"""What follows a commit. The change is saved, so an error here is not for the caller, who would take the change
for lost and make it again. It goes on a heartbeat, which the admin and the watchdog read."""

import logging
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.apps import apps
from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.utils import timezone

from core import logs

logger = logging.getLogger(__name__)

# The heartbeats that failures are left on.
FOLLOW_UP = "after_commit"
REDIS = "redis"
# Long enough for the watchdog to see it and write to staff.
FOLLOW_UP_SHOWN_FOR = timedelta(minutes=15)

# One thread, so that a server that hangs ties up no more. A command waits for it before it exits.
_background = ThreadPoolExecutor(max_workers=1, thread_name_prefix="aftermath")


@contextmanager
def contained(job: str = FOLLOW_UP) -> Iterator[None]:
    """For work that the workers do anyway if it fails here. Use it outside any transaction."""
    try:
        yield
    except Exception as error:
        # One line: a traceback under a command's report would look as if the command had failed.
        logger.warning("Nothing is lost, but the job %s failed: %r. See System status.", job, error)
        try:
            apps.get_model("core", "Heartbeat").record(job, error=logs.redact(traceback.format_exc()))
        except Exception:
            # The database has gone too, which /health reports by itself.
            logger.exception("The failure of the job %s could not be stored", job)


def after_commit(work: Callable[[], object]) -> None:
    """Django's `on_commit`, except that an error stops neither the caller nor the other hooks."""
    transaction.on_commit(contained()(work))


def in_background(job: str, work: Callable[[], object]) -> None:
    """For what nobody should wait for. No timeout covers every way to hang: looking up a host has none."""

    def run() -> None:
        with contained(job):
            work()
        connection.close()

    _background.submit(run)


def wait() -> None:
    """Until all that was put in the background is done."""
    _background.submit(lambda: None).result()


def forget_old_failures(now: datetime) -> int:
    """A chore, on real time. The process that failed may have exited, so it cannot be left to clear its own."""
    # Each tick goes through Redis, so two with no new failure show that it is back.
    two_ticks = timedelta(seconds=2 * settings.BILLING_TICK_SECONDS)
    over = Q(name=REDIS, ran_at__lt=timezone.now() - two_ticks)
    over |= Q(name=FOLLOW_UP, ran_at__lt=timezone.now() - FOLLOW_UP_SHOWN_FOR)
    return int(apps.get_model("core", "Heartbeat").objects.filter(over).delete()[0])
