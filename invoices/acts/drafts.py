"""An act before it is issued, and the day that it will bear. An issued line is a named tuple with the same columns."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple
from uuid import UUID

from core.workdays import DAY
from invoices.spreading import next_month


@dataclass(frozen=True)
class Line:
    """The columns of an `ActLine`."""

    receivable_id: UUID
    invoice_id: UUID
    month: date | None
    item: str
    item_name: str
    description: str
    start: date | None
    end: date | None
    amount: int
    vat_rate: str
    vat: int
    quantity: int = 1


@dataclass
class Draft:
    issue_date: date
    corrects_id: UUID | None = None
    lines: list[Line] = field(default_factory=list)
    is_history: bool = False  # all of it had been served when its invoices were imported
    is_restated: bool = False  # a correction took back an earlier act for the same

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines)

    @property
    def vat(self) -> int:
        return sum(line.vat for line in self.lines)


class Dating(NamedTuple):
    today: date
    first_open: date

    def of_act(self, last_served: date) -> date:
        return last_served if last_served >= self.first_open else self._late_in(self.first_open)

    def of_correction(self, corrected: date, *, by_month: bool) -> date:
        """Revenue is restated in its own month until that is closed, and acts by month follow it there."""
        return self._late_in(max(corrected, self.first_open)) if by_month else self.today

    def _late_in(self, month: date) -> date:
        return min(next_month(month) - DAY, self.today)


def original_of(stated: Any) -> UUID:
    pk: UUID = stated.act__corrects_id or stated.act_id
    return pk


def correction_of(found: dict[object, Draft], stated: Any, dating: Dating) -> Draft:
    act_id = original_of(stated)
    day = dating.of_correction(stated.act__issue_date, by_month=stated.month is not None)
    return found.setdefault(act_id, Draft(day, act_id))


def sums(rows: Collection[Any]) -> tuple[int, int]:
    return sum(row.amount for row in rows), sum(row.vat for row in rows)


def by(column: str, rows: Iterable[Any]) -> defaultdict[Any, list[Any]]:
    groups = defaultdict[Any, list[Any]](list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return groups
