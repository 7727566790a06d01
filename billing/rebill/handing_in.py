"""The lines for days that are handed in, each at the rate of VAT at which its sum was earned.

Days that given credit paid for are handed in at their price, or the customer would lose that credit. But that part
earned nothing and bore no VAT, so it is a discount on what replaces those days, at the rate of that. So is the part
that a refund has taken already: it lowers the price of all the period's days, but the earnings of only those to come.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from django.utils import translation
from django.utils.translation import gettext

from core import money
from customers.batch import Account
from invoices import accruals, rerating
from invoices.lines import Line
from invoices.models import Accrual


def rows_of(account: Account, charge: Accrual) -> list[Accrual]:
    """All that stands for its item in its period."""
    item = (charge.period_id, charge.add_on_id)
    return accruals.uncancelled(
        [row for row in account.loaded(Accrual) if (row.period_id, row.add_on_id) == item]
    )


def by_vat_rate(account: Account, lines: Sequence[Line]) -> list[Line]:
    """The same total. A line of unused days is split only if its sum belongs to several rates."""
    billed, room = [line for line in lines if not line.reverses], Counter[str]()
    for line in billed:
        room[line.vat_rate] += line.amount
    return [
        part for line in lines for part in (_split(account, line, billed, room) if line.reverses else [line])
    ]


def _split(account: Account, line: Line, billed: Sequence[Line], room: Counter[str]) -> Iterator[Line]:
    """Given credit uses up `room`, which is what the new lines bill at each rate."""
    assert line.reverses
    assert line.days
    rows, add_on_id = rows_of(account, line.reverses), line.reverses.add_on_id
    paid = min(max(accruals.worth(rows, line.days), 0), -line.amount)
    is_given = paid < -line.amount
    earned = +rerating.earned_by(account, line.reverses, line.days)
    # The price is rounded once, and the earnings of each row apart.
    if earned.total() < paid - len(rows) * 2:
        paid = earned.total()
    earned = earned or Counter({line.vat_rate: 1})
    shares = Counter(dict(zip(earned, money.scale(list(earned.values()), paid), strict=True)))
    given = -line.amount - paid
    same_item = (
        new
        for new in billed
        if new.rate and new.days and new.days.within(line.days)
        if (new.rate.plan.id if new.rate.plan.is_add_on else None) == add_on_id
    )
    for vat_rate in [*(new.vat_rate for new in same_item), *room]:
        moved = min(given, room[vat_rate])
        shares[vat_rate] += moved
        room[vat_rate] -= moved
        given -= moved
    shares[line.vat_rate] += given
    for place, (vat_rate, amount) in enumerate((+shares or {line.vat_rate: 0}).items()):
        part = replace(line, amount=-amount, vat_rate=vat_rate, discounted=0 if place else line.discounted)
        if is_given and vat_rate != line.vat_rate and not (paid and vat_rate in earned):
            with translation.override(account.customer.language):
                part = replace(part, description=f"{line.description} ({gettext('Credit from the seller')})")
        yield part
