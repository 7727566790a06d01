from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import Field

from api import lookups, replies
from api.base import Input
from api.fields import Amount, Line
from api.paging import Paging, part_of
from api.routes import invoices
from billing import balance
from billing.forecasts.forecast import read_only
from core import clock, money
from customers import locking
from customers.batch import Account
from payments import balance_ledger, settlement

router = Router(tags=["Balance"])


class TopUp(Input):
    amount: Amount


class Credit(Input):
    amount: Amount
    reason: Line = Field(description="For staff and this API's ledger. The portal does not show it.")


class Funds(replies.Reply):
    credit: str = Field(description="The balance: the customer's money and the credit given to them.")
    available: str = Field(description="The balance, less usage that is not billed yet. It can be negative.")
    currency: str


class Movement(replies.Reply):
    at: datetime
    kind: str
    amount: str = Field(description="Negative when it leaves the balance.")
    description: str
    invoice: str | None


class Balance(Funds):
    items: list[Movement]
    next: str | None


@router.get("/customers/{path:id}/balance", response=Balance)
def get_balance(request: HttpRequest, id: str, paging: Query[Paging]) -> dict[str, Any]:
    """With its ledger, whose pages add up to `credit`."""
    with read_only():
        account = locking.snapshot(lookups.customer(id).id, now=clock.now())
        entries, cursor = part_of(balance_ledger.entries(account), paging)
        return {**_funds(account), "items": [_describe(entry) for entry in entries], "next": cursor}


@router.post("/customers/{path:id}/top-ups", response={201: replies.Invoice})
def create_top_up(request: HttpRequest, id: str, body: TopUp) -> dict[str, Any]:
    """The invoice that adds to the balance once paid. One for the same amount is given again until it is due."""
    with lookups.acting(request, lookups.customer(id).id) as account:
        invoice = balance.top_up(account, body.amount)
    return invoices.describe(invoice)


@router.post("/customers/{path:id}/credit", response={201: Funds})
def give_credit(request: HttpRequest, id: str, body: Credit) -> dict[str, Any]:
    """It cannot be refunded, and is spent first, on invoices that are open now too."""
    with lookups.acting(request, lookups.customer(id).id) as account:
        balance.give_credit(account, body.amount, body.reason)
    return _funds(account)


def _funds(account: Account) -> dict[str, Any]:
    return {
        "credit": money.to_text(settlement.credit(account)),
        "available": money.to_text(balance.available(account)),
        "currency": account.customer.currency,
    }


def _describe(entry: balance_ledger.Entry) -> dict[str, Any]:
    return {
        "at": entry.at,
        "kind": entry.kind,
        "amount": money.to_text(entry.amount),
        "description": entry.description,
        "invoice": entry.invoice and entry.invoice.number,
    }
