"""When each queue next has work. One statement answers for all, so that an idle queue costs next to nothing."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection

from core import clock
from core.copy_guard import is_copy
from core.nudges import Queue
from notifications.outbox import sent_in_a_pause
from payments import registry
from payments.attempts.dispatch import EARLIEST_CALLS


class Agenda(NamedTuple):
    """Work that another process is doing right now counts as due."""

    gateways: datetime | None
    customers: datetime | None
    letters: datetime | None
    events: datetime | None  # those not yet placed in the feed
    reminders: datetime | None
    webhooks: datetime | None

    def has_work_for(self, queue: Queue) -> bool:
        if queue == Queue.MESSAGES:
            return is_due(self.letters, self.events, self.reminders)
        return is_due(self.gateways if queue == Queue.GATEWAYS else self.customers)


_EARLIEST = f"""
SELECT
    least(
        (SELECT %(now)s::timestamptz FROM payments_receivedcallback WHERE state = 'waiting' ORDER BY id LIMIT 1),
        (SELECT min(due_at) FROM ({EARLIEST_CALLS}) AS calls),
        (SELECT min(due_at) FROM payments_carddeletion),
        (SELECT min(due_at) FROM payments_refund WHERE due_at IS NOT NULL AND gateway = ANY (%(gateways)s)),
        (SELECT min(due_at) FROM payments_followup WHERE due_at IS NOT NULL AND gateway = ANY (%(gateways)s)),
        (SELECT min(due_at) FROM payments_receipt WHERE due_at IS NOT NULL),
        (SELECT min(offset_at) FROM payments_receipt WHERE offset_at IS NOT NULL),
        (SELECT min(probe_at) FROM payments_gatewaystate WHERE name = ANY (%(gateways)s))
    ),
    (SELECT min(next_action_at) FROM customers_customer WHERE NOT paused),
    least(
        (SELECT min(due_at) FROM notifications_message WHERE NOT paused),
        (
            SELECT min(due_at) FROM notifications_message
            WHERE paused AND NOT %(is_copy)s AND due_at IS NOT NULL AND kind = ANY (%(sent_in_a_pause)s)
        )
    ),
    (SELECT %(now)s::timestamptz FROM notifications_event WHERE position IS NULL ORDER BY id LIMIT 1),
    (SELECT min(due_at) FROM payments_dispute),
    (SELECT min(due_at) FROM notifications_webhook WHERE due_at IS NOT NULL)
FROM (SELECT %(is_copy)s OR EXISTS (SELECT FROM core_controls WHERE paused_at IS NOT NULL) AS paused) AS controls
"""


def read() -> Agenda:
    facts: dict[str, Any] = {"now": clock.now(), "is_copy": is_copy(), "gateways": list(registry.names())}
    facts["sent_in_a_pause"] = sent_in_a_pause()
    with connection.cursor() as cursor:
        cursor.execute(_EARLIEST, facts)
        return Agenda(*cursor.fetchone())


def is_due(*moments: datetime | None) -> bool:
    now = clock.now()
    return any(moment and moment <= now for moment in moments)
