"""A customer's letters and timeline."""

import re
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router

from api import lookups, replies
from api.base import key_of
from api.paging import Page, Paging, page, read_page
from billing.forecasts import forecast
from core import clock
from customers import links, locking
from customers.batch import SYSTEM
from customers.models import Customer, TimelineEntry
from notifications.models import Message

router = Router(tags=["Customers"])


class Letter(replies.Reply):
    kind: str
    sent_at: datetime
    recipients: str
    subject: str
    text: str


class Happening(replies.Reply):
    at: datetime
    kind: str
    reason: str
    actor: str
    planned: bool


@router.get("/customers/{path:id}/messages", response=Page[Letter])
def list_letters(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    """The letters that were sent. A read-only key does not see the keys in their links."""
    sent = Message.mailed().filter(customer=lookups.customer(id)).defer("html")

    def describe(message: Message) -> dict[str, Any]:
        letter = {name: getattr(message, name) for name in Letter.model_fields}
        if key_of(request).read_only:
            # Whoever holds the key in a link can act as the customer.
            letter["text"] = links.without_keys(message.text)
        return letter

    return page(sent, paging, describe, by="sent_at")


@router.get("/customers/{path:id}/timeline", response=Page[Happening])
def read_timeline(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    """What happened, then what is planned for the next 45 days if nobody pays."""
    customer = lookups.customer(id)
    items, skipped = [], 0
    # Planned items are not rows, so a cursor among them is a count.
    if among_planned := re.fullmatch(r"planned-([0-9]{1,6})", paging.start):
        skipped = int(among_planned[1])
    else:
        past, cursor = read_page(TimelineEntry.objects.filter(customer=customer), paging, by="at")
        items = [_describe(entry, customer, entry.actor) for entry in past]
        if cursor:
            return {"items": items, "next": cursor}
    # The error that parks a customer would stop the forecast too, and nothing is planned until it is mended.
    planned = (
        [] if customer.parked_count else forecast.forecast(locking.snapshot(customer.id, now=clock.now()))
    )
    end = skipped + paging.limit - len(items)
    items += [_describe(step, customer, SYSTEM) for step in planned[skipped:end]]
    return {"items": items, "next": f"planned-{end}" if end < len(planned) else None}


def _describe(entry: TimelineEntry | forecast.Planned, customer: Customer, actor: str) -> dict[str, Any]:
    return {
        "at": entry.at,
        "kind": entry.kind,
        "reason": entry.text(customer.currency),
        "actor": actor,
        "planned": isinstance(entry, forecast.Planned),
    }
