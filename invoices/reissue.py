"""Issuing an invoice in place of another, with today's details of both parties and the same day 0."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import accumulate, pairwise

from core import money
from customers.batch import Account
from invoices import ledger
from invoices.ledger import Line
from invoices.models import Invoice, InvoiceLine


def copy_of(account: Account, invoice: Invoice) -> Invoice:
    """The same invoice under a new number. The caller voids the old one and moves its money."""
    copy = _successor(account, invoice, _lines(account, invoice))
    copy.carried_in, copy.carried_out, invoice.carried_out = invoice.carried_in, invoice.carried_out, 0
    # Voiding the old one gives its left-over back to the customer, but the copy has it already.
    account.customer.carried -= invoice.carried_in
    return copy


def for_balance(account: Account, invoice: Invoice) -> Invoice:
    """An invoice for what is still to pay. The caller writes that off the old one."""
    lines = _lines(account, invoice)
    amounts = scale([line.amount for line in lines], invoice.balance)
    kinds = {InvoiceLine.Kind.CARRIED.value: InvoiceLine.Kind.ONE_OFF}
    scaled = [
        replace(line, amount=amount, kind=kinds.get(line.kind, line.kind))
        for line, amount in zip(lines, amounts, strict=True)
    ]
    return _successor(account, invoice, scaled)


def scale(parts: Sequence[int], total: int) -> list[int]:
    """`total` in the proportions of `parts`, adding up exactly."""
    whole = sum(parts)
    marks = [money.share(running, total, whole) if whole else 0 for running in accumulate(parts, initial=0)]
    return [after - before for before, after in pairwise(marks)]


def _lines(account: Account, invoice: Invoice) -> list[Line]:
    return [
        Line(**{field.name: getattr(line, field.name) for field in fields(Line)})
        for line in account.find(InvoiceLine, invoice_id=invoice.id)
    ]


def _successor(account: Account, old: Invoice, lines: list[Line]) -> Invoice:
    new = ledger.issue(
        account,
        title=old.title,
        lines=lines,
        due_date=old.due_date,
        by_transfer=old.by_transfer,
        is_debt=old.is_debt,
        takes_carried=False,
    )
    new.original_id, new.overdue_since = old.chase_id, old.overdue_since
    new.reopened_on, new.reopenings = old.reopened_on, old.reopenings
    new.awaiting_release = old.awaiting_release
    return new
