"""A page that a restore lost can be paid after its gateway has said what it took, so the gateway is asked again."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime

from django.db import transaction

from core import silence
from core.nudges import Queue, nudge
from customers.models import StaffTask
from payments.attempts import order_keys
from payments.gateways.base import PAGE_LIFETIME
from payments.models import Difference, GatewayState, OrderKey
from payments.receipts.queueing import RESTORE_TASK
from payments.reconciliation import differences


def hear_of(name: str, payment_ids: Mapping[str, str], now: datetime) -> None:
    """Callbacks have named orders that no attempt has. `payment_ids` are by the order's key."""
    known = set[str]()
    for rows in (differences.card_payments(name), Difference.objects.filter(gateway=name)):
        known.update(rows.filter(external_id__in=payment_ids.values()).values_list("external_id", flat=True))
    keys = [key for key, pk in payment_ids.items() if pk not in known and re.match(order_keys.OURS, key)]
    if keys and (closing_at(name, now) or lost_earlier(name, keys)):
        _look_now([name], now)


def look_before_resuming(now: datetime) -> None:
    """No callback may have come, since the proxy was closed."""
    _look_now(list(GatewayState.objects.exclude(ask_again_at=None).values_list("name", flat=True)), now)


def lost_earlier(name: str, keys: Collection[str]) -> set[str]:
    """The orders made before a restore that is over. Whatever becomes of them, they show no new loss."""
    over = StaffTask.objects.filter(
        kind=RESTORE_TASK, about=name, closed_at__isnull=False, data__answered=True
    )
    if not (keys and (last := over.order_by("pk").last())):
        return set()
    found = OrderKey.objects.filter(pk__in=order_keys.well_formed(keys), lost_at__lte=last.closed_at)
    noted = map(str, found.values_list("pk", flat=True))
    return {*noted, *order_keys.made_before(keys, last.id), *order_keys.ownerless_in_series(keys)}


def closing_at(name: str, now: datetime) -> datetime | None:
    """When the pages that the latest restore lost will have closed, unless they have."""
    recent = StaffTask.objects.filter(kind=RESTORE_TASK, about=name, closed_at__gt=now - PAGE_LIFETIME)
    return max((task.closed_at + PAGE_LIFETIME for task in recent if task.closed_at), default=None)


@transaction.atomic
def _look_now(names: Collection[str], now: datetime) -> None:
    """Billing waits for the answer, as after a silence."""
    if names:
        silence.set_asking(is_asking=True)
        GatewayState.objects.filter(name__in=names).update(ask_again_at=now)
        nudge(Queue.CUSTOMERS)
