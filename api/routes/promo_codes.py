from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db import IntegrityError
from django.db.models import prefetch_related_objects
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import Field, StrictBool, StrictInt

from api import lookups, replies
from api.base import Input
from api.errors import ApiError, Invalid
from api.fields import Amount, Currency, Day, Line, Percent
from api.paging import Page, Paging, read_page
from core import money
from reports import promo_costs
from subscriptions import models

router = Router(tags=["Promo codes"])


class PromoCodeLimits(Input):
    expires_on: Day | None = Field(None, description="The last day to use it.")
    max_uses: StrictInt | None = Field(None, ge=1)


class NewPromoCode(PromoCodeLimits):
    code: Line = Field(description="Letter case does not matter.")
    percent: Percent | None = Field(None, description="A whole number. Give this or `amount`.")
    amount: Amount | None = Field(None, description="Off each period.")
    currency: Currency | None = Field(None, description="Of `amount`. By default, that of its plans.")
    periods: StrictInt | None = Field(
        None, ge=1, le=models.MOST_DISCOUNTED_PERIODS, description="For good if left out."
    )
    plans: list[Line] | None = Field(None, max_length=100, description="For any plan if left out.")
    new_customers_only: StrictBool | None = None


class Cost(replies.Reply):
    currency: str
    amount: str


class PromoCode(replies.Reply):
    code: str
    percent: int | None
    amount: str | None
    currency: str | None
    periods: int | None
    plans: list[str]
    expires_on: date | None
    max_uses: int | None
    new_customers_only: bool
    uses: int
    cost: list[Cost] = Field(description="What it has taken off invoices, in each currency.")


@router.post("/promo-codes", response={201: PromoCode})
def create_promo_code(request: HttpRequest, body: NewPromoCode) -> dict[str, Any]:
    plans = [lookups.plan(code) for code in set(body.plans or ())]
    if any(plan.is_add_on for plan in plans):
        raise Invalid({"plans": _("Name base plans. A code comes off their add-ons too.")})
    promo = models.PromoCode(**body.model_dump(exclude={"plans"}, exclude_none=True))
    if body.amount is not None and plans:
        promo.currency = promo.currency or plans[0].currency
        if any(plan.currency != promo.currency for plan in plans):
            raise Invalid({"plans": _("An amount comes off plans in its own currency only.")})
    promo.full_clean(validate_unique=False, validate_constraints=False)
    try:
        promo.save(force_insert=True)
    except IntegrityError:
        raise ApiError(409, "promo_code_exists", _("This promo code already exists.")) from None
    promo.plans.set(plans)
    return _describe_all([promo])[0]


@router.get("/promo-codes", response=Page[PromoCode])
def list_promo_codes(request: HttpRequest, paging: Query[Paging]) -> dict[str, Any]:
    promos, cursor = read_page(models.PromoCode.objects.all(), paging)
    return {"items": _describe_all(promos), "next": cursor}


@router.get("/promo-codes/{code}", response=PromoCode)
def get_promo_code(request: HttpRequest, code: str) -> dict[str, Any]:
    return _describe_all([_find(code)])[0]


@router.patch("/promo-codes/{code}", response=PromoCode)
def limit_promo_code(request: HttpRequest, code: str, body: PromoCodeLimits) -> dict[str, Any]:
    """Null lifts a limit, and a day in the past stops the code. Discounts that it has given go on."""
    promo, given = _find(code), body.model_dump(exclude_unset=True)
    for name, value in given.items():
        setattr(promo, name, value)
    promo.clean_fields()
    promo.save(update_fields=list(given))
    return _describe_all([promo])[0]


def _find(code: str) -> models.PromoCode:
    return lookups.one(models.PromoCode.objects.all(), code=models.PromoCode.spelled(code))


def _describe_all(promos: Sequence[models.PromoCode]) -> list[dict[str, Any]]:
    prefetch_related_objects(promos, "plans")
    tallies = promo_costs.by_code([promo.code for promo in promos])
    return [
        {
            "code": promo.code,
            "percent": promo.percent,
            "amount": promo.amount and money.to_text(promo.amount),
            "currency": promo.currency or None,
            "periods": promo.periods,
            "plans": sorted(plan.code for plan in promo.plans.all()),
            "expires_on": promo.expires_on,
            "max_uses": promo.max_uses,
            "new_customers_only": promo.new_customers_only,
            "uses": tallies[promo.code].uses.total(),
            "cost": [
                {"currency": currency, "amount": money.to_text(cost)}
                for currency, cost in sorted(tallies[promo.code].cost.items())
            ],
        }
        for promo in promos
    ]
