from payments.models.attempts import Attempt, ReceivedCallback
from payments.models.cards import Card, Consent
from payments.models.money import Allocation, Outflow, Payment

__all__ = ["Allocation", "Attempt", "Card", "Consent", "Outflow", "Payment", "ReceivedCallback"]
