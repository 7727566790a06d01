"""The lines of an invoice that a refund gives back, as its credit note has them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from uuid import UUID

from core import money
from customers.batch import Account
from invoices import accruals, mixed_vat, receivables
from invoices.models import Accrual, Invoice, InvoiceLine
from payments.gateways.base import ReceiptLine
from payments.models import Allocation
from payments.receipts import lines


def refunded(account: Account, invoice: Invoice, amount: int) -> list[ReceiptLine]:
    """For a credit note that is still to be issued."""
    account.find(InvoiceLine, invoice_id=invoice.id)
    rows, subscription = accruals.of_invoice(account, invoice), receivables.subscription_of(account, invoice)
    sold, by_rate = lines.for_invoice(account, invoice, invoice.total), Counter[str]()
    if subscription and mixed_vat.is_credited_by_days(rows, Accrual.Reason.REFUND):
        ended_on = subscription.ended_on or date.max
        by_rate = mixed_vat.to_take(rows, amount, Accrual.Reason.REFUND, account.today, ended_on)
    elif accruals.is_credited_unevenly(rows):
        for row in rows:
            by_rate[row.vat_rate] += row.amount
    taken = {line.vat_rate: by_rate[line.vat_rate] for line in sold if by_rate[line.vat_rate] > 0}
    return [
        line
        for rate, part in zip(taken, money.scale(list(taken.values()), amount), strict=True)
        for line in lines.spread(part, [one for one in sold if one.vat_rate == rate])
    ] or list(lines.for_invoice(account, invoice, amount))


def freed(account: Account, payment_ids: Iterable[UUID]) -> Iterator[tuple[Invoice, int, Accrual]]:
    """Days after an early end are credited before they are refunded, so their money has left its invoice already.
    Yields each such invoice, the latest first, how much of these payments left it, and the first accrual
    that credited them."""
    back = [one for pk in payment_ids for one in account.find(Allocation, payment_id=pk) if one.amount < 0]
    for pk in sorted({one.invoice_id for one in back}, reverse=True):
        invoice = account.get(Invoice, pk)
        if rows := [
            one for one in accruals.of_invoice(account, invoice) if one.reason == Accrual.Reason.UNSERVED
        ]:
            left = -sum(one.amount for one in back if one.invoice_id == pk)
            yield invoice, min(left, -sum(row.amount for row in rows)), rows[0]


def unserved(account: Account, invoice: Invoice, amount: int, since: date) -> tuple[ReceiptLine, ...]:
    """Each line gives what it has for the days from `since`, so usage gives nothing."""
    ahead, whole, kinds = [], [], (*lines.FOR_DAYS, InvoiceLine.Kind.UNUSED_DAYS)
    for line in account.find(InvoiceLine, invoice_id=invoice.id):
        if line.kind in kinds and line.service_start and line.service_end:
            days = (line.service_end - line.service_start).days
            left = min(max((line.service_end - since).days, 0), days)
            name = receivables.line_as_bought(account, invoice, line)
            whole.append(ReceiptLine(name, line.amount, line.vat_rate, "", str(invoice.receivable_id)))
            ahead.append(replace(whole[-1], amount=money.share(line.amount, left, days)))
    # An invoice that was paid late bought later days than it names.
    return lines.spread(amount, lines.netted(ahead)) or lines.spread(amount, lines.netted(whole))
