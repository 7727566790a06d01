"""What may no longer change in a plan once somebody holds it."""

from typing import Any

from invoices.models import Accrual
from payments.models import Attempt
from subscriptions.models import Plan, Subscription, Terms

FROZEN_IN_USE = ["code", "currency", "interval", "interval_count"]


def in_use(plan: Plan) -> bool:
    holders: list[Any] = [Subscription, Terms, Accrual]
    held = any(model.objects.filter(plan=plan).exists() for model in holders)
    return held or Attempt.objects.filter(trial_plan=plan).exists()
