"""Moving the sandbox clock."""

import time
from collections.abc import Callable
from datetime import datetime

from django.utils.translation import gettext_lazy as _

from core import clock
from core.refusals import Refusal
from core.slots import take_slots
from dunning import tick
from sandbox.clock import set_to
from subscriptions.lifecycle import DATE_RANGE
from subscriptions.models import Subscription


class BadMove(Refusal):
    code = "bad_clock_move"


def move(to: datetime, *, run: bool = True, tick_once: Callable[[], object] = tick.run) -> None:
    """With `run`, stop at each moment something falls due and do it. Without, jump, as an outage would."""
    if abs(to - clock.now()) > DATE_RANGE:
        raise BadMove(_("The clock moves twenty years at most."))
    with take_slots("sandbox clock", 1, 1) as free:
        if not free:
            raise BadMove(_("The clock is already being moved."))
        if to < clock.now() and Subscription.objects.exists():
            raise BadMove(_("Once a subscription exists, the clock only moves forward."))
        # From here on it stands still between moves, so a worker never runs ahead of this loop.
        set_to(min(to, clock.now()))
        while run and (due_at := tick.next_due_at()) and due_at <= to:
            set_to(max(due_at, clock.now()))
            if not tick_once():
                # A worker holds what is due.
                time.sleep(0.05)
        set_to(to)
    if run:
        tick_once()
