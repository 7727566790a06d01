"""An invoice's revenue, net of VAT: when it was counted, and the months it belongs to on each basis."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

from core import money
from invoices.models import CreditNote, InvoiceLine
from reports import months
from reports.journal import spreading
from reports.journal.history import History, Standing
from reports.journal.postings import COUNTED, Basis, Posting
from reports.journal.spreading import Part, Spread
from subscriptions.cycle import Span
from subscriptions.models import Collection

Served = list[tuple[Span, int]]


def postings(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Posting]:
    def post(kind: str, day: date, amount: int) -> Posting:
        return Posting(kind, months.of(day), invoice.id, invoice.currency, amount)

    served = _served(history, invoice)
    net, on_issue = sum(amount for _span, amount in served), _counts_when_issued(history, invoice)
    counts, counted, collected = False, 0, 0
    for standing in standings:
        counts = not standing.is_void and (on_issue or standing.balance <= 0)
        now_counted = net - sum(map(_net, standing.notes)) if counts else 0
        now_collected = now_counted
        if standing.balance > 0:
            now_collected = money.share(now_counted, standing.paid, standing.payable)
        yield post(COUNTED, standing.day, now_counted - counted)
        yield post(Basis.PAYMENT_DATE, standing.day, now_collected - collected)
        counted, collected = now_counted, now_collected
    if not counts:
        return

    notes = standings[-1].notes
    for basis, spread in ((Basis.DAILY, spreading.by_days), (Basis.MONTHLY, spreading.by_months)):
        for part in _schedule(served, notes, spread, _is_upgrade(history, invoice)):
            yield post(basis, part.month, part.amount)
    for span, amount in served:
        yield post(Basis.PERIOD_START, span.start, amount)
    start = min((span.start for span, _amount in served), default=invoice.issue_date)
    end = max((span.end for span, _amount in served), default=start)
    for note in notes:
        while_running = note.kind == CreditNote.Kind.REFUND and start <= note.issue_date < end
        yield post(Basis.PERIOD_START, note.issue_date if while_running else start, -_net(note))


def _schedule(served: Served, notes: list[Any], spread: Spread, is_upgrade: bool) -> list[Part]:
    parts = [part for span, amount in served for part in spread(span, amount)]
    for note in notes:
        past, to_come = spreading.split(parts, note.issue_date)
        if note.kind == CreditNote.Kind.REFUND:
            order = [to_come, past]
        elif note.kind == CreditNote.Kind.CORRECTION and is_upgrade:
            # It gives back the days spent waiting for the upgrade to be paid.
            order = [past, to_come]
        else:
            order = [parts]
        parts = spreading.take_off(_net(note), *order, otherwise_on=note.issue_date)
    return parts


def _served(history: History, invoice: Any) -> Served:
    """Each line's days and net amount. A line with no days belongs to the day of issue."""
    lines = [line for line in history.lines[invoice.id] if line.kind != InvoiceLine.Kind.CARRIED]
    periods = history.periods_billed[invoice.id]
    # Paid late, the one period printed was replaced by another, which an upgrade may have cut short since.
    moved = len(periods) > 1 and sum(line.kind == InvoiceLine.Kind.PERIOD for line in lines) == 1

    def days_of(line: Any) -> Span:
        if moved and line.kind == InvoiceLine.Kind.PERIOD:
            return Span(periods[-1].start, periods[-1].start + timedelta(days=periods[-1].whole_days))
        if line.service_start and line.service_end and line.service_start < line.service_end:
            return Span(line.service_start, line.service_end)
        return spreading.one_day(line.service_start or invoice.issue_date)

    return [(days_of(line), _net(line)) for line in lines]


def _counts_when_issued(history: History, invoice: Any) -> bool:
    if not invoice.is_debt or invoice.became_debt_on or _is_upgrade(history, invoice):
        return False
    for link in (*history.periods_billed[invoice.id], *history.cases[invoice.id]):
        if link.subscription_id:
            return bool(history.subscription[link.subscription_id].collection == Collection.POSTPAID)
    # One-off, or imported: it is in arrears if its days were over, or ended that day, when it was issued.
    return invoice.period_end is None or bool(invoice.period_end <= invoice.issue_date + timedelta(days=1))


def _is_upgrade(history: History, invoice: Any) -> bool:
    return any(line.kind == InvoiceLine.Kind.UNUSED_DAYS for line in history.lines[invoice.id])


def _net(line_or_note: Any) -> int:
    return int(line_or_note.amount - line_or_note.vat)
