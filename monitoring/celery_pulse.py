"""Beat and the workers each tell the database that they are alive. `pulse` reads what they say."""

import logging
from collections.abc import Iterable
from typing import Any

from celery import bootsteps, current_app
from celery.beat import PersistentScheduler
from django.conf import settings
from django.db import connection
from django.utils import timezone

from core import aftermath
from core.models import Heartbeat
from monitoring import pulse

logger = logging.getLogger(__name__)

# Each report opens a connection.
SHORTEST_INTERVAL_SECONDS = 10


class Scheduler(PersistentScheduler):  # type: ignore[misc]  # Celery ships no types
    # Celery's own would wait for Redis for ever, and beat would look dead. Without it, a send fails at once.
    producer = None
    _has_started = False

    def tick(self, *args: Any, **options: Any) -> Any:
        if not self._has_started:
            # Otherwise a system that has just been started would look stopped for its first minute.
            self._has_started = True
            self.apply_entry(self.schedule["tick"])
        return super().tick(*args, **options)

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        sent_at = None
        with aftermath.contained(aftermath.REDIS):
            self.apply_async(entry, advance=False)
            sent_at = timezone.now()
        _report([pulse.SCHEDULER], completed_at=sent_at)


class Listening(bootsteps.StartStopStep):  # type: ignore[misc]
    """It runs in a worker's main process for as long as that is connected to Redis, however busy its pool is."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        def report() -> None:
            _report(pulse.listener(queue.name) for queue in consumer.task_consumer.queues)

        report()
        seconds = max(settings.BILLING_TICK_SECONDS, SHORTEST_INTERVAL_SECONDS)
        self._timer = consumer.timer.call_repeatedly(seconds, report)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    shutdown = stop


def _report(names: Iterable[str], **fields: Any) -> None:
    try:
        for name in names:
            Heartbeat.record(name, **fields)
    except Exception as error:
        # /health reports a database that is away by itself.
        logger.warning("This process could not leave its heartbeat: %r", error)
    finally:
        # A worker forks, and its children must not inherit a connection.
        connection.close()


current_app.steps["consumer"].add(Listening)
