"""Managing endpoints, for the API and the admin. A bad address or event type raises `ValidationError`."""

import base64
import secrets
from collections.abc import Sequence
from datetime import datetime

import httpx2
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from core.nudges import Queue, nudge
from core.refusals import Refusal
from customers import staff_tasks
from notifications import feed
from notifications.models import Endpoint, Webhook
from notifications.webhooks import destinations
from notifications.webhooks.retries import GAVE_UP

MAX_ENDPOINTS = 20


class EndpointExists(Refusal):
    code = "endpoint_exists"
    message = _("An endpoint with this address already exists.")


class TooManyEndpoints(Refusal):
    code = "too_many_endpoints"


def add(url: str, event_types: Sequence[str] = (), requests_at_once: int = 1) -> Endpoint:
    """It is sent the events that happen from now on."""
    endpoint = Endpoint(url=url, event_types=list(event_types), requests_at_once=requests_at_once)
    endpoint.secret = _new_secret()
    with feed.locked():
        _check(endpoint)
        if Endpoint.objects.count() >= MAX_ENDPOINTS:
            raise TooManyEndpoints(_("There can be %(most)d endpoints at most.") % {"most": MAX_ENDPOINTS})
        feed.place_all_events()
        endpoint.save(force_insert=True)
    return endpoint


def change(
    endpoint: Endpoint, *, url: str, event_types: Sequence[str], requests_at_once: int | None = None
) -> None:
    """Webhooks already queued go to the new address."""
    endpoint.url, endpoint.event_types = url, list(event_types)
    if requests_at_once is not None:
        endpoint.requests_at_once = requests_at_once
    with feed.locked():
        _check(endpoint)
        Endpoint.objects.filter(pk=endpoint.pk).update(
            url=url, event_types=endpoint.event_types, requests_at_once=endpoint.requests_at_once
        )


def rotate_secret(endpoint: Endpoint) -> None:
    """The old secret stops at once. Webhooks that the product refuses until it has the new one are retried."""
    endpoint.secret = _new_secret()
    Endpoint.objects.filter(pk=endpoint.pk).update(encrypted_secret=endpoint.encrypted_secret)


def remove(endpoint: Endpoint, *, now: datetime, actor: str) -> None:
    """Its webhooks go with it; their events stay in the feed."""
    with feed.locked():
        Endpoint.objects.filter(pk=endpoint.pk).delete()
        staff_tasks.close_general_task(GAVE_UP, endpoint.pk, now=now, actor=actor)


def resend(webhooks: QuerySet[Webhook], *, now: datetime, actor: str) -> int:
    """Send these again now, whatever became of them, with three new days of retries. Returns how many."""
    endpoint_ids = set(webhooks.order_by().values_list("endpoint_id", flat=True).distinct())
    count = webhooks.update(status=Webhook.Status.QUEUED, due_at=now, failures=0, gives_up_at=None)
    for endpoint_id in endpoint_ids:
        if not Webhook.objects.filter(endpoint=endpoint_id, status=Webhook.Status.FAILED).exists():
            staff_tasks.close_general_task(GAVE_UP, endpoint_id, now=now, actor=actor)
    nudge(Queue.MESSAGES)
    return count


def resend_failed(endpoint: Endpoint, *, now: datetime, actor: str) -> int:
    """For an endpoint that is back: all that it missed, given up or still waiting for a retry."""
    return resend(endpoint.webhooks.exclude(status=Webhook.Status.DELIVERED), now=now, actor=actor)


def _check(endpoint: Endpoint) -> None:
    endpoint.clean_fields()
    if destinations.is_forbidden(httpx2.URL(endpoint.url).host):
        raise ValidationError({"url": _("Webhooks are not sent to link-local or cloud metadata addresses.")})
    if Endpoint.objects.filter(url=endpoint.url).exclude(pk=endpoint.pk).exists():
        raise EndpointExists


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
