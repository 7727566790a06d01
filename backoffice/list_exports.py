"""A list as a spreadsheet. It reads the screen's own columns, so it holds nothing that the reader cannot see."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from django.db.models import Model
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from django.utils.translation import gettext

from backoffice.display import Column, Shown
from core import clock
from reports import exports

# The file is built within one request.
MOST_ROWS = 10_000

_TAG = re.compile(r"<[^>]*>")


def download(title: object, columns: Sequence[Column], rows: Iterable[Model]) -> HttpResponse:
    disposition = content_disposition_header(True, f"{title} {clock.now().date()}.xlsx")
    return HttpResponse(
        _to_xlsx(columns, rows), exports.XLSX_TYPE, headers={"Content-Disposition": disposition}
    )


def _to_xlsx(columns: Sequence[Column], rows: Iterable[Model]) -> bytes:
    """Small print gets a column beside its value, and the amounts' currency one at the end."""
    lines = [[column.read(row) for column in columns] for row in rows]
    sheet: list[tuple[str, list[Any]]] = []
    for place, column in enumerate(columns):
        heading, cells = str(capfirst(column.label)), [line[place] for line in lines]
        sheet.append((heading, [_value(cell) for cell in cells]))
        if any(notes := [_notes(cell) for cell in cells]):
            sheet.append((f"{heading}: {gettext('note')}", notes))
    if any(currencies := [_currency(line) for line in lines]):
        sheet.append((str(capfirst(gettext("currency"))), currencies))
    headings, values = zip(*sheet, strict=True)
    return exports.workbook(headings, zip(*values, strict=True))


def _layers(cell: object) -> Iterator[Shown]:
    """An amount may be inside a link, and that above a note."""
    while isinstance(cell, Shown):
        yield cell
        cell = cell.value


def _value(cell: object) -> Any:
    if isinstance(cell, Shown):
        return _value(cell.value)
    if isinstance(cell, bool):
        return gettext("Yes") if cell else gettext("No")
    if isinstance(cell, datetime):
        return clock.local(cell).replace(tzinfo=None, microsecond=0)
    if cell is None or isinstance(cell, int | Decimal | date):
        return cell
    return _text(cell) or None


def _text(cell: object) -> str:
    if isinstance(cell, SafeString):
        return " ".join(html.unescape(_TAG.sub(" ", cell)).split())
    return str(cell)


def _notes(cell: object) -> str | None:
    return "; ".join(_text(note) for layer in _layers(cell) for note in layer.notes) or None


def _currency(line: Sequence[object]) -> str | None:
    return next((layer.currency for cell in line for layer in _layers(cell) if layer.currency), None)
