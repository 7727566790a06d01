from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field, StrictInt

from api import lookups, replies
from api.base import NO_BODY, Input, actor
from api.fields import Line, one_of
from api.paging import Page, Paging, page
from core import clock
from notifications import models
from notifications.webhooks import endpoints

router = Router(tags=["Webhooks"])

DeliveryStatus = Annotated[models.Webhook.Status, one_of(models.Webhook.Status.values)]


class EndpointChanges(Input):
    url: Line | None = None
    event_types: list[Annotated[Line, one_of(models.EVENT_TYPES)]] | None = Field(
        None, max_length=100, description="Empty for every event."
    )
    requests_at_once: StrictInt | None = Field(
        None,
        ge=1,
        le=models.MOST_REQUESTS_AT_ONCE,
        description="With 1, the default, events arrive in order, unless some are retried.",
    )


class NewEndpoint(EndpointChanges):
    url: Line


class Resend(Input):
    event: Line | None = Field(None, description="One event's id. Without it, all that were not delivered.")


_ALL_MISSED = Resend(event=None)


class DeliveryPaging(Paging):
    status: DeliveryStatus | None = None


class Endpoint(replies.Reply):
    id: UUID
    url: str
    event_types: list[str]
    requests_at_once: int


class EndpointWithSecret(Endpoint):
    secret: str


class Delivery(replies.Reply):
    event: UUID
    type: str
    status: DeliveryStatus
    tries: int
    tried_at: datetime | None
    next_try_at: datetime | None
    error: str


class Resent(replies.Reply):
    queued: int


@router.post("/webhooks", response={201: EndpointWithSecret})
def add_endpoint(request: HttpRequest, body: NewEndpoint) -> dict[str, Any]:
    """The answer holds the signing secret, which no GET returns."""
    endpoint = endpoints.add(body.url, body.event_types or (), body.requests_at_once or 1)
    return {**_describe(endpoint), "secret": endpoint.secret}


@router.get("/webhooks", response=Page[Endpoint])
def list_endpoints(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    return page(models.Endpoint.objects.all(), paging, _describe)


@router.get("/webhooks/{id}", response=Endpoint)
def get_endpoint(request: HttpRequest, id: str) -> dict[str, Any]:
    return _describe(_find(id))


@router.patch("/webhooks/{id}", response=Endpoint)
def change_endpoint(request: HttpRequest, id: str, body: EndpointChanges) -> dict[str, Any]:
    endpoint = _find(id)
    endpoints.change(
        endpoint,
        url=endpoint.url if body.url is None else body.url,
        event_types=endpoint.event_types if body.event_types is None else body.event_types,
        requests_at_once=body.requests_at_once,
    )
    return _describe(endpoint)


@router.delete("/webhooks/{id}", response=Endpoint)
def remove_endpoint(request: HttpRequest, id: str) -> dict[str, Any]:
    endpoint = _find(id)
    endpoints.remove(endpoint, now=clock.now(), actor=actor(request))
    return _describe(endpoint)


@router.post("/webhooks/{id}/secret", response=EndpointWithSecret)
def rotate_secret(request: HttpRequest, id: str, body: Input = NO_BODY) -> dict[str, Any]:
    """The old secret stops at once."""
    endpoint = _find(id)
    endpoints.rotate_secret(endpoint)
    return {**_describe(endpoint), "secret": endpoint.secret}


@router.get("/webhooks/{id}/deliveries", response=Page[Delivery])
def list_deliveries(request: HttpRequest, id: str, paging: Query[DeliveryPaging]) -> dict[str, Any]:
    webhooks = _find(id).webhooks.select_related("event")
    return page(webhooks.filter(status=paging.status) if paging.status else webhooks, paging, _delivery)


@router.post("/webhooks/{id}/resend", response=Resent)
def resend_webhooks(request: HttpRequest, id: str, body: Resend = _ALL_MISSED) -> dict[str, Any]:
    endpoint, now = _find(id), clock.now()
    if body.event is None:
        return {"queued": endpoints.resend_failed(endpoint, now=now, actor=actor(request))}
    webhook = lookups.one(endpoint.webhooks.all(), event=body.event)
    return {
        "queued": endpoints.resend(endpoint.webhooks.filter(pk=webhook.pk), now=now, actor=actor(request))
    }


def _find(endpoint_id: str) -> models.Endpoint:
    return lookups.one(models.Endpoint.objects.all(), pk=endpoint_id)


def _describe(endpoint: models.Endpoint) -> dict[str, Any]:
    return {
        "id": endpoint.id,
        "url": endpoint.url,
        "event_types": endpoint.event_types,
        "requests_at_once": endpoint.requests_at_once,
    }


def _delivery(webhook: models.Webhook) -> dict[str, Any]:
    return {
        "event": webhook.event_id,
        "type": webhook.event.type,
        "status": webhook.status,
        "tries": webhook.tries,
        "tried_at": webhook.tried_at,
        "next_try_at": webhook.due_at,
        "error": webhook.error,
    }
