"""Sending what is due. Each endpoint has one request in flight, on a thread of its own, so a slow endpoint
holds up only itself, and all of them together tie up one process."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from core import clock
from core.copy_guard import is_copy
from core.slots import take_slots
from notifications.models import Endpoint, Webhook
from notifications.webhooks import request, retries
from notifications.webhooks.endpoints import MAX_ENDPOINTS

# While a slow request is out, the other endpoints' queues are looked at this often.
POLL_SECONDS = 0.25


def send_due(
    *, keep_going: Callable[[], bool] = lambda: True, hand_over: Callable[[], None] = lambda: None
) -> Counter[str]:
    """Returns what was done, by name: nothing if another process is already sending.

    `hand_over` is called whenever this process has stopped starting requests and some could be started.
    """
    done = Counter[str]()
    in_flight: dict[Future[request.Failure | None], Webhook] = {}

    def record_answers() -> None:
        for answer in wait(in_flight, POLL_SECONDS, FIRST_COMPLETED).done:
            done.update(retries.record(in_flight.pop(answer), answer.result(), clock.now()))

    if not is_any_ready():
        return done
    with ThreadPoolExecutor(MAX_ENDPOINTS) as pool:
        with take_slots("webhooks", 1, 1) as free:
            if not free:
                return done
            while keep_going():
                for webhook in _lease_ready():
                    in_flight[pool.submit(request.send, webhook.endpoint, webhook.event)] = webhook
                if not in_flight:
                    break
                record_answers()
        # The next process serves the other endpoints while this one waits for its last answers.
        if is_any_ready():
            hand_over()
        while in_flight:
            record_answers()
            if not in_flight and is_any_ready():
                hand_over()
    return done


def is_any_ready() -> bool:
    return bool(_ready_ids())


def _ready_ids() -> list[int]:
    """The next due webhook of each endpoint that has no request in flight."""
    if is_copy():
        return []
    own = Webhook.objects.filter(endpoint=OuterRef("pk"))
    # The least tried goes first, so that an event which hangs the product cannot keep the others back.
    due = own.filter(due_at__lte=clock.now()).order_by("due_at", "tries", "pk")
    idle = Endpoint.objects.exclude(Exists(own.filter(leased_until__gt=timezone.now())))
    return [pk for pk in idle.values_list(Subquery(due.values("pk")[:1]), flat=True) if pk]


def _lease_ready() -> list[Webhook]:
    """Only the holder of the one slot leases, so no row lock is needed."""
    ready = Webhook.objects.filter(pk__in=_ready_ids())
    ready.update(leased_until=timezone.now() + timedelta(seconds=settings.BILLING_LEASE_SECONDS))
    return list(ready.select_related("endpoint", "event"))
