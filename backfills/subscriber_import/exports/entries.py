"""One row of another system's export, while it is being put into our own words."""

from dataclasses import dataclass, field
from datetime import date

from django.utils import timezone
from django.utils.translation import gettext as _

from backfills.subscriber_import.plan_names import Period
from backfills.subscriber_import.values import Spelling, fault_of
from backfills.tables import numbers
from backfills.tables.cells import BadCell, Cell, fold
from backfills.tables.dates import DateReader
from backfills.tables.headers import Header, title_key
from backfills.tables.reader import Row, Table
from subscriptions.models import MAX_QUANTITY

# How WooCommerce writes a date that is not set.
_NO_DATE = ("0", "0000-00-00 00:00:00")


class Fault(Exception):
    """The row cannot be imported. The message is a whole sentence."""


class NeverBegan(Exception):
    """The row is of a sign-up that was not completed."""


@dataclass
class Item:
    """A plan or an add-on, as the file names it."""

    name: str
    other_names: list[str]
    quantity: int
    amount: int | None  # for one period
    is_per_seat: bool


class CellReader:
    def __init__(self, table: Table, spelling: Spelling) -> None:
        self.header: Header = table.header
        self._mark = spelling.decimal_mark or numbers.prove_decimal_mark(table.cells("price"))
        self._titles = {title_key(title): title for title in table.header.titles}
        self._dates = DateReader(
            (cell for row in table.rows for cell in row.original.values()),
            order=spelling.date_order,
            zone=timezone.get_default_timezone(),
        )

    def takes(self, name: str, title: str) -> bool:
        """Whether the column is read from this title, and not from one that a person chose instead."""
        return title_key(self.header.title_of(name)) == fold(title)

    def day(self, row: Row, title: str) -> date | None:
        cell = row.original.get(title_key(title))
        if cell is None or str(cell) in _NO_DATE:
            return None
        try:
            return self._dates.read(cell, in_utc=self.header.is_in_utc(self._titles[title_key(title)]))
        except BadCell as error:
            raise Fault(fault_of(self._titles[title_key(title)], cell, error)) from None

    def day_of(self, row: Row, name: str) -> date | None:
        return self.day(row, self.header.title_of(name)) if name in row.cells else None

    def amount(self, cell: Cell | None, currency: str | None = None) -> int | None:
        if cell is None or cell == "":
            return None
        titled = self.header.currencies["price"]
        try:
            return numbers.read_amount(cell, decimal_mark=self._mark, currency=currency, titled=titled)
        except BadCell as error:
            raise Fault(fault_of("price", cell, error)) from None

    def quantity(self, cell: Cell | None) -> int:
        try:
            return numbers.read_whole(
                1 if cell is None else cell, decimal_mark=self._mark, least=1, most=MAX_QUANTITY
            )
        except BadCell as error:
            raise Fault(fault_of("quantity", str(cell), error)) from None


@dataclass
class Entry:
    """Its row's cells are rewritten in place. The plan, the seats and the price follow from `items`."""

    row: Row
    subscription_id: str = ""  # rows that share one are items of one subscription
    items: list[Item] = field(default_factory=list)
    period: Period | None = None
    days_in_period: int = 0  # where the file shows it
    warnings: list[str] = field(default_factory=list)

    def text(self, title: str) -> str:
        return str(self.row.original.get(fold(title), ""))

    def put(self, **cells: Cell | None) -> None:
        for name, cell in cells.items():
            if cell is None or cell == "":
                self.row.cells.pop(name, None)
            else:
                self.row.cells[name] = cell

    @property
    def has_ended(self) -> bool:
        return self.row.cells.get("status") == "cancelled"


def ends_later(day: date) -> str:
    return _(
        "It was set to end on %(day)s, after its next renewal. Cancel it here when that day is near."
    ) % {"day": day}
