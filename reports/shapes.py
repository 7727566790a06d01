"""The one shape that every report has, for the page, the chart, the exports and the API alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from typing import Any

from django_stubs_ext import StrOrPromise

Row = Mapping[str, Any]


class Cell(Enum):
    TEXT = auto()
    TERM = auto()  # a `Term`
    MONEY = auto()  # minor units of the row's currency
    COUNT = auto()
    PERCENT = auto()  # a Decimal
    DATE = auto()
    MONTH = auto()
    FLAG = auto()


@dataclass(frozen=True)
class Term:
    """Programs get the code, and people the label."""

    code: str
    label: StrOrPromise


@dataclass(frozen=True)
class Column:
    key: str
    label: StrOrPromise
    cell: Cell = Cell.MONEY
    # What to add to the query, after the row's own "drill", to list what is behind this cell.
    drill: Mapping[str, str] | None = None
    is_total: bool = False
    on_page: bool = True  # False for one that only downloads and the API have room for


@dataclass(frozen=True)
class Chart:
    """A stack of bars for each row of a table, and perhaps a line. All are named by column key."""

    labels: str
    bars: Sequence[str]
    line: str = ""


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Iterable[Row]  # a drill-down's can be read only once

    def column(self, key: str) -> Column:
        return next(column for column in self.columns if column.key == key)


@dataclass(frozen=True)
class Query:
    today: date
    first: date  # months, both included
    last: date
    as_of: date
    basis: str = "daily"
    by: str = "policy"
    currency: str = ""  # empty for each of them
    part: str = ""  # which figure a drill-down explains; empty for the main one
    window: slice = field(default_factory=lambda: slice(None))  # which of a drill-down's rows


@dataclass(frozen=True)
class Report:
    slug: str
    title: StrOrPromise
    explanation: StrOrPromise
    options: Sequence[str]  # the fields of `queries.QueryForm` that it reads
    summary: Callable[[Query], Table]
    drill_down: Callable[[Query], Table]
    charts: Sequence[Chart]
    # The sums of a drill-down, by column key, read from the summary and not from its rows, which may be millions.
    rows_total: Callable[[Query], Row]
    parts: Mapping[str, StrOrPromise] | None = None  # with their labels; None where they depend on the data
    months_shown: int = 12
    sideways: bool = False  # on the page its rows are columns
    # For the page: the lines under a summary in one currency, each with a "label". The last is the total.
    totals: Callable[[Sequence[Row]], list[Row]] | None = None
