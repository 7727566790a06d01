from payments.models import bank
from payments.models.attempts import Attempt, ReceivedCallback
from payments.models.cards import Card, Consent
from payments.models.followups import Followup
from payments.models.money import Allocation, Outflow, Payment

__all__ = [
    "Allocation",
    "Attempt",
    "Card",
    "Consent",
    "Followup",
    "Outflow",
    "Payment",
    "ReceivedCallback",
    "bank",
]
