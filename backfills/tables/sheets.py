"""The lines of a CSV file or of a workbook's sheets, numbered as their reader sees them."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

import openpyxl
from django.utils.translation import gettext as _

from backfills.tables import currencies
from backfills.tables.cells import Cell, tidy
from core.files import MEGABYTE, UnreadableFile

Line = tuple[int, list[Cell]]

_SEPARATORS = ";,\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[;,\t ]*$', re.IGNORECASE)
# An ordinary workbook unpacks to 5-30 times its size.
_MAX_PACKING_RATIO = 100
_SHEET_ROWS = 1_048_576
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>'
)


@dataclass(frozen=True)
class Limits:
    bytes: int = 50 * MEGABYTE
    rows: int = 200_000
    cells: int = 10_000_000
    unpacked_bytes: int = 300 * MEGABYTE
    # How far down the header may stand.
    heading_rows: int = 50

    def check_rows(self, rows: int) -> None:
        if rows > self.rows:
            raise UnreadableFile(
                _("The file is over the limit of %(rows)s rows. Split it up.") % {"rows": f"{self.rows:,}"}
            )

    def check_cells(self, cells: int) -> None:
        if cells > self.cells:
            raise UnreadableFile(
                _("The file is over the limit of %(cells)s cells. Remove unused columns.")
                % {"cells": f"{self.cells:,}"}
            )


@dataclass(frozen=True)
class Sheet:
    lines: Iterator[Line]  # never empty ones
    name: str = ""
    separator: str = ""


def split_text(text: str, limits: Limits) -> list[Sheet]:
    """The text cut up by each separator that it may use. Only the header can tell which is right."""
    limits.check_rows(max(text.count("\n"), text.count("\r")) - _SHEET_ROWS)
    lines = io.StringIO(text, newline="").readlines()
    separators = _SEPARATORS
    if lines and (declared := _SEPARATOR_LINE.match(lines[0].rstrip("\r\n"))):
        separators, lines[0] = declared[1], ""
    return [Sheet(_csv_lines(lines, separator, limits), separator=separator) for separator in separators]


def _csv_lines(lines: list[str], separator: str, limits: Limits) -> Iterator[Line]:
    limits.check_cells(sum(line.count(separator) for line in lines))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for values in reader:
            if reader.line_num > number:
                # A stray quote swallows the lines below it, which only strict reading notices.
                spanned = lines[number - 1 : reader.line_num]
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            cells: list[Cell] = [tidy(value) for value in values]
            if any(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise UnreadableFile(
            (
                _("A quotation mark is not closed, or a value is over %(most)s characters long.")
                % {"most": f"{csv.field_size_limit():,}"}
            ),
            row=number,
        ) from error


def split_workbook(data: bytes, limits: Limits) -> list[Sheet]:
    """The visible sheets of an XLSX file.

    python-calamine is faster and reads XLS and ODS too, but it gives no number formats, so $790 would pass for
    roubles. It also reads #N/A, and a formula with no saved result, as an empty cell.
    """
    with _reading_workbook(), warnings.catch_warnings():
        _check_archive(data, limits)
        # Its warnings are about styles and extensions, which hold no values.
        warnings.simplefilter("ignore")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return [Sheet(_sheet_lines(sheet, limits), name=sheet.title) for sheet in visible]


def _check_archive(data: bytes, limits: Limits) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never unpacks more than a member's declared size, so these sizes can be trusted.
        unpacked = sum(member.file_size for member in archive.infolist())
        allowed = min(limits.unpacked_bytes, MEGABYTE + _MAX_PACKING_RATIO * len(data))
        if unpacked > allowed:
            raise UnreadableFile(
                _(
                    "The workbook unpacks to %(unpacked)s MB, over the limit of %(allowed)s MB for a file of "
                    "its size. Save it as CSV."
                )
                % {"unpacked": unpacked // MEGABYTE, "allowed": allowed // MEGABYTE}
            )
        if "xl/workbook.xml" not in archive.namelist():
            raise UnreadableFile(
                _(
                    "This is a ZIP archive or another kind of document (ODS, XLSB, Numbers, Word), not an "
                    "XLSX workbook. Save the table as XLSX or CSV."
                )
            )
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                _check_sheet_source(archive.read(name), limits)


def _check_sheet_source(xml: bytes, limits: Limits) -> None:
    """Refuse in a moment what parsing would find only after a minute, or not at all."""
    limits.check_cells(xml.count(b"<c"))
    limits.check_rows(xml.count(b"</row>") - _SHEET_ROWS)
    limits.check_rows(
        sum(b"</v>" in row or b"</is>" in row for row in xml.split(b"</row>")) - limits.heading_rows
    )
    if b"</f>" in xml and (found := _UNCALCULATED.search(xml)):
        raise UnreadableFile(
            (
                _(
                    "The formula in %(cell)s has no saved result. Open the workbook in a "
                    "spreadsheet program and save it again."
                )
                % {"cell": (found[1] + found[2]).decode()}
            ),
            row=int(found[2]),
        )


def _sheet_lines(sheet: Any, limits: Limits) -> Iterator[Line]:
    # Some programs declare a wrong size, and the rows beyond it would be dropped.
    sheet.reset_dimensions()
    seen = 0
    with _reading_workbook():
        for number, row in enumerate(sheet.iter_rows(), start=1):
            seen += len(row) or 1
            limits.check_cells(seen)
            cells = [_value(cell) for cell in row]
            if any(cell != "" for cell in cells):
                yield number, cells


# Parts of a number format that are printed as they are.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')


def _value(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and (currency := currencies.of_format(cell.number_format)):
        priced = currencies.Priced(value)
        priced.currency = currency
        return priced
    if type(value) in (int, float) and "%" in _LITERALS.sub("", cell.number_format):
        # It is shown as 10% and stored as 0.1.
        return f"{value * 100:.12g}%"
    if type(value) is float and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if type(value) in (int, float) or isinstance(value, date):
        kept: Cell = value
        return kept
    return tidy(str(value))


@contextmanager
def _reading_workbook() -> Iterator[None]:
    try:
        yield
    except UnreadableFile:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file
        raise UnreadableFile(
            _("The workbook is damaged or cut short. Save it again as XLSX or CSV.")
        ) from error
