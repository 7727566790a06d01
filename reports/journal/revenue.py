"""An invoice's revenue, net of VAT: when it was counted, and the months it belongs to on each basis."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from core import money
from invoices.models import Accrual, Receivable
from reports import months
from reports.journal import spreading
from reports.journal.history import History, Standing
from reports.journal.postings import COUNTED, Basis, Posting
from reports.journal.spreading import Part, Spread
from subscriptions.cycle import Span

Served = list[tuple[Span, int]]

# These come off the days still to be served, as far as those go.
_GIVEN_BACK = (Accrual.Reason.REFUND, Accrual.Reason.UNSERVED)


class Reduction(NamedTuple):
    credit_note_id: UUID
    reason: str
    day: date


@dataclass
class _Sold:
    """An invoice's usage, or all the rest of it."""

    served: Served
    reductions: Counter[Reduction] = field(default_factory=Counter)

    def left(self, note_ids: Container[UUID] | None = None) -> int:
        """After these credit notes, or all."""
        taken = (
            n for one, n in self.reductions.items() if note_ids is None or one.credit_note_id in note_ids
        )
        return sum(amount for _span, amount in self.served) - sum(taken)


def postings(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Posting]:
    def post(kind: str, day: date, amount: int) -> Posting:
        return Posting(kind, months.of(day), invoice.id, invoice.currency, amount)

    net, on_issue = invoice.total - invoice.vat - invoice.carried_in, _counts_when_issued(history, invoice)
    usage, rest = _split(history.accruals[invoice.id])
    counts, counted, collected = False, 0, 0
    for standing in standings:
        counts = not standing.is_void and (on_issue or standing.balance <= 0)
        if counts:
            now_counted = net - sum(map(_net, standing.notes))
        else:
            # Usage is over by the time it is billed, so it does not wait for the renewal beside it to be paid.
            now_counted = 0 if standing.is_void else usage.left({note.id for note in standing.notes})
        now_collected = now_counted
        if standing.balance > 0:
            now_collected = money.share(now_counted, standing.paid, standing.payable)
        yield post(COUNTED, standing.day, now_counted - counted)
        yield post(Basis.PAYMENT_DATE, standing.day, now_collected - collected)
        counted, collected = now_counted, now_collected
    if usage.served and not standings[-1].is_void:
        for part in _schedule(usage.served, usage.reductions, spreading.by_days):
            for basis in (Basis.DAILY, Basis.MONTHLY, Basis.PERIOD_START):
                yield post(basis, part.month, part.amount)
    if not counts:
        return
    for basis, spread in ((Basis.DAILY, spreading.by_days), (Basis.MONTHLY, spreading.by_months)):
        for part in _schedule(rest.served, rest.reductions, spread):
            yield post(basis, part.month, part.amount)
    for span, amount in rest.served:
        yield post(Basis.PERIOD_START, span.start, amount)
    start = min((span.start for span, _amount in rest.served), default=invoice.issue_date)
    end = max((span.end for span, _amount in rest.served), default=start)
    for reduction, amount in rest.reductions.items():
        while_running = reduction.reason in _GIVEN_BACK and start <= reduction.day < end
        yield post(Basis.PERIOD_START, reduction.day if while_running else start, -amount)


def _split(rows: list[Any]) -> tuple[_Sold, _Sold]:
    """Usage, and the rest. What is given back comes off usage only when nothing else is left."""
    usage, rest = _Sold([]), _Sold([])
    whole, of_usage = Counter[Reduction](), Counter[Reduction]()
    for row in rows:
        if not row.credit_note_id:
            (usage if row.usage_period_id else rest).served.append((Span(row.start, row.end), _net(row)))
            continue
        reduction = Reduction(row.credit_note_id, row.reason, row.booked_on)
        whole[reduction] -= _net(row)
        if row.usage_period_id and row.reason not in _GIVEN_BACK:
            of_usage[reduction] -= _net(row)
    for reduction, amount in whole.items():
        share = min(max(of_usage[reduction], amount - rest.left()), usage.left()) if usage.served else 0
        usage.reductions[reduction], rest.reductions[reduction] = share, amount - share
    return usage, rest


def _schedule(served: Served, reductions: Mapping[Reduction, int], spread: Spread) -> list[Part]:
    parts = [part for span, amount in served for part in spread(span, amount)]
    for reduction, amount in reductions.items():
        past, to_come = spreading.split(parts, reduction.day)
        if reduction.reason in _GIVEN_BACK:
            order = [to_come, past]
        else:
            order = [past, to_come] if reduction.reason == Accrual.Reason.WAITED else [parts]
        parts = spreading.take_off(amount, *order, otherwise_on=reduction.day)
    return parts


def _counts_when_issued(history: History, invoice: Any) -> bool:
    reason = history.receivable[invoice.receivable_id].reason
    if reason == Receivable.Reason.IMPORTED:
        # It is in arrears if its days were over, or ended that day, when it was issued.
        return invoice.period_end is None or bool(
            invoice.period_end <= invoice.issue_date + timedelta(days=1)
        )
    return reason in (Receivable.Reason.ARREARS, Receivable.Reason.USAGE, Receivable.Reason.ONE_OFF)


def _net(row: Any) -> int:
    return int(row.amount - row.vat)
