"""One round of the watchdog: look, tell staff, and ping. It needs neither Celery nor Redis, and it still
writes to staff when the database is down."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from pathlib import Path

import httpx2
from django.conf import settings
from django.db import connection
from django.utils import timezone, translation

from core import clock, logs
from core.copy_guard import is_copy
from core.models import Heartbeat
from monitoring import alerts, channels, diagnosis, reading, watchdog
from monitoring.alert_memory import Memory, Reader
from monitoring.channels import Channel
from monitoring.diagnosis import Diagnosis
from monitoring.pulse import WATCHDOG
from monitoring.watchdog.checks import Finding
from monitoring.watchdog.machinery import alerts_failing

logger = logging.getLogger(__name__)

COUNT_FROM = time(9)
PING_SECONDS = 10
# A query stuck behind a lock must become an alert, not a silence.
LONGEST_QUERY = "4min"
NOBODY_TO_TELL = (
    "Nobody would get an alert: set BILLING_ALERT_EMAILS or BILLING_ALERT_URLS, "
    "or give an administrator an address."
)


@dataclass
class Round:
    found: list[Finding] = field(default_factory=list)
    causes: list[Diagnosis] = field(default_factory=list)
    # What the watchdog itself could not do.
    errors: list[str] = field(default_factory=list)
    # By the key of each channel that was tried: why it failed, or nothing.
    deliveries: dict[str, str] = field(default_factory=dict)
    # On the billing clock; None if the database did not answer.
    now: datetime | None = None

    @property
    def undelivered(self) -> list[str]:
        return [failure for failure in self.deliveries.values() if failure]

    def send(self, channel: Channel, letter: channels.Letter) -> bool:
        """A channel that has failed is left until the next round, so it costs one time-out at most."""
        if not self.deliveries.get(channel.key):
            self.deliveries[channel.key] = channel.send(letter)
        return not self.deliveries[channel.key]

    @contextmanager
    def attempting(self, what: str) -> Iterator[None]:
        """One step's failure does not stop the next."""
        try:
            yield
        except Exception as error:
            logger.exception("The watchdog could not %s", what)
            self.errors.append(logs.redact(f"Could not {what}: {error!r}"))


def run(memory: Memory, path: Path) -> Round:
    """A letter that could not be sent is tried again in the next round."""
    this = Round()
    with translation.override(settings.LANGUAGE_CODE):
        _look(this, memory)
        if this.now:
            if is_copy():
                return this
            with this.attempting("store the metrics"):
                reading.take(this.found, this.now)
                diagnosis.remember(this.causes)
        ways = channels.configured(memory.recipients)
        _tell_all(this, memory, ways)
        if not ways and not settings.SANDBOX:
            logger.error(NOBODY_TO_TELL)
            this.errors.append(NOBODY_TO_TELL)
    with this.attempting(f"save {path}"):
        memory.write(path)
    # With a channel broken it stays silent too, so that the switch raises the alarm instead.
    if settings.BILLING_PING_URL and not (this.found or this.errors or this.undelivered):
        with this.attempting("ping BILLING_PING_URL"):
            httpx2.get(settings.BILLING_PING_URL, timeout=PING_SECONDS).raise_for_status()
    if this.now:
        with this.attempting("leave its heartbeat"):
            Heartbeat.record(WATCHDOG, error="; ".join(this.errors))
            _note_deliveries(this, ways)
    # The next round connects afresh, whatever became of the server meanwhile.
    connection.close()
    return this


def _look(this: Round, memory: Memory) -> None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config('statement_timeout', %s, false)", [LONGEST_QUERY])
        memory.recipients = channels.administrators()
        now = clock.now()
        # How the last round went is no news to this one, which finds out for itself.
        found = [one for one in watchdog.findings(now) if one.name != alerts_failing.name]
        # The books are read once a day, and then in every round for as long as they are wrong.
        if memory.books_right_on != now.date():
            found += (wrong := watchdog.audit_findings(now))
            memory.books_right_on = None if wrong else now.date()
        this.found, this.causes, this.now = found, diagnosis.diagnose(found), now
    except Exception as error:
        logger.exception("The watchdog cannot read the database")
        this.causes = [diagnosis.without_database(error)]
        this.found = this.causes[0].symptoms


def _tell_all(this: Round, memory: Memory, ways: list[Channel]) -> None:
    """Each channel has its own memory, so one that fails neither holds up nor repeats the others."""
    others = [way.key for way in ways if way.key != channels.MAIL]
    memory.channels = {key: memory.channels.get(key) or Reader() for key in others}
    readers = {way: memory.channels.get(way.key, memory) for way in ways}
    for way, reader in readers.items():
        with this.attempting("write to staff"):
            _tell(this, way, reader)
    if not this.now:
        return
    real_now, failures = timezone.now(), this.undelivered
    broken = {key for key, failure in this.deliveries.items() if failure}
    for way, reader in readers.items():
        news = None if way.key in broken else reader.of_channels.observe(broken, real_now)
        if news and this.send(way, alerts.about_channels(news, failures)):
            reader.of_channels.note_told(news, broken, real_now)


def _tell(this: Round, way: Channel, reader: Reader) -> None:
    failing, real_now = {finding.name for finding in this.found}, timezone.now()
    news = reader.observe(failing, real_now)
    if news and this.send(way, alerts.about(news, this.causes, this.undelivered)):
        reader.note_told(news, failing, real_now)
    if not this.now:
        return
    if last := _day_to_count(reader, this.now):
        first = min((reader.counted_through or last) + timedelta(days=1), last)
        if this.send(way, alerts.daily_count(first, last, this.causes)):
            reader.counted_through = last
    # Only a delivery shows that a channel works again, so it gets one even if there is no news.
    if way.key not in this.deliveries and Heartbeat.objects.filter(name=way.key).exclude(error="").exists():
        this.send(way, alerts.channel_mended())


def _note_deliveries(this: Round, ways: list[Channel]) -> None:
    known = Heartbeat.objects.filter(name__startswith=channels.PREFIX)
    known.exclude(name__in=[way.key for way in ways]).delete()
    for way in ways:
        if way.key in this.deliveries:
            way.note(this.deliveries[way.key])


def _day_to_count(reader: Reader, now: datetime) -> date | None:
    yesterday = now.date() - timedelta(days=1)
    return yesterday if now.time() >= COUNT_FROM and reader.counted_through != yesterday else None
