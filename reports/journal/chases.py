"""What came of each overdue invoice."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any
from uuid import UUID

from core import clock
from invoices.models import CreditNote, Invoice
from payments.models import Outflow
from reports.journal.history import History
from reports.models import Chase

_OUTCOMES: dict[str, str] = {
    Invoice.Status.OPEN: Chase.Outcome.OPEN,
    Invoice.Status.PAID: Chase.Outcome.RECOVERED,
}


def chases(history: History) -> Iterator[Chase]:
    for receivable in history.receivable.values():
        chain = history.chains[receivable.id]
        earlier = (history.first_overdue.get((one.customer_id, one.number)) for one in chain)
        if started_on := min(filter(None, [receivable.overdue_since, *earlier]), default=None):
            # An invoice that a change of terms replaced before it fell due was never at risk.
            chased = [i for i in chain[:-1] if _replaced_on(history, i) >= started_on]
            chase = _chase(history, receivable, [*chased, chain[-1]], started_on)
            # Nor was one that a late statement shows to have been paid already.
            if chase.at_risk or chase.outcome != Chase.Outcome.RECOVERED:
                yield chase


def _replaced_on(history: History, invoice: Any) -> date:
    """One whose balance was reissued may have been voided long after that."""
    closed_on = clock.day_of(invoice.closed_at) if invoice.closed_at else date.max
    notes = history.notes[invoice.id]
    return max((one.issue_date for one in notes if one.kind == CreditNote.Kind.WRITE_OFF), default=closed_on)


def _chase(history: History, receivable: Any, chain: list[Any], started_on: date) -> Chase:
    first, last = chain[0], chain[-1]
    caused_on = receivable.reopened_on if started_on == receivable.overdue_since else None

    def gather(groups: dict[Any, list[Any]]) -> list[Any]:
        return [row for invoice in chain for row in groups[invoice.id]]

    # Money that a reissue moves from one invoice to the next has neither come nor gone.
    moved, held = Counter[tuple[UUID, datetime]](), Counter[UUID]()
    for allocation in gather(history.allocations):
        moved[allocation.payment_id, allocation.at] += allocation.amount
    # Money taken back on the first day is the cause of the chase, and credit used at issue precedes it.
    for (pk, at), amount in moved.items():
        payment, day = history.payment[pk], clock.day_of(at)
        is_cause = amount < 0 and day == caused_on
        if at == payment.booked_at and all(one.kind == Outflow.Kind.REFUND for one in history.outflows[pk]):
            day = payment.received_on
        if day < started_on or is_cause or payment.booked_at < at == first.issued_at:
            held[pk] += amount
    # Money that both came and went on the first day leaves a sum below zero, and counts for nothing.
    paid_before = (+held).total()
    credited_before = sum(
        note.amount
        for note in history.notes[first.id]
        if note.issue_date < started_on
        or (note.kind, note.issue_date) == (CreditNote.Kind.GIVEN, first.issue_date)
    )
    at_risk = max(first.total - credited_before - paid_before, 0)
    # A later refund is no failure of dunning.
    refunded = sum(
        note.amount
        for note in gather(history.notes)
        if note.kind == CreditNote.Kind.REFUND and note.issue_date >= started_on
    )
    collected = sum(invoice.paid for invoice in chain) + refunded - paid_before
    cases, declines = history.cases[receivable.id], gather(history.declines)
    return Chase(
        customer_id=last.customer_id,
        invoice_id=last.id,
        version_id=cases[-1].version_id if cases else None,
        currency=last.currency,
        started_on=started_on,
        last_step=max((notice.step for notice in gather(history.notices)), default=None),
        decline=declines[0].decline if declines else "",
        gateway=declines[0].gateway if declines else "",
        outcome=_OUTCOMES.get(last.status, Chase.Outcome.LOST),
        at_risk=at_risk,
        recovered=min(max(collected, 0), at_risk),
    )
