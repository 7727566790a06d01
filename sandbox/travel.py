"""Moving the sandbox clock."""

import time
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, models, transaction
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from billing.engine import tick
from core import clock
from core.leases import Leased
from core.refusals import Refusal
from core.slots import take_slots
from customers.models import Customer, StaffTask
from notifications.models import Event, Message
from payments.models import Attempt, Card, ReceivedCallback
from sandbox.clock import held, set_to
from sandbox.models import TestPage
from subscriptions import usage_intake
from subscriptions.models import Subscription
from subscriptions.opening import DATE_RANGE

# On top of the length of a lease, so that work left by a dead worker is taken over rather than given up on.
SPARE_SECONDS = 10.0
POLL_SECONDS = 0.02

# What later work is timed from, besides the due times of leased rows.
_TIMERS: dict[type[models.Model], tuple[str, ...]] = {
    Customer: ("next_action_at",),
    Card: ("saved_at", "retry_at"),
    Attempt: ("created_at", "first_sent_at", "last_sent_at", "expires_at"),
    TestPage: ("expires_at",),
    ReceivedCallback: ("received_at",),
    Message: ("queued_at",),
    Event: ("at",),
    StaffTask: ("opened_at",),
}


class BadMove(Refusal):
    code = "bad_clock_move"


class Stuck(Refusal):
    """Unlike other refusals, it leaves done what fell due before the clock stopped."""

    code = "clock_stuck"


def move(to: datetime, *, run: bool = True, tick_once: Callable[[], object] = tick.run) -> None:
    """With `run`, stop at each moment something falls due and do it. Without, jump, as an outage would."""
    if abs(to - clock.now()) > DATE_RANGE:
        raise BadMove(_("The clock moves twenty years at most."))
    with take_slots("sandbox clock", 1, 1) as free, held():
        if not free:
            raise BadMove(_("The clock is already being moved."))
        if to < (now := clock.now()):
            _go_back(now, to)
        else:
            # From here on it stands still between moves, so a worker never runs ahead of this loop.
            set_to(now if run else to)
        if run:
            # A periodic job does this, and would otherwise first run at the next stop, which may be days on.
            usage_intake.notice_arrivals(clock.now())
            _run_until(to, tick_once)
            set_to(to)
            tick_once()
            _run_until(to, tick_once)


def leased_models() -> list[Any]:
    return [model for model in apps.get_models() if issubclass(model, Leased)]


def _go_back(now: datetime, to: datetime) -> None:
    """Timers go back with the clock: a card saved "next year" would otherwise not be charged until then."""
    if Subscription.objects.exists():
        refusal = _("Once a subscription exists, the clock only moves forward. It is now %(now)s.")
        raise BadMove(refusal % {"now": now.isoformat(timespec="seconds")})
    distance: timedelta = now - to
    with transaction.atomic():
        for model, fields in [*_TIMERS.items(), *((model, ("due_at",)) for model in leased_models())]:
            model._default_manager.update(**{field: F(field) - distance for field in fields})
        set_to(to)


def _run_until(to: datetime, tick_once: Callable[[], object]) -> None:
    """The clock moves on only when no other process is in the middle of work, which may make more work due."""
    patience = settings.BILLING_LEASE_SECONDS + SPARE_SECONDS
    progressed = time.monotonic()
    holders = _lock_holders()
    while True:
        if not holders:
            due_at, leased = survey()
            if not leased and (due_at is None or due_at > to):
                return
            if due_at and not leased and due_at > clock.now():
                set_to(due_at)
                progressed = time.monotonic()
            if due_at and due_at <= clock.now() and tick_once():
                progressed, holders = time.monotonic(), _lock_holders()
                continue
        if time.monotonic() - progressed > patience:
            refusal = _(
                "The clock stopped at %(now)s: work there stayed locked or leased for %(seconds)d seconds. "
                "End the process or the open transaction that holds it, and move the clock again."
            )
            raise Stuck(refusal % {"now": clock.now().isoformat(timespec="seconds"), "seconds": patience})
        time.sleep(POLL_SECONDS)
        # Only the transactions seen at first are waited out, or steady traffic would hold the clock for good.
        holders = holders and holders & _lock_holders()


def survey() -> tuple[datetime | None, bool]:
    """When work is next due, and whether any is leased. In one snapshot, as work passes between queues."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        leased = " OR ".join(
            f"EXISTS (SELECT FROM {model._meta.db_table} WHERE due_at IS NOT NULL AND leased_until > %(now)s)"
            for model in leased_models()
        )
        cursor.execute(f"SELECT {leased}", {"now": timezone.now()})
        return tick.next_due_at(), cursor.fetchone()[0]


def _lock_holders() -> set[str]:
    """Other transactions that have locked customers. The tick would queue behind them with no time limit."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT virtualtransaction FROM pg_locks WHERE relation = 'customers_customer'::regclass "
            "AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
            "AND pid <> pg_backend_pid() AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')"
        )
        return {holder for (holder,) in cursor.fetchall()}
