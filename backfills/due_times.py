"""Giving a due time back to unfinished work that has lost it. Each worker then decides what is really due."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from backfills.progress import Track
from core.leases import unleased
from core.nudges import Queue, nudge
from customers.models import Customer
from invoices.models import Invoice
from notifications.models import Delivery, Message, Webhook
from payments.models import Attempt
from subscriptions.models import Status, Subscription


def rebuild(now: datetime, *, postponed_too: bool, track: Track) -> dict[str, int]:
    """Returns how many rows of each kind were made due. Needs a transaction."""

    def lost(column: str) -> Q:
        return Q(**{column: None}) | (Q(**{f"{column}__gt": now}) if postponed_too else Q())

    billed = Subscription.objects.filter(customer=OuterRef("pk"), awaiting_release=False)
    unpaid = Invoice.objects.filter(
        customer=OuterRef("pk"), status=Invoice.Status.OPEN, receivable__awaiting_release=False
    )
    customers = Customer.objects.filter(Exists(billed.exclude(status=Status.CANCELLED)) | Exists(unpaid))
    undelivered = Delivery.objects.filter(message=OuterRef("pk"), status=Delivery.Status.QUEUED)
    unfinished = [Attempt.State.QUEUED, Attempt.State.IN_DOUBT, Attempt.State.OPEN]
    work: list[tuple[str, str, QuerySet[Any]]] = [
        ("customers", "next_action_at", customers),
        ("attempts", "due_at", Attempt.objects.filter(unleased(), state__in=unfinished)),
        (
            "letters",
            "due_at",
            Message.objects.filter(unleased(), Q(status=Message.Status.QUEUED) | Exists(undelivered)),
        ),
        ("webhooks", "due_at", Webhook.objects.filter(unleased(), status=Webhook.Status.QUEUED)),
    ]
    counts = {}
    for name, column, rows in track(work, "Rebuilding"):
        # A row that is locked is in a worker's hands, and that worker sets its due time.
        idle = rows.filter(lost(column)).select_for_update(no_key=True, skip_locked=True).values("pk")
        counts[name] = rows.model._default_manager.filter(pk__in=idle).update(**{column: now})
    for queue in Queue:
        nudge(queue)
    return counts
