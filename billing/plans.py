"""What may no longer change in a plan once somebody holds it."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from invoices.models import Accrual
from payments.models import Attempt
from subscriptions.models import Meter, Plan, Subscription, Terms, UsageDay

FROZEN_IN_USE = ["code", "currency", "interval", "interval_count", "kind"]


def in_use(plan: Plan) -> bool:
    holders: list[Any] = [Subscription, Terms, Accrual]
    held = any(model.objects.filter(plan=plan).exists() for model in holders)
    return held or Attempt.objects.filter(trial_plan=plan).exists()


def meter_in_use(meter: Meter) -> bool:
    """If so, its code and its way of counting are fixed."""
    on_a_plan = Plan.objects.filter(usage__contains=[{"meter": meter.code}]).exists()
    return on_a_plan or UsageDay.objects.filter(meter=meter).exists()


def check_edit(plan: Plan) -> None:
    """Raises `ValidationError` if this unsaved edit would change what a holder agreed to. Clean the plan first."""
    stored = Plan.objects.filter(pk=plan.pk).first()
    if stored is None or not in_use(stored):
        return
    frozen = _("This cannot change once somebody holds the plan. Make a new plan.")
    faults = {name: frozen for name in FROZEN_IN_USE if getattr(plan, name) != getattr(stored, name)}
    for code, old in stored.tariffs.items():
        if code not in plan.tariffs or plan.tariffs[code].is_ever_dearer_than(old):
            faults["usage"] = _(
                "Once somebody holds the plan, “%(code)s” can only get cheaper. For higher rates, make a new plan."
            ) % {"code": code}
    if faults:
        raise ValidationError(faults)
