"""What a sandbox hands to a live system, as the file that `catalogue` loads.

Promo codes and customers' own policies stay behind: in a sandbox they are made for trying things.
"""

import json
from collections.abc import Iterable
from typing import Any

import tomli_w
from django.db.models import Model

from core import money
from dunning import policies
from dunning.models import Policy, PolicyAssignment
from notifications import wording
from notifications.models import Wording
from subscriptions.models import Meter, Plan

_HEADING = (
    "# Dozhim: plans, policies and wording. Load it in Settings, or with `dozhim load_catalogue FILE`.\n\n"
)


def as_toml() -> str:
    return _HEADING + tomli_w.dumps(document())


def document() -> dict[str, dict[str, Any]]:
    rules = policies.load_catalogue()
    known = {policy.id: policy for policy in Policy.objects.order_by("code")}
    assigned = {target: known[policy_id].code for target, policy_id in rules.general.items()}
    own: dict[str, Any] = {}
    for one in Wording.objects.order_by("kind", "language"):
        own.setdefault(one.kind, {})[one.language] = _values(one, wording.PARTS)
    return {
        "meters": {meter.code: _values(meter, _fields(Meter)) for meter in Meter.objects.order_by("code")},
        "plans": {
            plan.code: _plan(plan, assigned.get(plan.id, "")) for plan in Plan.objects.order_by("code")
        },
        "policies": {
            policy.code: {"name": policy.name, **_values(rules.latest[policy.id], policies.RULES)}
            for policy in known.values()
        },
        "defaults": {way: assigned[way] for way in PolicyAssignment.Default.values},
        "wording": own,
    }


def _plan(plan: Plan, policy: str) -> dict[str, Any]:
    usage = [
        one
        | {
            "tiers": [
                {name: value for name, value in tier.items() if value is not None} for tier in one["tiers"]
            ]
        }
        for one in plan.usage
    ]
    features = json.dumps(plan.features, ensure_ascii=False) if _holds_null(plan.features) else plan.features
    terms = {"price": money.to_text(plan.price), "features": features, "usage": usage, "policy": policy}
    return _values(plan, _fields(Plan)) | terms


def _fields(model: type[Model]) -> list[str]:
    return [field.name for field in model._meta.concrete_fields if field.editable and field.name != "code"]


def _values(row: Model, names: Iterable[str]) -> dict[str, Any]:
    """An empty value is written out, so that it clears what the other system holds."""
    return {name: "" if getattr(row, name) is None else getattr(row, name) for name in names}


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_null, value.values() if isinstance(value, dict) else value))
    return value is None
