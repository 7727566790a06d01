"""What may no longer change in a plan once somebody holds it."""

from typing import Any

from payments.models import Attempt
from subscriptions.models import Period, Plan, PlanChange, Subscription

FROZEN_IN_USE = ["code", "currency", "interval", "interval_count"]


def in_use(plan: Plan) -> bool:
    holders: list[Any] = [Subscription, PlanChange, Period]
    held = any(model.objects.filter(plan=plan).exists() for model in holders)
    return held or Attempt.objects.filter(trial_plan=plan).exists()
