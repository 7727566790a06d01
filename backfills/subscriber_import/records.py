"""The memory of earlier imports."""

from datetime import date
from typing import Any

from backfills.models import ImportRecord
from customers.batch import Account
from subscriptions.models import Plan


def recall(account: Account, plan: Plan | None = None) -> dict[str, Any] | None:
    """What the file last set on the customer or, given a plan, on that subscription; None if it never has."""
    record = _find(account, plan)
    return record.values if record else None


def remember(account: Account, plan: Plan | None = None, /, **values: Any) -> None:
    record = _find(account, plan) or account.add(ImportRecord(plan_id=plan.id if plan else None))
    record.values = record.values | as_stored(values)


def as_stored(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value.isoformat() if isinstance(value, date) else value for name, value in values.items()}


def _find(account: Account, plan: Plan | None) -> ImportRecord | None:
    plan_id = plan.id if plan else None
    return next((record for record in account.rows(ImportRecord) if record.plan_id == plan_id), None)
