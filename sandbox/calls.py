"""The API's calls that exist only in sandbox mode."""

from datetime import date, datetime, time
from typing import Annotated, Any, Literal
from uuid import UUID

from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext as _
from ninja import Query, Router, Schema
from pydantic import Field, StrictBool

from api import lookups
from api.base import Input, outside_transaction
from api.errors import Invalid
from api.paging import CustomerPaging, Page, read_page
from core import clock, money
from customers.models import Customer
from payments.methods import cards
from sandbox import gateway, travel
from sandbox.cards import save_test_card
from sandbox.models import Clock, TestCharge

MOST_OUTCOMES = 1000
# The morning's charges, letters and suspensions are done by then.
NOON = time(12)

router = Router(tags=["sandbox"])


class Move(Input):
    to: str = Field(
        description="An ISO instant. With no offset it is in the seller's time zone; a bare date is noon there."
    )
    run: StrictBool = Field(True, description="False jumps, like an outage: nothing runs on the way.")


class Reading(Schema):
    now: datetime
    follows_real_time: bool


class NewCard(Input):
    outcomes: Annotated[list[str], Field(min_length=1, max_length=MOST_OUTCOMES)] = Field(
        description=f"Each charge takes the next and the last repeats: {', '.join(gateway.OUTCOMES)}."
    )
    kind: Literal["card", "sbp"] = "card"


class SavedTestCard(Schema):
    kind: str
    bank: str
    brand: str
    last4: str
    outcomes: list[str]


class Charge(Schema):
    id: UUID
    customer: str | None
    at: datetime
    amount: str
    currency: str
    pending: bool
    succeeded: bool
    decline: str | None


@router.get("/clock", response=Reading)
def read_clock(request: HttpRequest) -> dict[str, Any]:
    """The billing clock that all processes read."""
    return {"now": clock.now(), "follows_real_time": Clock.load().at is None}


@router.post("/clock", response=Reading)
@outside_transaction
def move_clock(request: HttpRequest, body: Move) -> dict[str, Any]:
    """Move the clock, doing the work that falls due on the way. It then stands still."""
    travel.move(_instant(body.to), run=body.run)
    return read_clock(request)


@router.put("/customers/{path:id}/card", response=SavedTestCard)
def save_card(request: HttpRequest, id: str, body: NewCard) -> dict[str, Any]:
    """Save a test card or SBP account, with consent, in place of the customer's card."""
    if not set(body.outcomes) <= set(gateway.OUTCOMES):
        known = ", ".join(gateway.OUTCOMES)
        raise Invalid({"outcomes": _("Each outcome is one of: %(known)s.") % {"known": known}})
    with lookups.acting(request, lookups.customer(id).id) as account:
        card = save_test_card(account, body.outcomes, body.kind)
    return {**cards.describe(card), "outcomes": body.outcomes}


@router.get("/charges", response=Page[Charge])
def list_charges(request: HttpRequest, paging: Query[CustomerPaging]) -> dict[str, Any]:
    """The test gateway's own books, apart from ours."""
    charges = TestCharge.objects.all()
    if paging.customer is not None:
        charges = charges.filter(customer_key__in=Customer.objects.filter(external_id=paging.customer))
    page, cursor = read_page(charges, paging)
    payers = Customer.objects.filter(pk__in=[charge.customer_key for charge in page])
    names = dict(payers.values_list("pk", "external_id"))
    items = [
        {
            "id": charge.id,
            "customer": names.get(charge.customer_key),
            "at": charge.at,
            "amount": money.to_text(charge.amount),
            "currency": charge.currency,
            "pending": not (finished := gateway.has_finished(charge)),
            "succeeded": finished and not charge.decline,
            "decline": (finished and charge.decline) or None,
        }
        for charge in page
    ]
    return {"items": items, "next": cursor}


def _instant(text: str) -> datetime:
    try:
        try:
            moment = datetime.combine(date.fromisoformat(text), NOON)
        except ValueError:
            moment = datetime.fromisoformat(text)
    except ValueError:
        problem = _("Give an ISO instant, such as 2027-03-01T10:00:00+03:00, or a date.")
        raise Invalid({"to": problem}) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.get_default_timezone())
