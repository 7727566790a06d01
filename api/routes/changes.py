"""Changing a subscription's plan or seats."""

from datetime import date
from typing import Any, Literal

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router
from pydantic import Field, StrictBool

from api import lookups, replies
from api.base import Input
from api.errors import Invalid
from api.fields import Line, Seats
from api.routes import invoices, subscriptions
from billing import changes
from core import clock, money
from customers import locking
from subscriptions.models import Subscription

router = Router(tags=["Subscriptions"])


class WantedTerms(Input):
    plan: Line | None = None
    quantity: Seats | None = None
    when: Literal["now", "next_period"] | None = Field(
        None, description="An upgrade is for `now` unless told otherwise; a downgrade always waits."
    )
    preview: StrictBool | None = Field(None, description="Say what would happen, and change nothing.")


class QuoteLine(replies.Reply):
    description: str
    amount: str


class Quoted(replies.Subscription):
    preview: bool
    when: Literal["now", "next_period"]
    effective_date: date
    waits_for_payment: bool
    lines: list[QuoteLine]
    total: str
    currency: str
    next_renewal_date: date
    next_renewal_amount: str
    undoes_cancellation: bool
    losses: list[str] = Field(
        description="What is planned or agreed and would be dropped, each in a sentence."
    )
    invoice: replies.Invoice | None


@router.post("/subscriptions/{id}/change", response=Quoted)
def change_subscription(request: HttpRequest, id: str, body: WantedTerms) -> dict[str, Any]:
    """Answers with the subscription and what the change costs today. By card or link, an upgrade takes effect
    when its invoice is paid."""
    row = subscriptions.find(id)
    if body.plan is None and body.quantity is None:
        raise Invalid({"body": _("Give a plan, a quantity or both.")})
    wanted: dict[str, Any] = {
        "plan": None if body.plan is None else lookups.plan(body.plan),
        "quantity": body.quantity,
        "next_period": body.when == "next_period",
    }
    if body.preview:
        account = locking.snapshot(row.customer_id, now=clock.now())
        quote, invoice = changes.quote(account, account.get(Subscription, row.id), **wanted), None
    else:
        with lookups.acting(request, row.customer_id) as account:
            quote, invoice = changes.change(account, account.get(Subscription, row.id), **wanted)
    return {
        **subscriptions.describe(account, account.get(Subscription, row.id)),
        "preview": bool(body.preview),
        "when": "now" if quote.at_once else "next_period",
        "effective_date": quote.effective_date,
        # Credit may have paid the invoice already.
        "waits_for_payment": quote.waits_for_payment and (invoice is None or invoice.is_open),
        "lines": [
            {"description": line.description, "amount": money.to_text(line.amount)} for line in quote.lines
        ],
        "total": money.to_text(quote.total),
        "currency": account.customer.currency,
        "next_renewal_date": quote.next_renewal_date,
        "next_renewal_amount": money.to_text(quote.next_renewal_amount),
        "undoes_cancellation": quote.undoes_cancellation,
        "losses": quote.losses,
        "invoice": invoice and invoices.describe(invoice),
    }


@router.delete("/subscriptions/{id}/change", response=replies.Subscription)
def undo_change(request: HttpRequest, id: str) -> dict[str, Any]:
    """Withdraws an unpaid upgrade or, if there is none, the change planned for the next period."""
    return subscriptions.act(request, id, changes.undo)
