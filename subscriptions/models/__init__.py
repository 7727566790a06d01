from subscriptions.models.periods import Period, PlanChange
from subscriptions.models.plans import Plan
from subscriptions.models.subscriptions import MAX_QUANTITY, Access, Collection, Reason, Status, Subscription

__all__ = [
    "MAX_QUANTITY",
    "Access",
    "Collection",
    "Period",
    "Plan",
    "PlanChange",
    "Reason",
    "Status",
    "Subscription",
]
