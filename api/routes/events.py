import re
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from api import replies
from api.paging import BadCursor, CustomerPaging, Page
from notifications import feed, models

router = Router(tags=["Events"])


class Event(replies.Reply):
    id: UUID
    position: int
    type: str
    timestamp: str = Field(json_schema_extra={"format": "date-time"})
    data: dict[str, Any]


@router.get("/events", response=Page[Event])
def list_events(request: HttpRequest, paging: Query[CustomerPaging]) -> dict[str, Any]:
    """What webhooks carry. `after` is the last `position` you handled; no event ever appears behind it."""
    if not re.fullmatch(r"[0-9]{0,18}", paging.start):
        raise BadCursor
    # The reader does not depend on a worker to have placed them.
    feed.place_all_events()
    later = models.Event.objects.filter(position__gt=int(paging.start or 0))
    found = list(paging.narrow(later).order_by("position")[: paging.limit + 1])
    shown = found[: paging.limit]
    cursor = str(shown[-1].position) if len(found) > paging.limit else None
    return {"items": [feed.describe(event) for event in shown], "next": cursor}
