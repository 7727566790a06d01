"""Periodic jobs that belong to no one customer, named by dotted path in `BILLING_CHORES`.

A chore is called on every beat with the billing time. It decides for itself whether anything is due, and
returns how many things it did. One process runs it at a time.
"""

import logging
import traceback
from collections import Counter

from django.utils import timezone
from django.utils.module_loading import import_string

from core import clock
from core.home import is_copy
from core.models import Heartbeat
from core.slots import take_slots

logger = logging.getLogger(__name__)


def run(path: str) -> Counter[str]:
    """A failure stays on the chore's heartbeat, for the admin and the watchdog, until a run succeeds."""
    with take_slots(path, 1, 1) as free:
        if not free or is_copy():
            return Counter()
        try:
            count = import_string(path)(clock.now())
        except Exception:
            logger.exception("The chore %s failed", path)
            Heartbeat.record(path, error=traceback.format_exc())
            return Counter()
    Heartbeat.record(path, error="", **({"completed_at": timezone.now()} if count else {}))
    return +Counter({path.rpartition(".")[2]: count})
