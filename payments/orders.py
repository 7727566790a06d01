"""The request that an attempt stores and a gateway receives."""

from typing import Any
from uuid import UUID

from core import money
from customers.batch import Account
from invoices import ledger
from invoices.models import Invoice
from payments import registry
from payments.gateways.base import Order, ReceiptLine
from payments.models import Attempt


def attempts_on(account: Account, invoice: Invoice) -> list[Attempt]:
    return [attempt for attempt in account.rows(Attempt) if attempt.invoice_id == invoice.id]


def charge_under_way(account: Account, invoice: Invoice) -> bool:
    return any(attempt.is_unresolved_charge for attempt in attempts_on(account, invoice))


def open_pages(account: Account, invoice_id: UUID | None) -> list[Attempt]:
    return [a for a in account.rows(Attempt) if a.invoice_id == invoice_id and a.state == Attempt.State.OPEN]


def add_attempt(
    account: Account,
    invoice: Invoice | None,
    *,
    gateway: str,
    description: str = "",
    return_url: str = "",
    **fields: Any,
) -> Attempt:
    """An attempt for the invoice's balance, or for nothing when a card is only being saved."""
    customer = account.customer
    attempt = Attempt(
        gateway=gateway,
        invoice_id=invoice.id if invoice else None,
        amount=invoice.balance if invoice else 0,
        created_at=account.now,
        **fields,
    )
    lines = receipt_lines(account, invoice, attempt.amount) if invoice else ()
    order = Order(
        key=str(attempt.id),
        amount=attempt.amount,
        currency=customer.currency,
        description=": ".join(filter(None, (invoice.seller["name"], invoice.title)))
        if invoice
        else description,
        customer_key=str(customer.id),
        email=customer.email,
        language=customer.language,
        lines=lines,
        callback_url=registry.callback_url(gateway),
        return_url=return_url.replace("{attempt}", str(attempt.id)),
    )
    attempt.request = {**vars(order), "lines": [vars(line) for line in lines]}
    return account.add(attempt)


def receipt_lines(account: Account, invoice: Invoice, amount: int) -> tuple[ReceiptLine, ...]:
    """Fiscal receipts allow no negative line and must add up to the payment, so credit, part payments and
    unused days are spread over the positive lines."""
    positive = [line for line in ledger.lines_of(account, invoice) if line.amount > 0]
    whole = sum(line.amount for line in positive)
    receipt, running, placed = [], 0, 0
    for line in positive:
        running += line.amount
        if part := money.share(amount, running, whole) - placed:
            receipt.append(ReceiptLine(line.description, part, line.vat_rate))
            placed += part
    return tuple(receipt)
