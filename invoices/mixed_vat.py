"""Credit notes on an invoice whose days differ in their rate of VAT, like a move from a taxed month to an exempt year.

The VAT in a note for some of those days is no share of the invoice's. It is that of the days which `earnings` takes
the note off.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from operator import attrgetter
from uuid import UUID

from core import money
from invoices import earnings, spreading
from invoices.earnings import Reduction, Sold
from invoices.models import Accrual

_FOR_SOME_DAYS = {*earnings.GIVEN_BACK, Accrual.Reason.WAITED}


def is_credited_by_days(rows: Sequence[Accrual], reason: str = "") -> bool:
    """Whether that holds of an invoice's notes, with a new one for this `reason`."""
    reasons = {reason, *(row.reason for row in rows)}
    if Accrual.Reason.RERATED in reasons:
        return True
    return earnings.has_days_at_several_rates(rows) and not reasons.isdisjoint(_FOR_SOME_DAYS)


def vat_in_note(rows: Sequence[Accrual], amount: int, reason: str, day: date, ended_on: date) -> int:
    if not (taken := to_take(rows, amount, reason, day, ended_on)):
        return sum(row.vat for row in rows)
    return sum(money.included_vat(part, vat_rate) for vat_rate, part in taken.items())


def to_take(rows: Sequence[Accrual], amount: int, reason: str, day: date, ended_on: date) -> Counter[str]:
    """What a new note would take off each rate of VAT. Empty if it leaves none of the days."""
    _usage, sold = earnings.split(rows, attrgetter("amount"))
    if amount >= sold.left():
        return Counter()
    taken = _by_rate(sold, ended_on)
    sold.reductions[Reduction(UUID(int=0), reason, day)] = amount
    taken.subtract(_by_rate(sold, ended_on))
    return taken


def taken_by(note_id: UUID, rows: Sequence[Accrual], ended_on: date) -> tuple[Counter[str], Counter[str]]:
    """What a note took off each rate of VAT, and the VAT in that."""
    earlier = [row for row in rows if not row.credit_note_id or row.credit_note_id < note_id]
    own = [row for row in rows if row.credit_note_id == note_id]
    amounts, taxes = Counter[str](), Counter[str]()
    for sign, stated in ((1, earlier), (-1, [*earlier, *own])):
        for piece in earnings.of_one(stated, ended_on):
            amounts[piece.charge.vat_rate] += sign * piece.amount
            taxes[piece.charge.vat_rate] += sign * piece.vat
    return amounts, taxes


def _by_rate(sold: Sold, ended_on: date) -> Counter[str]:
    found = Counter[str]()
    for part in sold.schedule(spreading.by_days, ended_on):
        found[part.row.vat_rate if part.row else "none"] += part.amount
    return found
