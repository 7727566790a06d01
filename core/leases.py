"""Work that calls the outside world is claimed by a lease, so that no transaction stays open during the call."""

from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.conf import settings
from django.db import models, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from core.copy_guard import is_copy
from core.rows import one_of

L = TypeVar("L", bound="Leased")


class Leased(models.Model):
    due_at = models.DateTimeField(
        null=True, blank=True, help_text="Billing clock; empty when nothing is left to do."
    )
    leased_until = models.DateTimeField(null=True, blank=True, help_text="Real time.")

    class Meta:
        abstract = True


def unleased() -> Q:
    return Q(leased_until=None) | Q(leased_until__lte=timezone.now())


def is_leased(row: Leased) -> bool:
    return row.leased_until is not None and row.leased_until > timezone.now()


def lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.BILLING_LEASE_SECONDS)


def lease(candidates: QuerySet[L], now: datetime, limit: int) -> list[L]:
    """Claim up to `limit` due rows, oldest first. If the claimant dies, the lease runs out."""
    if is_copy():
        return []
    until = lease_end()
    due = candidates.filter(unleased(), due_at__lte=now).order_by("due_at", "pk")
    with transaction.atomic():
        rows = list(due.select_for_update(skip_locked=True, no_key=True, of=["self"])[:limit])
        if not rows:
            return []
        claimed: QuerySet[Any] = candidates.model._default_manager.filter(
            one_of("pk", (row.pk for row in rows))
        )
        claimed.update(leased_until=until)
    for row in rows:
        row.leased_until = until
    return rows


def back_off(failures: int, *, first: timedelta, longest: timedelta) -> timedelta:
    """The wait after a number of failures in a row: it doubles each time."""
    return min(first * (1 << min(max(failures - 1, 0), 20)), longest)
