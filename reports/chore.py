"""Catching up in the background, so that little is left for whoever opens a report."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from core.models import Controls
from customers.models import Customer, TimelineEntry
from reports.journal import catching_up, noticing
from reports.models import Progress

TURN_SECONDS = 10
# The sandbox clock runs many beats a second.
PAUSE = timedelta(seconds=30)
# A reader takes in fewer timeline entries than this without a noticeable wait.
WORTH_A_TURN = 1000


def update_reports(now: datetime) -> int:
    last = Progress.load().noticed_at
    if last and timezone.now() - last < PAUSE:
        return 0
    news = TimelineEntry.objects.filter(**({"pk__gte": noticing.first_id_at(last)} if last else {}))
    if not (catching_up.is_behind() or news[WORTH_A_TURN - 1 :].exists()) or _billing_is_busy(now):
        return 0
    return catching_up.catch_up(TURN_SECONDS)


def _billing_is_busy(now: datetime) -> bool:
    """A wave of renewals goes first: its customers are about to change again anyway."""
    due = Customer.objects.filter(next_action_at__lte=now)
    return due[settings.BILLING_BATCH_SIZE :].exists() and not Controls.load().paused
