"""What the histories sell: as the reference knows it, and as rows of the product."""

from datetime import date
from math import inf

from dunning.models import Policy
from subscriptions import models
from tests.histories.reference import Code, Discount, Meter, Plan, Tariff
from tests.support.factories import PlanFactory

METERS = {
    meter.code: meter for meter in (Meter("calls", "sum"), Meter("storage", "max"), Meter("agents", "last"))
}
FEW_CALLS = Tariff(METERS["calls"], 0, ((None, "0.333333"),))
CALLS = Tariff(METERS["calls"], 100, ((50, "9"), (200, "1"), (None, "0.5")))
STORAGE = Tariff(METERS["storage"], 10, ((None, "2.5"),))
AGENTS = Tariff(METERS["agents"], 2, ((100, "3"), (None, "0")))

PLANS = {
    plan.code: plan
    for plan in (
        Plan("weekly", 30_000, months=0, can_pause=True, tariffs=(FEW_CALLS,)),
        Plan("start", 50_000, months=1, can_pause=True),
        Plan("pro", 100_000, months=1, can_pause=True, tariffs=(CALLS, STORAGE)),
        Plan("team", 177_777, months=1, trial_days=10, group="big", can_pause=True, tariffs=(AGENTS, CALLS)),
        Plan("quarterly", 270_000, months=3, group="big"),
        Plan("yearly", 2_000_000, months=12, group="big", can_pause=True, tariffs=(CALLS, STORAGE)),
    )
}
# Cheapest first, as the admin's form takes them.
ADD_ONS = {
    plan.code: plan
    for plan in (
        Plan("bots", 0, months=0, tariffs=(AGENTS,)),
        Plan("disk", 28_000, months=1, tariffs=(Tariff(METERS["storage"], 50, ((None, "1.25"),)),)),
        Plan("support", 120_001, months=12),
    )
}
CODES = {
    code.discount.code: code
    for code in (
        Code(Discount(percent=50, periods=2, code="HALF"), most_uses=1),
        Code(Discount(percent=10, code="EVER")),
        Code(Discount(percent=25, code="BIG", plans=("pro", "yearly"))),
        Code(Discount(off=60_000, periods=3, code="SIX")),
        Code(Discount(off=15_000, code="PRO", plans=("pro", "team")), expires_on=date(2027, 4, 1)),
        Code(Discount(percent=100, periods=1, code="NEW"), new_only=True),
    )
}
# By the plan whose rates a consent names.
CONSENTS = {
    "all": {"rates": ["*"], "covers_one_offs": True},
    "pro": {"rates": ["calls 100 50=9.00 200=1.00 =0.50", "storage 10 =2.50"]},
    "weekly": {"rates": ["calls 0 =0.333333"]},
    "plans": {},
}


def quoted(rates):
    """The tariff that a consent names. A change confirmed in the portal adds its own."""
    meter, included, *tiers = rates.split()
    ends_and_prices = (tier.split("=") for tier in tiers)
    return Tariff(
        METERS[meter],
        int(included),
        tuple((int(end) if end else None, price) for end, price in ends_and_prices),
    )


def store():
    """Returns the product's plans and policies by their codes."""
    for meter in METERS.values():
        models.Meter.objects.create(code=meter.code, name=meter.code, aggregation=meter.counts)
    plans = {plan.code: _store_plan(plan) for plan in (*PLANS.values(), *ADD_ONS.values())}
    for code in CODES.values():
        discount = code.discount
        models.PromoCode.objects.create(
            code=discount.code,
            percent=discount.percent or None,
            amount=discount.off or None,
            currency="RUB" if discount.off else "",
            periods=None if discount.periods == inf else discount.periods,
            expires_on=None if code.expires_on == date.max else code.expires_on,
            max_uses=code.most_uses,
            new_customers_only=code.new_only,
        ).plans.set(plans[name] for name in discount.plans)
    return plans, {one.code: one for one in Policy.objects.all()}


def _store_plan(plan):
    models.Plan.objects.filter(code=plan.code).delete()
    interval, count = {0: ("week", 1), 12: ("year", 1)}.get(plan.months, ("month", plan.months))
    return PlanFactory(
        code=plan.code,
        price=plan.price,
        interval=interval,
        interval_count=count,
        trial_days=plan.trial_days,
        kind="add_on" if plan.code in ADD_ONS else "base",
        group=plan.group,
        can_pause=plan.can_pause,
        usage=[
            {
                "meter": tariff.meter.code,
                "included": str(tariff.included),
                "tiers": [
                    {"up_to": up_to and str(up_to), "unit_price": price} for up_to, price in tariff.tiers
                ],
            }
            for tariff in plan.tariffs
        ],
    )
