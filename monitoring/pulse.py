"""Which of the background processes are alive, told from the heartbeats alone. It costs two small queries.

A tick passes from beat through Redis to a worker, so a missing tick cannot say which of them has stopped. Beat and
each worker therefore also report to the database themselves: see `celery_pulse`.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from django.conf import settings
from django.utils import timezone

from billing.engine.tick import BEAT
from core import aftermath
from core.models import Controls, Heartbeat
from core.nudges import Queue

# Its `completed_at` is empty if Redis did not take the last tick.
SCHEDULER = "scheduler"
WATCHDOG = "watchdog"
TICK_PATIENCE = timedelta(minutes=5)
# On top of two ticks, so that a restart raises no alarm.
SPARE = timedelta(seconds=30)


def listener(queue: str) -> str:
    return f"worker:{queue}"


@dataclass(frozen=True)
class Pulse:
    controls: Controls
    heard: dict[str, Heartbeat]
    now: datetime  # real time

    @classmethod
    def read(cls) -> Self:
        return cls(Controls.load(), {one.name: one for one in Heartbeat.objects.all()}, timezone.now())

    def heard_at(self, name: str) -> datetime:
        """What has never run is counted from the installation."""
        last = self.heard.get(name)
        return (last and last.ran_at) or self.controls.installed_at

    def is_quiet(self, name: str) -> bool:
        """It has missed two ticks."""
        return self.now - self.heard_at(name) > timedelta(seconds=2 * settings.BILLING_TICK_SECONDS) + SPARE

    def is_alive(self, name: str) -> bool:
        return name in self.heard and not self.is_quiet(name)

    @property
    def is_tick_silent(self) -> bool:
        return self.now - self.heard_at(BEAT) > TICK_PATIENCE

    @property
    def has_tick_stopped(self) -> bool:
        """Where beat is in use, that is known sooner than where cron calls `run_billing`."""
        # Ticks that went on long after beat was last heard are cron's.
        is_beats = SCHEDULER in self.heard and self.heard_at(BEAT) - self.heard_at(SCHEDULER) < TICK_PATIENCE
        return self.is_tick_silent or (is_beats and self.is_quiet(BEAT))

    @property
    def is_beat_dead(self) -> bool:
        return self.has_tick_stopped and not self.is_alive(SCHEDULER)

    @property
    def has_worker(self) -> bool:
        return any(self.is_alive(listener(queue)) for queue in Queue)

    @property
    def is_redis_down(self) -> bool:
        """One failed call from a web process is no proof while ticks get through."""
        if self.is_alive(SCHEDULER):
            return self.heard[SCHEDULER].completed_at is None
        return self.is_alive(aftermath.REDIS) and self.has_tick_stopped

    @property
    def unserved(self) -> list[Queue]:
        """Beat is sending, and no worker takes from these."""
        if not self.is_alive(SCHEDULER) or self.is_redis_down:
            return []
        if not self.has_worker:
            return list(Queue) if self.has_tick_stopped else []
        return [queue for queue in Queue if self.is_quiet(listener(queue)) and self.is_quiet(queue)]
