"""The shape of each type of event, for the OpenAPI document. Whoever publishes an event fills it."""

import re
from datetime import date, datetime
from functools import cache
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, create_model

from api.replies import Act, InvoiceFacts, Payment, Reply, SubscriptionFacts


class Facts(Reply):
    customer: str


class SubscriptionChange(SubscriptionFacts):
    previous: dict[str, Any] = Field(description="The old value of each field that changed.")


class ReceivedPayment(Payment):
    invoices: list[str] = Field(description="The numbers of those that it was meant for.")


class FailedPayment(Facts):
    invoice: str
    amount: str
    decline: str


class RefundFacts(Facts):
    id: UUID
    payment: UUID
    amount: str
    status: str
    method: str
    reason: str
    created_at: datetime


class DisputeFacts(Facts):
    id: UUID
    payment: UUID
    amount: str
    status: str
    respond_by: date | None


class CardFacts(Facts):
    kind: str = Field("card", description="card, or sbp for a bank account")
    bank: str = ""
    brand: str
    last4: str


class Notice(Facts):
    id: UUID = Field(description="Of the letter.")
    kind: str
    subject: str
    text: str = Field(description="Plain text of up to 300 characters, in the customer's language.")
    url: str | None = Field(description="Where to see or pay the invoice. It signs nobody in.")
    access_closes_on: date | None
    delivered: bool = Field(description="False if none of the customer's addresses took the letter.")


class UsageFacts(Facts):
    subscription: UUID
    period_start: date
    period_end: date


class ReachedThreshold(UsageFacts):
    meter: str
    quantity: str
    included: str
    percent: int = Field(description="80 or 100.")


class ReachedCap(UsageFacts):
    cap: str
    currency: str


class LowBalance(Facts):
    credit: str
    available: str
    currency: str


DATA: dict[str, type[Reply]] = {
    "subscription.created": SubscriptionFacts,
    "subscription.status_changed": SubscriptionChange,
    "subscription.access_changed": SubscriptionChange,
    "subscription.plan_changed": SubscriptionChange,
    "subscription.updated": SubscriptionChange,
    "subscription.data_may_be_deleted": SubscriptionFacts,
    "invoice.issued": InvoiceFacts,
    "invoice.paid": InvoiceFacts,
    "invoice.voided": InvoiceFacts,
    "invoice.reopened": InvoiceFacts,
    "invoice.credited": InvoiceFacts,
    "act.issued": Act,
    "payment.received": ReceivedPayment,
    "payment.failed": FailedPayment,
    "payment.refunded": Payment,
    "payment.reversed": Payment,
    "refund.failed": RefundFacts,
    "refund.returned": RefundFacts,
    "dispute.opened": DisputeFacts,
    "dispute.closed": DisputeFacts,
    "card.saved": CardFacts,
    "card.removed": CardFacts,
    "notice.sent": Notice,
    "usage.threshold_reached": ReachedThreshold,
    "usage.cap_reached": ReachedCap,
    "balance.low": LowBalance,
}


@cache
def bodies() -> dict[str, type[BaseModel]]:
    """The whole event, by type. They are made when the document is first asked for, to keep every start quick."""
    return {event_type: _body(event_type) for event_type in DATA}


def _body(event_type: str) -> type[BaseModel]:
    fields: dict[str, Any] = {
        "id": UUID,
        "position": int,
        "type": Literal[event_type],
        "timestamp": datetime,
        "data": DATA[event_type],
    }
    return create_model(re.sub("[._]", "", event_type.title()) + "Event", **fields)
