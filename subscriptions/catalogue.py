"""The plans, loaded once for a batch."""

from uuid import UUID

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import compiled
from core.refusals import Refusal
from customers.batch import Account
from subscriptions.models import Plan


class UnknownPlan(Refusal):
    code = "unknown_plan"
    message = _("There is no such plan.")


def load_plans() -> dict[UUID, Plan]:
    return {plan.id: plan for plan in compiled.select(Plan, Q())}


def plan(account: Account, plan_id: UUID) -> Plan:
    return account.batch.shared(load_plans)[plan_id]


def plan_by_code(account: Account, code: str) -> Plan | None:
    return next((plan for plan in account.batch.shared(load_plans).values() if plan.code == code), None)
