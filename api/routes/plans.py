import json
from typing import Annotated, Any

from django.db import IntegrityError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt

from api import lookups, replies
from api.base import Input
from api.errors import ApiError
from api.fields import Amount, Line, number_as_text
from api.paging import Page, Paging, page
from core import money
from subscriptions import models

router = Router(tags=["Plans"])


def _plain_json(features: Any) -> Any:
    """The body's fractions were read as decimals, which a JSON column does not take."""
    return json.loads(json.dumps(features, default=float, allow_nan=False))


class NewPlan(Input):
    code: Line
    name: Line
    price: Amount = Field(description="Per seat and period, VAT included.")
    interval: models.Plan.Interval
    interval_count: StrictInt | None = None
    currency: Line | None = Field(None, json_schema_extra={"enum": [*money.CURRENCIES]})
    vat: Annotated[Line, BeforeValidator(number_as_text)] | None = Field(
        None, json_schema_extra={"enum": [*money.VAT_RATES]}
    )
    trial_days: StrictInt | None = None
    trial_needs_card: StrictBool | None = None
    is_public: StrictBool | None = Field(None, description="Whether customers can choose it in the portal.")
    features: Annotated[Any, AfterValidator(_plain_json)] = Field(
        None, description="A list of names, or an object of names and values.", examples=[["export"]]
    )


class Plan(replies.Reply):
    code: str
    name: str
    price: str
    currency: str
    interval: str
    interval_count: int
    vat: str
    trial_days: int
    trial_needs_card: bool
    is_public: bool
    features: list[str] | dict[str, Any]


@router.post("/plans", response={201: Plan})
def create_plan(request: HttpRequest, body: NewPlan) -> dict[str, Any]:
    plan = models.Plan(**body.model_dump(exclude_none=True))
    plan.full_clean(validate_unique=False, validate_constraints=False)
    try:
        plan.save(force_insert=True)
    except IntegrityError:
        raise ApiError(409, "plan_exists", _("A plan with this code already exists.")) from None
    return _describe(plan)


@router.get("/plans", response=Page[Plan])
def list_plans(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    return page(models.Plan.objects.all(), paging, _describe)


@router.get("/plans/{code}", response=Plan)
def get_plan(request: HttpRequest, code: str) -> dict[str, Any]:
    return _describe(lookups.one(models.Plan.objects.all(), code=code))


def _describe(plan: models.Plan) -> dict[str, Any]:
    return {name: getattr(plan, name) for name in Plan.model_fields} | {"price": money.to_text(plan.price)}
