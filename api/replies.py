"""The shapes of answers, for the OpenAPI document. What fills them is each app's own `describe`."""

from datetime import date, datetime
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from subscriptions.models import Access, Collection, Status


class Reply(BaseModel):
    """A field that is not declared here is passed on, so the API never tells less than an event does."""

    model_config = ConfigDict(extra="allow")


class Link(Reply):
    url: str
    expires_at: datetime


class Entitlement(Reply):
    access: Access
    effective_plan: str | None
    features: list[str] | dict[str, Any]
    grace_ends_on: date | None
    pay_url: str | None


class HeldAddOn(Reply):
    plan: str
    quantity: int
    price: str = Field(description="Of one, for the add-on's own interval.")


class Change(Reply):
    plan: str
    quantity: int
    price: str
    add_ons: list[HeldAddOn]
    effective_date: date


class Discount(Reply):
    promo_code: str | None
    percent: int | None
    amount: str | None


class SubscriptionFacts(Reply):
    """As events carry it."""

    id: UUID
    customer: str
    status: Status
    status_reason: str
    access: Access
    plan: str
    effective_plan: str | None
    quantity: int
    price: str
    add_ons: list[HeldAddOn]
    collection: Collection
    paid_until: date | None
    trial_ends_on: date | None
    grace_ends_on: date | None
    cancel_on: date | None
    pauses_on: date | None
    paused_until: date | None
    usage_cap: str | None


class Subscription(SubscriptionFacts):
    pay_url: str | None
    discount: Discount | None = Field(description="On the first period that is not paid for.")
    planned_change: Change | None
    change_awaiting_payment: Change | None


class InvoiceFacts(Reply):
    """As events carry it."""

    number: str
    customer: str
    status: str = Field(description="open, paid or void")
    currency: str
    total: str
    balance: str
    written_off: str
    issue_date: date
    due_date: date
    period_start: date | None
    period_end: date | None
    pay_url: str


class Act(Reply):
    number: str
    customer: str
    date: date
    kind: str = Field(description="act or correction")
    corrects: str | None = Field(description="The number of the act that a correction changes.")
    currency: str
    total: str = Field(description="VAT included. Of a correction, the difference.")
    vat: str


class InvoiceLine(Reply):
    kind: str = Field(description="period, upgrade, unused_days, usage, one_off, top_up or carried")
    description: str
    quantity: int
    amount: str = Field(description="For the whole line, VAT included.")
    vat_rate: str
    vat: str
    period_start: date | None
    period_end: date | None


class Invoice(InvoiceFacts):
    vat: str = Field(description="The VAT that the total includes.")
    subscription: UUID | None
    lines: list[InvoiceLine]


class Payment(Reply):
    id: UUID
    customer: str
    amount: str
    refunded: str
    currency: str
    source: str
    by_sbp: bool = Field(False, description="A payment through a gateway has the source `card` either way.")
    reference: str
    date: date
