"""Notes that a customer used the product. They are evidence for disputes, and bill nothing."""

from datetime import datetime, timedelta
from ipaddress import ip_address
from typing import Annotated, Any
from uuid import UUID

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router, Status
from pydantic import AfterValidator, Field

from api import lookups, replies
from api.base import Input
from api.errors import Invalid
from api.fields import Instant, Line
from api.paging import Page, Paging, page
from core import clock
from customers import locking
from payments.models import ActivityNote

router = Router(tags=["Customers"])

OLDEST = timedelta(days=3 * 366)
# The product's clock may run a little ahead of ours.
AHEAD = timedelta(days=1)


def _address(text: str) -> str:
    try:
        return str(ip_address(text.partition("%")[0]))
    except ValueError:
        raise ValueError(_("Give an IPv4 or IPv6 address.")) from None


class Activity(Input):
    text: Line = Field(description="Such as: Signed in and exported 3 reports.")
    at: Instant | None = Field(None, description="Now if left out.")
    ip: Annotated[str, AfterValidator(_address)] | None = None


class Note(replies.Reply):
    id: UUID
    at: datetime
    text: str
    ip: str


@router.post("/customers/{path:id}/activity", response={201: Note})
def note_activity(request: HttpRequest, id: str, body: Activity) -> Status[dict[str, Any]]:
    customer, now = lookups.customer(id), clock.now()
    note = ActivityNote(at=body.at or now, text=body.text, ip_address=body.ip or "")
    note.clean_fields(exclude=["customer"])
    if not now - OLDEST <= note.at <= now + AHEAD:
        raise Invalid({"at": _("The time cannot be in the future or over three years ago.")})
    with locking.locked(customer.id, now=now, wake=False) as account:
        account.add(note)
    return Status(201, _describe(note))


@router.get("/customers/{path:id}/activity", response=Page[Note])
def list_activity(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    return page(ActivityNote.objects.filter(customer=lookups.customer(id)), paging, _describe, by="at")


def _describe(note: ActivityNote) -> dict[str, Any]:
    return {"id": note.id, "at": note.at, "text": note.text, "ip": note.ip_address}
