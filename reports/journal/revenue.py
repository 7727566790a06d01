"""An invoice's revenue, net of VAT: when it was counted, and the months it belongs to on each basis."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from operator import itemgetter
from typing import Any

from core import money
from invoices import earnings, spreading
from reports import months
from reports.journal.history import History, Standing
from reports.journal.postings import ACTED, COUNTED, RETAIL, Basis, Posting


def postings(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Posting]:
    def post(kind: str, day: date, amount: int) -> Posting:
        return Posting(kind, months.of(day), invoice.id, invoice.currency, amount)

    rows = history.accruals[invoice.id]
    net, on_issue = invoice.total - invoice.vat - invoice.carried_in, earnings.counts_when_issued(invoice)
    usage, rest = earnings.split(rows)
    counts, counted, collected = False, 0, 0
    for day, standing, is_settled in _days(history, invoice, standings):
        counts = not standing.is_void and (on_issue or is_settled)
        if counts:
            now_counted = net - sum(map(earnings.net, standing.notes)) - standing.vat_moved
        else:
            now_counted = 0 if standing.is_void else usage.left({note.id for note in standing.notes})
        now_collected = now_counted
        if standing.balance > 0:
            now_collected = money.share(now_counted, standing.paid, standing.payable)
        yield post(COUNTED, day, now_counted - counted)
        yield post(Basis.PAYMENT_DATE, day, now_collected - collected)
        counted, collected = now_counted, now_collected
    yield from _by_days_served(history, invoice, history.earned[invoice.id])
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


def _days(history: History, invoice: Any, standings: list[Standing]) -> Iterator[tuple[date, Standing, bool]]:
    """Each day on which its receivable changed, how the invoice stood, and whether nothing was left to pay on it
    or on another that shares the sum with it."""
    others = [history.standings(one) for one in history.chains[invoice.receivable_id] if one.id != invoice.id]
    latest: dict[int, Standing] = {}
    dated = [(one.day, place, one) for place, own in enumerate([standings, *others]) for one in own]
    for day, changes in groupby(sorted(dated, key=itemgetter(0)), key=itemgetter(0)):
        latest |= {place: one for _day, place, one in changes}
        if 0 in latest:
            yield day, latest[0], all(one.balance <= 0 for one in latest.values())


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
