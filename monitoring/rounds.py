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
from django.utils.translation import gettext as _

from core import clock, logs
from core.copy_guard import is_copy
from core.models import Heartbeat
from monitoring import alerts, reading, watchdog
from monitoring.alert_memory import Memory
from monitoring.watchdog.checks import Finding
from monitoring.watchdog.machinery import WATCHDOG, alerts_failing

logger = logging.getLogger(__name__)

COUNT_FROM = time(9)
PING_SECONDS = 10
# A query stuck behind a lock must become an alert, not a silence.
LONGEST_QUERY = "4min"
NOBODY_TO_TELL = "Nobody would get an alert: set BILLING_ALERT_EMAILS, or give an administrator an address."


@dataclass
class Round:
    found: list[Finding] = field(default_factory=list)
    # What the watchdog itself could not do.
    errors: list[str] = field(default_factory=list)
    # On the billing clock; None if the database did not answer.
    now: datetime | None = None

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
        if recipients := sorted({*memory.recipients, *settings.BILLING_ALERT_EMAILS}):
            with this.attempting("write to staff"):
                _tell(this, memory, recipients)
        elif not settings.SANDBOX:
            logger.error(NOBODY_TO_TELL)
            this.errors.append(NOBODY_TO_TELL)
    with this.attempting(f"save {path}"):
        memory.write(path)
    # With its own mail broken it stays silent too, so that the switch raises the alarm instead.
    if settings.BILLING_PING_URL and not this.found and not this.errors:
        with this.attempting("ping BILLING_PING_URL"):
            httpx2.get(settings.BILLING_PING_URL, timeout=PING_SECONDS).raise_for_status()
    if this.now:
        with this.attempting("leave its heartbeat"):
            Heartbeat.record(WATCHDOG, error="; ".join(this.errors))
    # The next round connects afresh, whatever became of the server meanwhile.
    connection.close()
    return this


def _look(this: Round, memory: Memory) -> None:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT set_config('statement_timeout', %s, false)", [LONGEST_QUERY])
        memory.recipients = alerts.administrators()
        now = clock.now()
        # How the last round went is no news to this one, which finds out for itself.
        found = [one for one in watchdog.findings(now) if one.name != alerts_failing.name]
        # The books are read once a day, and then in every round for as long as they are wrong.
        if memory.books_right_on != now.date():
            found += (wrong := watchdog.audit_findings(now))
            memory.books_right_on = None if wrong else now.date()
        this.found, this.now = found, now
    except Exception as error:
        logger.exception("The watchdog cannot read the database")
        detail = " ".join(str(error).split())
        this.found = [Finding("database", _("The database does not answer"), 1, None, None, detail)]


def _tell(this: Round, memory: Memory, recipients: list[str]) -> None:
    failing, real_now = {finding.name for finding in this.found}, timezone.now()
    if news := memory.observe(failing, real_now):
        alerts.send(alerts.about(news, this.found), recipients)
        memory.note_told(news, failing, real_now)
    if this.now and (last := _day_to_count(memory, this.now)):
        first = min((memory.counted_through or last) + timedelta(days=1), last)
        alerts.send(alerts.daily_count(first, last, this.found), recipients)
        memory.counted_through = last


def _day_to_count(memory: Memory, now: datetime) -> date | None:
    yesterday = now.date() - timedelta(days=1)
    return yesterday if now.time() >= COUNT_FROM and memory.counted_through != yesterday else None
