"""From failing checks to their likeliest causes. System status, alerts and `check_billing` all lead with these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from django.conf import settings
from django.utils.translation import gettext as _

from billing.engine.tick import BEAT
from core import aftermath, database_trouble, logs
from core.copy_guard import is_copy
from core.models import Heartbeat
from core.nudges import Queue
from customers.models import StaffTask
from monitoring import causes, channels
from monitoring.causes import Cause, Stops
from monitoring.pulse import Pulse
from monitoring.watchdog import Finding
from notifications import staff_mail
from notifications.models import Delivery
from payments import registry
from payments.models import GatewayState
from subscriptions.models import Subscription

# A heartbeat named so says that the checks last found this cause stopping part of billing.
REMEMBERED = "stopped:"
_BY_KEY = {
    cause.key: cause
    for cause in (
        causes.MAIL_DOWN,
        causes.GATEWAY_DOWN,
        causes.GATEWAY_UNASKED,
        *causes.WAITS.values(),
        *causes.OF_CHECKS,
    )
}


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    since: datetime | None = None
    detail: str = ""
    symptoms: list[Finding] = field(default_factory=list)
    # It rests on the heartbeats alone, and holds before any check has failed.
    is_stoppage: bool = False

    @property
    def is_urgent(self) -> bool:
        """Otherwise it is trouble that may yet pass by itself, or a wait for staff that is not long yet."""
        return self.is_stoppage or bool(self.symptoms)


def diagnose(found: Sequence[Finding]) -> list[Diagnosis]:
    """Each finding goes under one cause. The likeliest to be behind the rest comes first."""
    # With no room for heartbeats, every process looks dead.
    is_full = any(finding.name == causes.DATABASE_FULL.key for finding in found) and not is_copy()
    leading = [Diagnosis(causes.DATABASE_FULL)] if is_full else stoppages(Pulse.read())
    proved = [*leading, *_outages(), *_waits()]
    suspected = list(map(Diagnosis, _suspects(found)))
    for finding in found:
        owners = [one for one in proved if finding.name in one.cause.shown_by]
        owners += [one for one in (*proved, *suspected) if _explains(one.cause, finding)]
        if not owners:
            suspected += (owners := [Diagnosis(Cause(finding.name, finding.label, ""))])
        owners[0].symptoms.append(finding)
    return sorted([*proved, *(one for one in suspected if one.symptoms)], key=lambda one: not one.is_urgent)


def without_database(error: Exception) -> Diagnosis:
    detail = " ".join(str(error).split())
    finding = Finding("database", _("The database does not answer"), 1, None, None, detail)
    return Diagnosis(causes.DATABASE, symptoms=[finding])


def stoppages(pulse: Pulse) -> list[Diagnosis]:
    """What stops billing as a whole, or a whole queue of it."""
    found, controls = [], pulse.controls
    if is_copy():
        found.append(Diagnosis(causes.COPY, is_stoppage=True))
    elif controls.paused_at:
        found.append(Diagnosis(causes.PAUSED, controls.paused_at, controls.pause_reason, is_stoppage=True))
    for cause in _dead_machinery(pulse):
        since = pulse.heard_at(BEAT) if cause.stops is Stops.ALL and BEAT in pulse.heard else None
        failure = pulse.heard.get(aftermath.REDIS) if cause is causes.REDIS_DOWN else None
        detail = failure.error.strip().rpartition("\n")[2] if failure else ""
        found.append(Diagnosis(cause, since, detail, is_stoppage=True))
    return found


def remember(found: Sequence[Diagnosis]) -> None:
    """For `stopped`: the checks are too costly to run for every page."""
    if is_copy() or any(one.cause is causes.DATABASE_FULL for one in found):
        return
    names = [REMEMBERED + one.cause.key for one in found if not one.is_stoppage and _stops_something(one)][:1]
    Heartbeat.objects.filter(name__startswith=REMEMBERED).exclude(name__in=names).delete()
    for name in names:
        Heartbeat.record(name)


def stopped() -> Diagnosis | None:
    """Why billing is not going on, in the two queries that every admin page can afford."""
    pulse = Pulse.read()
    for one in stoppages(pulse):
        if one.cause is causes.BOTH_DEAD and database_trouble.why_unwritable():
            return Diagnosis(causes.DATABASE_FULL)
        # On a new installation that has nobody to bill and has never run, nothing has stopped.
        if pulse.controls.paused or BEAT in pulse.heard or Subscription.objects.exists():
            return one
    trusted_since = pulse.now - timedelta(seconds=3 * settings.BILLING_WATCH_SECONDS)
    for key, cause in _BY_KEY.items():
        if (name := REMEMBERED + key) in pulse.heard and pulse.heard_at(name) > trusted_since:
            return Diagnosis(cause)
    return None


def in_words(found: Sequence[Diagnosis], symptom: Callable[[Finding], str]) -> list[str]:
    """Plain text: each cause, what to do, and its symptoms."""
    lines = list[str]()
    for one in found:
        lines += filter(None, [f"{one.cause.title}.", logs.redact(one.detail), str(one.cause.advice)])
        for finding in one.symptoms:
            lines += [symptom(finding), *([f"    {logs.redact(finding.detail)}"] if finding.detail else [])]
        lines.append("")
    return lines[:-1]


def _dead_machinery(pulse: Pulse) -> list[Cause]:
    if pulse.is_redis_down:
        return [causes.REDIS_DOWN]
    if pulse.is_beat_dead:
        return [causes.BEAT_DEAD if pulse.has_worker else causes.BOTH_DEAD]
    if pulse.unserved == list(Queue):
        return [causes.WORKER_DEAD]
    return [causes.UNSERVED[queue] for queue in pulse.unserved] or (
        [causes.WORKER_STUCK] if pulse.is_tick_silent else []
    )


def _outages() -> Iterator[Diagnosis]:
    # A failure that says something about the address has `refused_since`.
    unsent = Delivery.objects.filter(
        message__due_at__isnull=False, status=Delivery.Status.QUEUED, failures__gt=0, refused_since=None
    )
    if letter := unsent.select_related("message").order_by("message__queued_at").first():
        yield Diagnosis(causes.MAIL_DOWN, letter.message.queued_at, letter.error)
    elif alert := Heartbeat.objects.filter(name=channels.MAIL).exclude(error="").first():
        is_address_wrong = StaffTask.objects.filter(kind=staff_mail.REFUSED, closed_at=None).exists()
        sent_since = Delivery.objects.filter(status=Delivery.Status.SENT, ended_at__gt=alert.ran_at)
        # A sandbox's letters are on its own clock, and the demo's reach no server.
        if not is_address_wrong and (settings.SANDBOX or not sent_since.exists()):
            yield Diagnosis(causes.MAIL_DOWN, detail=alert.error)
    down = GatewayState.objects.filter(name__in=registry.names(), down_since__isnull=False).order_by(
        "down_since"
    )
    if down:
        yield Diagnosis(
            causes.GATEWAY_DOWN, down[0].down_since, "; ".join(f"{one.name}: {one.outage}" for one in down)
        )
    unasked = GatewayState.objects.filter(name__in=registry.names(), unasked_since__isnull=False)
    if names := sorted(unasked.values_list("name", flat=True)):
        yield Diagnosis(causes.GATEWAY_UNASKED, detail=", ".join(names))


def _waits() -> Iterator[Diagnosis]:
    waiting = StaffTask.objects.filter(kind__in=causes.WAITS, closed_at=None, blocks_billing=True)
    for task in waiting.order_by("opened_at"):
        yield Diagnosis(causes.WAITS[task.kind], task.opened_at, str(task) if task.data else "")


def _suspects(found: Sequence[Finding]) -> Iterator[Cause]:
    """A check that names its own cause explains others only while it is failing itself."""
    failing = {finding.name: finding for finding in found}
    for cause in causes.OF_CHECKS:
        if cause.key == "job_failing" and cause.key in failing:
            wake = (name for job in failing[cause.key].sources for name in causes.AFTER_A_JOB.get(job, ()))
            yield replace(cause, explains={cause.key, *wake})
        elif cause.key in failing or cause.key not in cause.explains:
            yield cause


def _explains(cause: Cause, finding: Finding) -> bool:
    return finding.name in cause.explains or bool(finding.sources and finding.sources <= set(cause.sources))


def _stops_something(one: Diagnosis) -> bool:
    missed_steps = any(finding.name in causes.STEPS for finding in one.symptoms)
    return missed_steps or (one.is_urgent and one.cause.stops is not Stops.NOTHING)
