from payments.models import bank
from payments.models.attempts import Attempt, OrderKey, ReceivedCallback
from payments.models.cards import Card, Consent
from payments.models.disputes import ActivityNote, Dispute, DisputeScan
from payments.models.followups import Followup
from payments.models.gateways import CardDeletion, Difference, GatewayState
from payments.models.imported import ImportedCharge
from payments.models.money import Allocation, Outflow, Payment
from payments.models.receipts import Receipt
from payments.models.refunds import Refund

__all__ = [
    "ActivityNote",
    "Allocation",
    "Attempt",
    "Card",
    "CardDeletion",
    "Consent",
    "Difference",
    "Dispute",
    "DisputeScan",
    "Followup",
    "GatewayState",
    "ImportedCharge",
    "OrderKey",
    "Outflow",
    "Payment",
    "Receipt",
    "ReceivedCallback",
    "Refund",
    "bank",
]
