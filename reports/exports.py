"""A table as CSV, as XLSX, or as values for JSON. In a spreadsheet, customers' text never becomes a formula."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice, zip_longest
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _
from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.utils import get_column_letter

from core import money
from core.chunks import chunked
from core.refusals import Refusal
from reports.shapes import Cell, Column, Row, Table

# A workbook is built whole, within one request.
MOST_XLSX_ROWS = 20_000
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_FORMATS = {Cell.MONEY: "#,##0.00", Cell.PERCENT: "0.0", Cell.DATE: "yyyy-mm-dd", Cell.MONTH: "yyyy-mm"}
_FORMATS_BY_TYPE = {Decimal: _FORMATS[Cell.MONEY], datetime: "yyyy-mm-dd hh:mm"}
_NONCHARACTERS = {0xFFFE: " ", 0xFFFF: " "}


class TooManyRows(Refusal):
    code = "too_many_rows"
    message = _("An XLSX file takes 20,000 rows at most. Download CSV, or ask for fewer months.")


def plain(table: Table, row: Row) -> dict[str, Any]:
    """For programs: amounts are strings, and terms are codes."""

    def value(column: Column, held: Any) -> Any:
        if column.cell is Cell.MONEY:
            return money.to_text(held)
        if column.cell is Cell.MONTH:
            return f"{held:%Y-%m}"
        return held.code if column.cell is Cell.TERM else held

    return {column.key: value(column, row[column.key]) for column in table.columns}


def to_csv(table: Table) -> Iterator[bytes]:
    """UTF-8 with a byte order mark, and the separators that a spreadsheet in the reader's language expects."""
    separator, decimal_mark = (";", ",") if get_language()[:2] == "ru" else (",", ".")

    def text(column: Column, row: Row) -> Any:
        value = _typed(column, row)
        if isinstance(value, Decimal):
            return str(value).replace(".", decimal_mark)
        if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
            return f"'{value}"
        return f"{value:%Y-%m}" if column.cell is Cell.MONTH else value

    yield codecs.BOM_UTF8
    lines = chain([_headings(table)], ([text(column, row) for column in table.columns] for row in table.rows))
    for chunk in chunked(lines, 1000):
        written = io.StringIO()
        # Quoted, text stays in one cell even in a spreadsheet that expects the other separator.
        csv.writer(written, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(chunk)
        yield written.getvalue().encode()


def to_xlsx(table: Table) -> bytes:
    rows = list(islice(table.rows, MOST_XLSX_ROWS + 1))
    if len(rows) > MOST_XLSX_ROWS:
        raise TooManyRows
    lines = ([_typed(column, row) for column in table.columns] for row in rows)
    return workbook(_headings(table), lines, [_FORMATS.get(column.cell, "") for column in table.columns])


def workbook(headings: Sequence[str], lines: Iterable[Sequence[Any]], formats: Sequence[str] = ()) -> bytes:
    """Where a column has no format, each value's type gives one."""
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"
    for number, heading in enumerate(headings, 1):
        sheet.column_dimensions[get_column_letter(number)].width = max(len(heading) + 2, 18)

    def cell(value: Any, number_format: str | None) -> Any:
        if value is None:
            return None
        if not isinstance(value, str):
            made = WriteOnlyCell(sheet, value)
            made.number_format = number_format or _FORMATS_BY_TYPE.get(type(value), made.number_format)
            return made
        made = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value).translate(_NONCHARACTERS))
        made.data_type, made.number_format = "s", "@"
        return made

    sheet.append(list(headings))
    for line in lines:
        sheet.append([cell(value, number_format) for value, number_format in zip_longest(line, formats)])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _headings(table: Table) -> list[str]:
    return [
        str(capfirst(column.label)) + (", %" if column.cell is Cell.PERCENT else "")
        for column in table.columns
    ]


def _typed(column: Column, row: Row) -> Any:
    value = row[column.key]
    if column.cell is Cell.MONEY:
        return money.to_decimal(value)
    if column.cell is Cell.FLAG:
        return gettext("Yes") if value else gettext("No")
    return str(value.label) if column.cell is Cell.TERM else value
