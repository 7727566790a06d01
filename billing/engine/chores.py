"""Periodic jobs that belong to no one customer, listed in `BILLING_CHORES`.

A chore is called on every beat with the billing time. It decides for itself whether anything is due, and
returns how many things it did. One process runs it at a time.
"""

import logging
import traceback
from collections import Counter

from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import import_string

from core import clock
from core.copy_guard import is_copy
from core.models import Heartbeat
from core.slots import take_slots

logger = logging.getLogger(__name__)


def run(name: str) -> Counter[str]:
    """A failure stays on the chore's heartbeat, for the admin and the watchdog, until a run succeeds."""
    with take_slots(name, 1, 1) as free:
        if not free or is_copy():
            return Counter()
        try:
            count = import_string(settings.BILLING_CHORES[name])(clock.now())
        except Exception:
            logger.exception("The chore %s failed", name)
            Heartbeat.record(name, error=traceback.format_exc())
            return Counter()
    Heartbeat.record(name, error="", **({"completed_at": timezone.now()} if count else {}))
    return +Counter({name: count})
