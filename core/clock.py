"""The billing clock, which the sandbox can move. Leases and heartbeats use `timezone.now()` instead."""

from datetime import date, datetime

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string


def now() -> datetime:
    """The present moment in the seller's time zone."""
    return local(import_string(settings.BILLING_CLOCK)())


def local(moment: datetime) -> datetime:
    return moment.astimezone(timezone.get_default_timezone())


def day_of(moment: datetime) -> date:
    return local(moment).date()
