from subscriptions.models.agreements import Concession, Terms
from subscriptions.models.periods import Period
from subscriptions.models.plans import Plan
from subscriptions.models.subscriptions import MAX_QUANTITY, Access, Collection, Reason, Status, Subscription

__all__ = [
    "MAX_QUANTITY",
    "Access",
    "Collection",
    "Concession",
    "Period",
    "Plan",
    "Reason",
    "Status",
    "Subscription",
    "Terms",
]
