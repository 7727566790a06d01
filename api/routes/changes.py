"""Changing a subscription's plan, seats or add-ons."""

from collections.abc import Callable
from datetime import date
from typing import Any, Literal

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Router
from pydantic import Field, StrictBool, StrictInt

from api import lookups, replies
from api.base import Input
from api.errors import Invalid
from api.fields import Line, Seats
from api.routes import invoices, subscriptions
from billing import add_ons, changes
from core import clock, money
from customers import locking
from invoices.models import Invoice
from subscriptions.models import MAX_QUANTITY, Plan, Subscription

router = Router(tags=["Subscriptions"])


class Timing(Input):
    when: Literal["now", "next_period"] | None = Field(
        None, description="An upgrade is for `now` unless told otherwise; a downgrade always waits."
    )
    preview: StrictBool | None = Field(None, description="Say what would happen, and change nothing.")


class WantedTerms(Timing):
    plan: Line | None = None
    quantity: Seats | None = None


class AddOnQuantity(Timing):
    quantity: StrictInt = Field(ge=0, le=MAX_QUANTITY, description="0 removes it.")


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
    plan = None if body.plan is None else lookups.plan(body.plan)
    return _answer(request, row, body, changes.quote, changes.change, plan=plan, quantity=body.quantity)


@router.delete("/subscriptions/{id}/change", response=replies.Subscription)
def undo_change(request: HttpRequest, id: str) -> dict[str, Any]:
    """Withdraws an unpaid upgrade or, if there is none, the change planned for the next period."""
    return subscriptions.act(request, id, changes.undo)


@router.put("/subscriptions/{id}/add-ons/{plan}", response=Quoted)
def set_add_on(request: HttpRequest, id: str, plan: str, body: AddOnQuantity) -> dict[str, Any]:
    """More is an upgrade, and less waits for the next period. The quantity that is held calls off any change
    of it that is waiting."""
    row, add_on = subscriptions.find(id), lookups.one(Plan.objects.all(), code=plan)
    return _answer(request, row, body, add_ons.quote, add_ons.change, add_on=add_on, quantity=body.quantity)


def _answer(
    request: HttpRequest,
    row: Subscription,
    body: Timing,
    preview: Callable[..., changes.Quote],
    change: Callable[..., tuple[changes.Quote, Invoice | None]],
    **wanted: Any,
) -> dict[str, Any]:
    wanted["next_period"] = body.when == "next_period"
    if body.preview:
        account = locking.snapshot(row.customer_id, now=clock.now())
        quote, invoice = preview(account, account.get(Subscription, row.id), **wanted), None
    else:
        with lookups.acting(request, row.customer_id) as account:
            quote, invoice = change(account, account.get(Subscription, row.id), **wanted)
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
