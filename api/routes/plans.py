import json
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from django.db import IntegrityError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import AfterValidator, Field, PlainSerializer, StrictBool, StrictInt, WithJsonSchema

from api import lookups, replies
from api.base import Input
from api.errors import ApiError, Invalid
from api.fields import Amount, Currency, Day, Line, Quantity, VatRate, one_of
from api.paging import Page, Paging, page
from billing import plans
from core import aftermath, clock, money
from dunning import policies
from subscriptions import models, tariffs

router = Router(tags=["Plans"])


def _plain_json(features: Any) -> Any:
    """The body's fractions were read as decimals, which a JSON column does not take."""
    if not isinstance(features, list | dict):
        raise ValueError(_("A list of names, or an object of names and values."))
    return json.loads(json.dumps(features, default=float, allow_nan=False))


Features = Annotated[
    Any,
    AfterValidator(_plain_json),
    WithJsonSchema({"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "object"}]}),
]
StoredNumber = Annotated[Quantity, PlainSerializer(lambda number: tariffs.plain(Decimal(number)))]


class NewTier(Input):
    up_to: StoredNumber | None = Field(
        None, description="Counted from zero, the included units too. The last tier's is null."
    )
    unit_price: StoredNumber = Field(description="Up to six decimals, VAT included.")


class NewTariff(Input):
    meter: Line
    included: StoredNumber | None = None
    tiers: list[NewTier] = Field(min_length=1, max_length=tariffs.MOST_TIERS)


class PlanChanges(Input):
    code: Line | None = None
    name: Line | None = None
    price: Amount | None = Field(None, description="Subscriptions keep the price that they have.")
    interval: models.Plan.Interval | None = None
    interval_count: StrictInt | None = None
    currency: Currency | None = None
    vat: VatRate | None = None
    next_vat: VatRate | None = Field(None, description="Takes the place of `vat` from `next_vat_from`.")
    next_vat_from: Day | None = None
    trial_days: StrictInt | None = None
    trial_needs_card: StrictBool | None = None
    is_public: StrictBool | None = Field(None, description="Whether customers can choose it in the portal.")
    features: Features | None = Field(
        None, description="A list of names, or an object of names and values.", examples=[["export"]]
    )
    kind: Annotated[models.Plan.Kind, one_of(models.Plan.Kind.values)] | None = None
    group: Line | None = Field(None, description="A customer holds one plan of a group at a time.")
    can_pause: StrictBool | None = None
    usage: list[NewTariff] | None = Field(None, max_length=tariffs.MOST_METERS)


class NewPlan(PlanChanges):
    code: Line
    name: Line
    price: Amount = Field(description="Per seat and period, VAT included.")
    interval: models.Plan.Interval


class Tier(replies.Reply):
    up_to: str | None
    unit_price: str


class Tariff(replies.Reply):
    meter: str
    included: str
    tiers: list[Tier]


class Plan(replies.Reply):
    code: str
    name: str
    price: str
    currency: str
    interval: str
    interval_count: int
    vat: str
    next_vat: str | None
    next_vat_from: date | None
    trial_days: int
    trial_needs_card: bool
    is_public: bool
    features: list[str] | dict[str, Any]
    kind: str
    group: str | None
    can_pause: bool
    usage: list[Tariff]


@router.post("/plans", response={201: Plan})
def create_plan(request: HttpRequest, body: NewPlan) -> dict[str, Any]:
    return _save(models.Plan(**body.model_dump(exclude_none=True)))


@router.get("/plans", response=Page[Plan])
def list_plans(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    return page(models.Plan.objects.all(), paging, _describe)


@router.get("/plans/{code}", response=Plan)
def get_plan(request: HttpRequest, code: str) -> dict[str, Any]:
    return _describe(lookups.one(models.Plan.objects.all(), code=code))


@router.patch("/plans/{code}", response=Plan)
def change_plan(request: HttpRequest, code: str, body: PlanChanges) -> dict[str, Any]:
    """Changes only the fields given; null clears one that may be empty. Once somebody holds the plan, its code,
    kind, currency and interval are fixed, and its meters can only get cheaper."""
    plan = lookups.one(models.Plan.objects.select_for_update(no_key=True), code=code)
    if "usage" in body.model_fields_set:
        plans.note_new_rates(plan)
    for name, value in body.model_dump(exclude_unset=True).items():
        field = next(field for field in plan._meta.fields if field.name == name)
        if value is None and not field.blank:
            raise Invalid({name: str(field.error_messages["null"])})
        setattr(plan, name, field.get_default() if value is None else value)
    return _save(plan)


def _save(plan: models.Plan) -> dict[str, Any]:
    plan.full_clean(validate_unique=False, validate_constraints=False)
    plans.check_edit(plan)
    if not models.Plan.objects.filter(pk=plan.pk, code=plan.code, kind=plan.kind).exists():
        # Policies name their fallback plan by its code.
        aftermath.after_commit(lambda: policies.wake_everyone(clock.now()))
    try:
        plan.save()
    except IntegrityError:
        raise ApiError(409, "plan_exists", _("A plan with this code already exists.")) from None
    return _describe(plan)


def _describe(plan: models.Plan) -> dict[str, Any]:
    return {name: getattr(plan, name) for name in Plan.model_fields} | {
        "price": money.to_text(plan.price),
        "next_vat": plan.next_vat or None,
        "group": plan.group or None,
    }
