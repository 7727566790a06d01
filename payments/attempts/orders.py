"""The request that an attempt stores and a gateway receives."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext

from core.phrases import long_date
from core.workdays import DAY
from customers.batch import Account, Batch
from invoices import receivables
from invoices.models import Invoice
from payments import registry
from payments.attempts import in_flight, order_keys
from payments.gateways.base import Method, Order
from payments.models import Attempt
from payments.receipts import lines as receipt_lines
from payments.receipts import queueing

# The shortest limit among the gateways, YooKassa's.
LONGEST_DESCRIPTION = 128
SHORTEST_SELLER_NAME = 30


def attempts_on(account: Account, invoice: Invoice) -> list[Attempt]:
    return account.having(Attempt, "invoice_id", invoice.id)


def attempts_with_earlier_declines(account: Account, invoice: Invoice) -> list[Attempt]:
    """An invoice with no period is replaced only by staff, and that gets a card that declined it no further try."""
    if invoice.receivable.period_id or invoice.receivable._state.adding:
        return attempts_on(account, invoice)
    account.batch.once(_load_declines_of_open_debts)
    return [
        attempt
        for attempt in account.having(Attempt, "receivable_id", invoice.receivable_id)
        if attempt.invoice_id == invoice.id or attempt.state == Attempt.State.DECLINED
    ]


def _load_declines_of_open_debts(batch: Batch) -> None:
    ids = {one.receivable_id for one in batch.loaded(Invoice) if one.is_open}
    batch.load_usual(Attempt, Q(state=Attempt.State.DECLINED, card__isnull=False), ("receivable_id", ids))


def add_attempt(
    account: Account,
    invoice: Invoice | None,
    *,
    gateway: str,
    description: str = "",
    return_url: str = "",
    hold: bool = False,
    method: str = Method.CARD,
    further: Sequence[Invoice] = (),
    **fields: Any,
) -> Attempt:
    """An attempt for the balance of the invoice and any `further` ones, or for nothing to save a card."""
    customer = account.customer
    invoices = [invoice, *further] if invoice else []
    attempt = Attempt(
        id=order_keys.new_attempt_id(customer.id),
        gateway=gateway,
        invoice_id=invoice.id if invoice else None,
        receivable_id=invoice.receivable_id if invoice else None,
        amount=sum(one.balance for one in invoices),
        also_pays=in_flight.shares(further),
        created_at=account.now,
        **fields,
    )
    till = queueing.till_for(account, gateway)
    lines = receipt_lines.fitted(
        [line for one in invoices for line in receipt_lines.for_invoice(account, one, one.balance, till)]
    )
    if invoice:
        description = _describe_several(invoices) if further else describe(account, invoice)
    order = Order(
        key=order_keys.take(account, attempt),
        amount=attempt.amount,
        currency=customer.currency,
        description=description,
        customer_key=str(customer.id),
        email=customer.email,
        language=customer.language,
        lines=lines,
        callback_url=registry.callback_url(gateway),
        return_url=return_url.replace("{attempt}", str(attempt.id)),
        hold=hold,
        method=method,
    )
    attempt.request = {**vars(order), "lines": [vars(line) for line in lines]}
    attempt.return_url = attempt.request.pop("return_url")
    return account.add(attempt)


def describe(account: Account, invoice: Invoice) -> str:
    """What the payer sees beside the charge: seller, plan and period. Names are cut to fit; the period never is."""
    title, period = invoice.title, ""
    if invoice.period_start and invoice.period_end:
        days = (invoice.period_start, invoice.period_end - DAY)
        period = ", " + " – ".join(long_date(day, invoice.language) for day in days)
        title = title.removesuffix(period)
        if bought := receivables.days_bought(account, invoice):
            period = ", " + " – ".join(
                long_date(day, invoice.language) for day in (bought.start, bought.last_day)
            )
    room = LONGEST_DESCRIPTION - len(period)
    seller = _cut(invoice.seller["name"], max(room - len(f": {title}"), SHORTEST_SELLER_NAME))
    return _cut(": ".join(filter(None, (seller, title))), room) + period


def _describe_several(invoices: Sequence[Invoice]) -> str:
    with translation.override(invoices[0].language):
        title = gettext("Invoices %(numbers)s") % {"numbers": ", ".join(one.number for one in invoices)}
    seller = _cut(
        invoices[0].seller["name"], max(LONGEST_DESCRIPTION - len(f": {title}"), SHORTEST_SELLER_NAME)
    )
    return _cut(f"{seller}: {title}", LONGEST_DESCRIPTION)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
