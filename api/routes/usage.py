"""Meters, their events, and what a customer has used so far."""

from datetime import date
from typing import Any, Self
from uuid import UUID

from django.db import IntegrityError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import Field, ModelWrapValidatorHandler, ValidationError, model_validator

from api import errors, lookups, replies
from api.base import Input, takes_a_batch
from api.errors import ApiError
from api.fields import Instant, Line, Quantity, QuickId
from api.paging import Page, Paging, page
from core import clock, money
from customers import locking
from subscriptions import metering, models, tariffs, usage_intake

router = Router(tags=["Usage"])

# A full batch fits even if every character of its longest ids is written as a pair of escapes.
MOST_BYTES = 2 * 1024 * 1024


class NewMeter(Input):
    code: Line
    name: Line
    unit: Line | None = Field(None, description="Such as GB.")
    aggregation: models.Meter.Aggregation


class Meter(replies.Reply):
    code: str
    name: str
    unit: str
    aggregation: models.Meter.Aggregation


class UsageEvent(Input):
    id: QuickId = Field(
        description="Up to 200 characters. An id counts once, whichever customer or meter it names."
    )
    customer: QuickId
    meter: QuickId
    quantity: Quantity
    at: Instant | None = Field(None, description="Now if left out; at most 400 days ago.")


class UsageBatch(Input):
    events: list[UsageEvent] = Field(max_length=usage_intake.MOST_EVENTS)

    @model_validator(mode="wrap")
    @classmethod
    def _name_the_bad_event(cls, body: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(body)
        except ValidationError as error:
            match (fault := error.errors()[0])["loc"]:
                case ("events", int(index), str(field), *_rest):
                    event_id = str(body["events"][index].get("id", ""))
                    raise usage_intake.BadEvent(index, event_id, field[:100], errors.problem(fault)) from None
            raise


class Taken(replies.Reply):
    accepted: int
    duplicates: int


class Usage(replies.Reply):
    meter: str
    subscription: UUID
    quantity: str
    included: str
    amount: str = Field(description="What it costs so far, within the spending cap.")
    currency: str
    period_start: date
    period_end: date


@router.post("/meters", response={201: Meter})
def create_meter(request: HttpRequest, body: NewMeter) -> dict[str, Any]:
    meter = models.Meter(**body.model_dump(exclude_none=True))
    meter.clean_fields()
    try:
        meter.save(force_insert=True)
    except IntegrityError:
        raise ApiError(409, "meter_exists", _("A meter with this code already exists.")) from None
    return _describe(meter)


@router.get("/meters", response=Page[Meter])
def list_meters(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    return page(models.Meter.objects.all(), paging, _describe)


@router.post("/usage", response=Taken)
@takes_a_batch(MOST_BYTES)
def report_usage(request: HttpRequest, body: UsageBatch) -> dict[str, Any]:
    """It never waits for billing, and is safe to repeat. One bad event refuses the whole call with `bad_event`."""
    events = [
        usage_intake.Event(one.id, one.customer, one.meter, one.quantity, one.at) for one in body.events
    ]
    accepted = usage_intake.record(events, clock.now())
    return {"accepted": accepted, "duplicates": len(events) - accepted}


@router.get("/customers/{path:id}/usage", response=Page[Usage])
def get_usage(request: HttpRequest, id: str) -> dict[str, Any]:
    """Each meter that the customer's plans have, in its running period."""
    account = locking.snapshot(lookups.customer(id).id, now=clock.now())
    items: dict[str, dict[str, Any]] = {}
    for reading in metering.readings(account):
        # Of two subscriptions with one meter, the first gets today's usage.
        if reading.is_running and account.today < reading.period.end and reading.meter.code not in items:
            items[reading.meter.code] = {
                "meter": reading.meter.code,
                "subscription": reading.period.subscription_id,
                "quantity": tariffs.plain(reading.quantity),
                "included": tariffs.plain(reading.tariff.included),
                "amount": money.to_text(reading.amount),
                "currency": account.customer.currency,
                "period_start": reading.period.start,
                "period_end": reading.period.end,
            }
    return {"items": list(items.values()), "next": None}


def _describe(meter: models.Meter) -> dict[str, Any]:
    return {name: getattr(meter, name) for name in Meter.model_fields}
