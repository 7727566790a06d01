"""An invoice's revenue, net of VAT: when it was counted, and the months it belongs to on each basis."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from core import money
from invoices import earnings, spreading
from reports import months
from reports.journal.history import History, Standing
from reports.journal.postings import ACTED, COUNTED, RETAIL, Basis, Posting


def postings(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Posting]:
    def post(kind: str, day: date, amount: int) -> Posting:
        return Posting(kind, months.of(day), invoice.id, invoice.currency, amount)

    reason, rows = history.receivable[invoice.receivable_id].reason, history.accruals[invoice.id]
    net, on_issue = (
        invoice.total - invoice.vat - invoice.carried_in,
        earnings.counts_when_issued(invoice, reason),
    )
    usage, rest = earnings.split(rows)
    counts, counted, collected = False, 0, 0
    for standing in standings:
        counts = not standing.is_void and (on_issue or standing.balance <= 0)
        if counts:
            now_counted = net - sum(map(earnings.net, standing.notes))
        else:
            now_counted = 0 if standing.is_void else usage.left({note.id for note in standing.notes})
        now_collected = now_counted
        if standing.balance > 0:
            now_collected = money.share(now_counted, standing.paid, standing.payable)
        yield post(COUNTED, standing.day, now_counted - counted)
        yield post(Basis.PAYMENT_DATE, standing.day, now_collected - collected)
        counted, collected = now_counted, now_collected
    yield from _by_days_served(history, invoice, earnings.of_invoice(invoice, reason, rows, history.ended))
    if usage.served and not standings[-1].is_void:
        for part in usage.schedule(spreading.by_days):
            yield from (post(basis, part.month, part.amount) for basis in (Basis.MONTHLY, Basis.PERIOD_START))
    if not counts:
        return
    for part in rest.schedule(spreading.by_months, earnings.ended_on(rows, history.ended)):
        yield post(Basis.MONTHLY, part.month, part.amount)
    for row, amount in rest.served:
        yield post(Basis.PERIOD_START, row.start, amount)
    start = min((row.start for row, _amount in rest.served), default=invoice.issue_date)
    end = max((row.end for row, _amount in rest.served), default=start)
    for reduction, amount in rest.reductions.items():
        while_running = reduction.reason in earnings.GIVEN_BACK and start <= reduction.day < end
        yield post(Basis.PERIOD_START, reduction.day if while_running else start, -amount)


def _by_days_served(history: History, invoice: Any, earned: list[earnings.Earned]) -> Iterator[Posting]:
    """Once net of VAT, and once with it, as a sale. Like an act, a retail sale is dated the month's last day served."""
    has_acts, last_days = history.has_acts(invoice), dict[date, date]()
    for piece in earned:
        last_days[piece.month] = max(piece.span.last_day, last_days.get(piece.month, date.min))
    for piece in earned:
        yield Posting(Basis.DAILY, piece.month, invoice.id, invoice.currency, piece.net)
        kind, day = (
            (ACTED, piece.month) if has_acts else (RETAIL[piece.charge.vat_rate], last_days[piece.month])
        )
        yield Posting(kind, day, invoice.id, invoice.currency, piece.amount, piece.vat)
