"""The lines of a fiscal receipt. None may be negative, and together they are exactly its money."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date

from django.db.models import Q
from django.utils import translation
from django.utils.translation import gettext

from core import money
from customers.batch import Account
from invoices import ledger, receivables
from invoices.models import Invoice, InvoiceLine
from payments.gateways.base import Mode, ReceiptLine
from payments.gateways.receipts import Till

# YooKassa's own till takes no more.
MOST_LINES = 80
FOR_DAYS = (InvoiceLine.Kind.PERIOD, InvoiceLine.Kind.UPGRADE)


def for_invoice(
    account: Account, invoice: Invoice, amount: int, till: Till | None = None
) -> tuple[ReceiptLine, ...]:
    """Credit and part payments are spread over the lines. With no till they have no mode."""
    is_prepaid = sells_prepaid(till) and served_on(account, invoice) > account.today
    stated = [
        ReceiptLine(
            receivables.line_as_bought(account, invoice, line),
            line.amount,
            _carried_rate(account, invoice) if line.kind == InvoiceLine.Kind.CARRIED else line.vat_rate,
            _mode(line, is_prepaid=is_prepaid) if till else "",
            str(invoice.receivable_id),
        )
        for line in ledger.lines_of(account, invoice)
    ]
    return spread(amount, netted(stated))


def netted(lines: Sequence[ReceiptLine]) -> list[ReceiptLine]:
    """Unused days come off the lines at their own rate of VAT, as far as those go."""
    left = [line for line in lines if line.amount > 0]
    for rate in {line.vat_rate for line in lines if line.amount < 0}:
        net = max(sum(line.amount for line in lines if line.vat_rate == rate), 0)
        parts = iter(money.scale([line.amount for line in left if line.vat_rate == rate], net))
        left = [replace(line, amount=next(parts)) if line.vat_rate == rate else line for line in left]
    return left


def for_advance(account: Account, amount: int, vat_rate: str) -> ReceiptLine:
    with translation.override(account.customer.language):
        return ReceiptLine(gettext("Top-up of the balance"), amount, vat_rate, Mode.ADVANCE)


def sells_prepaid(till: Till | None) -> bool:
    return till is not None and till.settings.payment_mode == Mode.FULL_PREPAYMENT


def served_on(account: Account, invoice: Invoice) -> date:
    """The day after the last that it is for. What names no days is served when it is invoiced."""
    if days := receivables.days_bought(account, invoice) or receivables.period_of(account, invoice):
        return days.end
    ends = (line.service_end for line in ledger.lines_of(account, invoice) if line.kind in FOR_DAYS)
    return max(filter(None, ends), default=invoice.issue_date)


def spread(amount: int, lines: Sequence[ReceiptLine]) -> tuple[ReceiptLine, ...]:
    parts = money.scale([line.amount for line in lines], amount)
    return tuple(replace(line, amount=part) for line, part in zip(lines, parts, strict=True) if part)


def fitted(lines: Sequence[ReceiptLine]) -> tuple[ReceiptLine, ...]:
    """Too many become one for each VAT rate and mode, under the name of its first."""
    if len(lines) <= MOST_LINES:
        return tuple(lines)
    first, amounts = dict[tuple[str, str], ReceiptLine](), Counter[tuple[str, str]]()
    for line in lines:
        first.setdefault((line.vat_rate, line.mode), line)
        amounts[line.vat_rate, line.mode] += line.amount
    return tuple(
        replace(line, description=f"{line.description[:120]}, …", amount=amounts[key])
        for key, line in first.items()
    )


def take(
    lines: Sequence[ReceiptLine], amount: int, rank: Callable[[ReceiptLine], tuple[bool, ...]]
) -> tuple[list[ReceiptLine], list[ReceiptLine]]:
    """What is taken and what is left. The lowest rank goes first, and lines of one rank give in proportion."""
    parts = [0] * len(lines)
    for level in sorted({rank(line) for line in lines}):
        group = {index: line.amount for index, line in enumerate(lines) if rank(line) == level}
        share = min(amount - sum(parts), sum(group.values()))
        for index, part in zip(group, money.scale(list(group.values()), share), strict=True):
            parts[index] = part
    pairs = list(zip(lines, parts, strict=True))
    return (
        [replace(line, amount=part) for line, part in pairs if part],
        [replace(line, amount=line.amount - part) for line, part in pairs if part < line.amount],
    )


def _carried_rate(account: Account, invoice: Invoice) -> str:
    """A remainder's VAT is stated on the invoice that it came from, but its money is receipted only now."""
    account.batch.load(Invoice, Q(customer=account.customer.id, carried_out__gt=0))
    origins = [one for one in account.loaded(Invoice) if one.carried_out and one is not invoice]
    # One that was reissued may be newer than this.
    if not (origin := max(origins, key=lambda one: (one.id < invoice.id, one.id), default=None)):
        return "none"
    sold = account.find(InvoiceLine, invoice_id=origin.id)
    return max(sold, key=lambda line: (line.kind != InvoiceLine.Kind.CARRIED, line.amount)).vat_rate


def _mode(line: InvoiceLine, *, is_prepaid: bool) -> str:
    if line.kind == InvoiceLine.Kind.TOP_UP:
        return Mode.ADVANCE
    return Mode.FULL_PREPAYMENT if is_prepaid and line.kind in FOR_DAYS else Mode.FULL_PAYMENT
