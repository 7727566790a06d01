"""Whether the background work runs at all, and what waits for people."""

from dataclasses import replace
from datetime import datetime, time, timedelta

from django.db.models import Count, Min, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from billing.engine.tick import BEAT
from core import database_trouble, workdays
from core.models import Controls, Heartbeat
from core.nudges import Queue
from customers.models import Customer, StaffTask
from dunning.models import Case
from monitoring import channels, jobs
from monitoring.pulse import WATCHDOG, Pulse
from monitoring.watchdog.checks import (
    EXAMPLES,
    MOST_LINKS,
    PATIENCE,
    About,
    Moment,
    Trouble,
    among,
    listing,
    watch,
)
from notifications.models import Event, Message, Webhook
from payments.models import Attempt, ReceivedCallback

STALL = timedelta(minutes=15)


@watch(_("Billing is paused"))
def paused(moment: Moment) -> Trouble | None:
    controls = Controls.load()
    detail = ": ".join(filter(None, (controls.paused_by, controls.why_paused)))
    return Trouble(1, controls.paused_at, detail) if controls.paused else None


@watch(_("The database can store nothing more"))
def database_full(moment: Moment) -> Trouble | None:
    why = database_trouble.why_unwritable()
    return Trouble(1, detail=why) if why else None


@watch(_("Ticks have stopped"))
def beat_silent(moment: Moment) -> Trouble | None:
    pulse = moment.once(_pulse)
    heard_at = pulse.heard_at(BEAT)
    has_stopped = pulse.is_tick_silent or pulse.is_beat_dead
    return Trouble(1, heard_at, age=pulse.now - heard_at) if has_stopped else None


@watch(_("No worker takes from a queue"))
def queue_unserved(moment: Moment) -> Trouble | None:
    queues = moment.once(_pulse).unserved
    return Trouble(len(queues), detail=listing(queues, 0)) if queues else None


@watch(_("Work is due, but none has been completed for 15 minutes"))
def work_stalled(moment: Moment) -> Trouble | None:
    """Due times can raise this alarm; no check takes them as proof that all is well."""
    waiting = [
        (Queue.GATEWAYS, Attempt.objects.all(), "due_at"),
        (Queue.GATEWAYS, ReceivedCallback.objects.filter(state="waiting"), "received_at"),
        (Queue.MESSAGES, Event.objects.filter(position=None), "at"),
    ]
    if not Controls.load().paused:
        waiting += [
            (Queue.CUSTOMERS, Customer.objects.all(), "next_action_at"),
            (Queue.MESSAGES, Message.objects.all(), "due_at"),
        ]
    moving = set(
        Heartbeat.objects.filter(completed_at__gt=timezone.now() - STALL).values_list("name", flat=True)
    )
    stalled = []
    for queue, rows, since in waiting:
        if queue not in moving:
            late = rows.filter(**{f"{since}__lte": moment.now - STALL})
            totals = late.aggregate(count=Count("pk"), oldest=Min(since))
            stalled += [(queue, totals["count"], totals["oldest"])] if totals["count"] else []
    if not stalled:
        return None
    queues, counts, oldest = zip(*stalled, strict=True)
    return Trouble(sum(counts), min(oldest), listing(queues, 0))


@watch(_("A background job is failing"))
def job_failing(moment: Moment) -> Trouble | None:
    failing = [job for job in _failing(moment) if not _is_of_alerts(job)]
    errors = "; ".join(f"{jobs.title(job.name)}: {_last_line(job.error)}" for job in failing)
    return (
        Trouble(len(failing), detail=errors, sources=frozenset(job.name for job in failing))
        if failing
        else None
    )


@watch(_("The watchdog cannot raise the alarm"))
def alerts_failing(moment: Moment) -> Trouble | None:
    failing = [job for job in _failing(moment) if _is_of_alerts(job)]
    errors = "; ".join(job.error for job in failing)
    return (
        Trouble(len(failing), detail=errors, sources=frozenset(job.name for job in failing))
        if failing
        else None
    )


@watch(_("Customers are parked after an error"), About.CUSTOMERS)
def customers_parked(moment: Moment) -> Trouble | None:
    parked = Customer.objects.filter(parked_count__gt=0).order_by("pk")
    errors = {one.external_id: _last_line(one.parked_error) for one in parked[:MOST_LINKS]}
    if not errors:
        return None
    detail = "; ".join(f"{name}: {error}" for name, error in list(errors.items())[:EXAMPLES])
    return Trouble(parked.count(), detail=detail, names=tuple(errors), remark=listing([*errors.values()], 0))


@watch(_("Letters are stuck in the outbox"), About.CUSTOMERS)
def letters_stuck(moment: Moment) -> Trouble | None:
    not_tried = Q(due_at__lte=moment.now - PATIENCE)
    failing = Q(failures__gt=0) & (
        Q(queued_at__lte=moment.cutoff) | Q(daytime_only=False, queued_at__lte=moment.now - PATIENCE)
    )
    held = Case.objects.filter(last_held_on__gte=moment.day - workdays.DAY).values("customer")
    put_off_again_and_again = Q(queued_at__lte=moment.cutoff - workdays.DAY) & ~Q(customer__in=held)
    stuck = Message.objects.filter(not_tried | failing | put_off_again_and_again, due_at__isnull=False)
    trouble = among(stuck, since="queued_at", naming="customer__external_id")
    if trouble and (error := stuck.exclude(note="").values_list("note", flat=True).first()):
        return replace(trouble, detail=f"{trouble.detail}: {error}", remark=error)
    return trouble


@watch(_("Webhooks are not reaching the product"))
def webhooks_stuck(moment: Moment) -> Trouble | None:
    long_ago = moment.now - PATIENCE
    failing = Q(due_at__isnull=False, failures__gt=0, event__at__lte=long_ago)
    stuck = Webhook.objects.filter(Q(due_at__lte=long_ago) | failing | Q(status=Webhook.Status.FAILED))
    return among(stuck, since="event__at", naming="endpoint__url")


@watch(_("Billing has been waiting for staff for over a working day"), About.CUSTOMERS)
def staff_tasks_waiting(moment: Moment) -> Trouble | None:
    today = moment.now.date()
    hour = moment.now.time() if moment.calendar.is_working(today) else time()
    a_working_day_ago = datetime.combine(moment.calendar.before(today), hour, moment.now.tzinfo)
    waiting = StaffTask.objects.filter(closed_at=None, blocks_billing=True, opened_at__lt=a_working_day_ago)
    tasks = list(waiting.select_related("customer").order_by("opened_at")[:MOST_LINKS])
    if not tasks:
        return None
    return Trouble(
        waiting.count(),
        tasks[0].opened_at,
        str(tasks[0]),
        names=tuple(task.customer.external_id for task in tasks if task.customer),
        remark=str(tasks[0]),
        sources=frozenset(waiting.values_list("kind", flat=True).distinct()),
    )


def _pulse(moment: Moment) -> Pulse:
    return Pulse.read()


def _failing(moment: Moment) -> list[Heartbeat]:
    return [job for _name, job in sorted(moment.once(_pulse).heard.items()) if job.error]


def _is_of_alerts(job: Heartbeat) -> bool:
    return job.name == WATCHDOG or job.name.startswith(channels.PREFIX)


def _last_line(traceback: str) -> str:
    return traceback.strip().rpartition("\n")[2]
