from subscriptions.models.agreements import FOR_GOOD, Concession, Terms
from subscriptions.models.periods import Period
from subscriptions.models.plans import Meter, Plan
from subscriptions.models.promo_codes import MOST_DISCOUNTED_PERIODS, PromoCode
from subscriptions.models.subscriptions import MAX_QUANTITY, Access, Collection, Reason, Status, Subscription
from subscriptions.models.usage import UsageArrival, UsageDay, UsageEvent, UsagePeriod

__all__ = [
    "FOR_GOOD",
    "MAX_QUANTITY",
    "MOST_DISCOUNTED_PERIODS",
    "Access",
    "Collection",
    "Concession",
    "Meter",
    "Period",
    "Plan",
    "PromoCode",
    "Reason",
    "Status",
    "Subscription",
    "Terms",
    "UsageArrival",
    "UsageDay",
    "UsageEvent",
    "UsagePeriod",
]
