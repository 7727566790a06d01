"""Offset receipts: the difference between a first receipt's `standing` and what its money has bought."""

from collections import Counter
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Q

from customers.batch import Account, Batch
from invoices.models import Invoice, InvoiceLine, Receivable
from payments.gateways.base import Mode, ReceiptLine
from payments.models import Allocation, Dispute, Receipt, Refund
from payments.receipts import lines, queueing
from subscriptions.models import Period

Kind = Receipt.Kind
# A renewal is invoiced, and so can be paid, up to about this long ahead.
RENEWAL_LEAD = timedelta(days=10)


def offset(account: Account, first: Receipt) -> None:
    first.offset_at = None
    if any(refund.is_unresolved and refund.payment_id == first.payment_id for refund in account.rows(Refund)):
        # It has named the lines that it undoes.
        return
    settled, prepaid = Counter[str](), set()
    for line in first.standing_lines:
        settled[line.receivable_id] += line.amount if line.mode == Mode.FULL_PAYMENT else 0
        prepaid |= {line.receivable_id} if line.mode == Mode.FULL_PREPAYMENT else set()
    till = queueing.till_for(account, first.gateway)
    placements = placements_of(account, first.payment_id)
    used, due, ends = 0, [], []
    for invoice, held in placements:
        own = str(invoice.receivable_id)
        waits = own in prepaid or lines.sells_prepaid(till)
        day = lines.served_on(account, invoice) if waits else _first_payable_on(invoice)
        if invoice.is_open or (waits and day > account.today):
            used += min(held, settled[own])
            ends += [] if invoice.is_open else [day]
        else:
            used += held
            due.append((invoice, held - settled[own], day))
    in_use = {str(invoice.receivable_id) for invoice, _held in placements}
    room = min(first.open_advance, used - sum(settled.values()))
    for invoice, unsettled, day in reversed(due):
        if (amount := min(unsettled, room)) > 0:
            queueing.queue(account, _add_offset(account, first, invoice, amount, in_use), day)
            room -= amount
    if ends and first.open_advance:
        first.offset_at = datetime.combine(min(ends), time(), account.now.tzinfo)


def sooner_freed(own: str | None, in_use: set[str], line: ReceiptLine) -> tuple[bool, ...]:
    """Lines for this very debt, then those for nothing that the money still pays; advances before sales."""
    return line.receivable_id != own, line.receivable_id in in_use, line.mode == Mode.FULL_PAYMENT


def load_spending(batch: Batch) -> None:
    """All that offsets read, for the whole batch."""
    ids = [
        one.payment_id
        for account in batch.accounts.values()
        for one in account.rows(Receipt)
        if one.open_advance
    ]
    batch.load_usual(Dispute, Q(), ("payment_id", ids))
    ids += [one.repayment_id for one in batch.loaded(Dispute) if one.repayment_id]
    batch.load_usual(Allocation, Q(), ("payment_id", ids))
    paid = {move.invoice_id for account in batch.accounts.values() for move in account.loaded(Allocation)}
    batch.load_ids(Invoice, paid)
    batch.load_usual(InvoiceLine, Q(), ("invoice_id", paid))
    invoices = (invoice for account in batch.accounts.values() for invoice in account.loaded(Invoice))
    batch.load_ids(Period, [invoice.receivable.period_id for invoice in invoices])


def placements_of(account: Account, payment_id: UUID) -> list[tuple[Invoice, int]]:
    """Of the allocations and disputes that are loaded; the earliest first."""
    held = Counter[UUID]()
    for pk in with_regained(account, payment_id):
        for allocation in account.having(Allocation, "payment_id", pk):
            held[allocation.invoice_id] += allocation.amount
    return [(account.get(Invoice, pk), amount) for pk, amount in held.items() if amount]


def with_regained(account: Account, payment_id: UUID) -> list[UUID]:
    """What a dispute took and gave back is a new payment in the books, but the old one at the till."""
    disputes = (one for one in account.loaded(Dispute) if one.payment_id == payment_id)
    return [payment_id, *(one.repayment_id for one in disputes if one.repayment_id)]


def _first_payable_on(invoice: Invoice) -> date:
    """An invoice that was lost with a backup is issued again under a later date."""
    if invoice.period_start and invoice.receivable.reason == Receivable.Reason.RENEWAL:
        return min(invoice.issue_date, invoice.period_start - RENEWAL_LEAD)
    return min(invoice.issue_date, invoice.period_end or invoice.issue_date)


def _add_offset(account: Account, first: Receipt, invoice: Invoice, amount: int, in_use: set[str]) -> Receipt:
    own, standing = str(invoice.receivable_id), first.standing_lines
    advanced = [line for line in standing if line.mode != Mode.FULL_PAYMENT]
    taken, left = lines.take(advanced, amount, partial(sooner_freed, own, in_use))
    # A prepayment is closed under the names that it was sold by.
    bought = (
        taken
        if all(line.receivable_id == own for line in taken)
        else lines.for_invoice(account, invoice, amount)
    )
    final = [replace(line, mode=Mode.FULL_PAYMENT) for line in bought]
    first.stand_at([*(line for line in standing if line.mode == Mode.FULL_PAYMENT), *final, *left])
    return queueing.add_later(account, first, Kind.OFFSET, final)
