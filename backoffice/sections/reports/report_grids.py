"""A report's table laid out for its page, with a link from each figure to what is behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext

from reports import display
from reports.shapes import Cell, Column, Report, Row, Table

# A column's key: the key of the id that it links by, and that row's screen.
_SCREENS = {
    "name": ("customer_id", "customers_customer"),
    "invoice": ("invoice_id", "invoices_invoice"),
    "plan": ("subscription_id", "subscriptions_subscription"),
}
_CODES = ("document", "invoice", "customer", "inn", "kpp")
_STYLES = {Cell.TEXT: "words", Cell.TERM: "words", Cell.DATE: "when", Cell.MONTH: "when"}


@dataclass(frozen=True)
class Box:
    text: object
    style: str
    url: str = ""


@dataclass(frozen=True)
class Grid:
    head: list[Box]
    lines: list[list[Box]]
    foot: list[Box] = field(default_factory=list)


def url(report: Report, values: Mapping[str, str | int], *, drill_down: bool = False) -> str:
    path = reverse("admin:report_rows" if drill_down else "admin:report", args=[report.slug])
    return f"{path}?{urlencode(values)}" if values else path


def lay_out(
    report: Report,
    table: Table,
    values: Mapping[str, str],
    *,
    sideways: bool = False,
    totals: Sequence[Row] = (),
) -> Grid:
    """The rows are all in the currency that `values` names, so that column is left out."""

    def box(column: Column, row: Row) -> Box:
        link, text, style = "", display.text(column, row), _style(column)
        if column.key in _SCREENS and (pk := row.get(_SCREENS[column.key][0])):
            link = reverse(f"admin:{_SCREENS[column.key][1]}_change", args=[pk])
        elif column.drill is not None and row[column.key]:
            link = url(report, {**values, **row["drill"], **column.drill}, drill_down=True)
        style += " nothing" if row[column.key] == 0 else ""
        return Box(capfirst(text) if column.cell in (Cell.TERM, Cell.MONTH) else text, style, link)

    columns = [column for column in table.columns if column.on_page and column.key != "currency"]
    lines = [[box(column, row) for column in columns] for row in table.rows]
    if not (sideways and lines):
        *subtotals, foot = [_total(columns, row) for row in totals if lines] or [[]]
        return Grid([Box(column.label, _style(column)) for column in columns], lines + subtotals, foot)
    head, *turned = [
        [Box(capfirst(column.label), "total" if column.is_total else ""), *boxes]
        for column, *boxes in zip(columns, *lines, strict=True)
    ]
    return Grid([head[0], *(Box(cell.text, "number") for cell in head[1:])], turned)


def _total(columns: Sequence[Column], row: Row) -> list[Box]:
    sums = (Box(display.text(one, row) if one.key in row else "", "number total") for one in columns[1:])
    return [Box(capfirst(row.get("label", gettext("total"))), "words total"), *sums]


def _style(column: Column) -> str:
    if column.key in _CODES:
        return "code"
    return _STYLES.get(column.cell, "number") + (" total" if column.is_total else "")
