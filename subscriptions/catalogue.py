"""The plans and meters, loaded once for a batch."""

from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import compiled
from core.refusals import Refusal
from customers.batch import Account, Batch
from subscriptions.models import Meter, Plan


class UnknownPlan(Refusal):
    code = "unknown_plan"
    message = _("There is no such plan.")


def load_plans() -> dict[UUID, Plan]:
    return {plan.id: plan for plan in compiled.select(Plan, Q())}


def plan(account: Account, plan_id: UUID) -> Plan:
    return account.batch.shared(load_plans)[plan_id]


def plan_by_code(account: Account, code: str) -> Plan | None:
    return next((plan for plan in account.batch.shared(load_plans).values() if plan.code == code), None)


def plan_with_code(account: Account, code: str) -> Plan:
    if found := plan_by_code(account, code):
        return found
    raise UnknownPlan


def load_meters() -> dict[UUID, Meter]:
    return {meter.id: meter for meter in compiled.select(Meter, Q())}


def meter_with_code(account: Account, code: str) -> Meter:
    return next(meter for meter in account.batch.shared(load_meters).values() if meter.code == code)


def has_usage(batch: Batch) -> bool:
    """Whether any plan bills usage. If none does, nothing about usage is ever loaded."""
    return any(plan.usage for plan in batch.shared(load_plans).values())
