"""The shapes of answers, for the OpenAPI document. What fills them is each app's own `describe`."""

from datetime import date, datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict

from subscriptions.models import Access as Level
from subscriptions.models import Collection, Status


class Reply(BaseModel):
    """A field that is not declared here is passed on, so the API never tells less than an event does."""

    model_config = ConfigDict(extra="allow")


class Link(Reply):
    url: str
    expires_at: datetime


class Access(Reply):
    access: Level
    effective_plan: str | None
    features: list[str] | dict[str, Any]
    grace_ends_on: date | None
    pay_url: str | None


class Change(Reply):
    plan: str
    quantity: int
    price: str
    effective_date: date


class Subscription(Reply):
    id: UUID
    customer: str
    status: Status
    status_reason: str
    access: Level
    plan: str
    effective_plan: str | None
    quantity: int
    price: str
    collection: Collection
    paid_until: date | None
    trial_ends_on: date | None
    grace_ends_on: date | None
    cancel_on: date | None
    pay_url: str | None
    planned_change: Change | None
    change_awaiting_payment: Change | None


class Invoice(Reply):
    number: str
    customer: str
    status: str
    currency: str
    total: str
    balance: str
    issue_date: date
    due_date: date
    period_start: date | None
    period_end: date | None
    pay_url: str


class Payment(Reply):
    id: UUID
    customer: str
    amount: str
    refunded: str
    currency: str
    source: str
    reference: str
    date: date
