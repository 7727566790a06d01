"""Finds the table in a CSV or XLSX file and hands over its rows by column name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from backfills.tables.cells import Cell
from backfills.tables.headers import Column, Header, check_header, match_header
from backfills.tables.sheets import Limits, Line, Sheet, split_text, split_workbook
from core.files import UnreadableFile, check_size, to_text

_FORMATS = "The table must be saved as CSV, or as XLSX with no password."
_TOTAL = re.compile(r"(итого?|всего|общий итог|(grand |sub)?totals?|sum)\b", re.IGNORECASE)
_FIGURE = re.compile(r"[-\d .,'eE+]*")


@dataclass(frozen=True)
class RowError:
    row: int | None  # None when the fault is the whole file's
    message: str


@dataclass(frozen=True)
class Row:
    number: int
    cells: dict[str, Cell]  # by column name, without the empty ones


@dataclass
class Table:
    header: Header
    rows: list[Row] = field(default_factory=list)
    # Rows that could not be laid out under the header. They are not among `rows`.
    errors: list[RowError] = field(default_factory=list)
    total_rows: list[int] = field(default_factory=list)

    def cells(self, *names: str) -> list[Cell]:
        return [row.cells[name] for row in self.rows for name in names if name in row.cells]


def read_table(data: bytes, columns: Sequence[Column], limits: Limits) -> Table:
    """Raises `UnreadableFile`. The kind of file is told from its content, never from its name."""
    check_size(data, max_bytes=limits.bytes)
    is_zip = data.startswith(b"PK\x03\x04")
    sheets = split_workbook(data, limits) if is_zip else split_text(_text_of(data), limits)
    header, sheet = _find_table(sheets, columns, limits)
    check_header(header, columns)
    lines = list(islice(sheet.lines, limits.rows + 1))
    limits.check_rows(len(lines))
    return _lay_out(header, lines, sheet.separator)


def _text_of(data: bytes) -> str:
    try:
        return to_text(data)
    except UnreadableFile as error:
        raise UnreadableFile(f"{error} {_FORMATS}") from error


def _find_table(sheets: list[Sheet], columns: Sequence[Column], limits: Limits) -> tuple[Header, Sheet]:
    """The line that names the most columns, and the lines below it."""
    required = {column.name for column in columns if column.required}
    found: list[tuple[Header, Sheet]] = []
    failure = None
    for sheet in sheets:
        top: list[Line] = []
        try:
            for line in islice(sheet.lines, limits.heading_rows):
                top.append(line)
                if required <= match_header(*line, columns).known:
                    break
        except UnreadableFile as error:  # quotes make no sense under the wrong separator
            failure = error
            continue
        if top:
            header = max((match_header(*line, columns) for line in top), key=lambda one: len(one.known))
            below = chain([line for line in top if line[0] > header.row], sheet.lines)
            found.append((header, Sheet(below, sheet.name, sheet.separator)))
    complete = [repr(sheet.name) for header, sheet in found if sheet.name and required <= header.known]
    if len(complete) > 1:
        raise UnreadableFile(
            f"The sheets {', '.join(complete)} each hold such a table: keep one in the file."
        )
    if not found:
        raise failure or UnreadableFile("The file is empty.")
    header, sheet = max(found, key=lambda pair: (required <= pair[0].known, len(pair[0].known)))
    if len(header.known) < min(2, len(required)):
        expected = ", ".join(column.label for column in columns if column.required)
        raise failure or UnreadableFile(
            f"No header found in the first {limits.heading_rows} rows. Expected the columns {expected}, "
            f"separated by commas, semicolons, tabs or bars. {_FORMATS}"
        )
    return header, sheet


def _lay_out(header: Header, lines: list[Line], separator: str) -> Table:
    table = Table(header)
    width = len(header.titles)
    # A decimal comma with no quotes pushes values to the right, even if only empty ones fall off the end.
    usual_width = max(
        [width, *(size for size, _ in Counter(len(cells) for _, cells in lines).most_common(1))]
    )
    for number, cells in lines:
        filled = [cell for cell in cells if cell != ""]
        if filled == [title for title in header.titles if title]:
            continue
        if _is_total(filled):
            table.total_rows.append(number)
        elif separator and (any(cells[width:]) or (separator == "," and len(cells) > usual_width)):
            message = f"The row has {len(cells)} values and the header has {width}: "
            table.errors.append(
                RowError(number, f"{message}put quotes around a value that holds {separator!r}.")
            )
        elif len(filled) == 1 and _is_aside(header, cells):
            continue
        elif len(filled) == 1 and len(header.known) > 1:
            table.errors.append(RowError(number, "The row has only one value: fill it in or delete it."))
        else:
            named = zip(header.names, cells, strict=False)
            table.rows.append(Row(number, {name: cell for name, cell in named if name and cell != ""}))
    return table


def _is_aside(header: Header, cells: list[Cell]) -> bool:
    """Whether its one value is in a column that is not read. A line that failed to split is all in the first."""
    return any(cell != "" and not name for name, cell in zip(header.names[1:], cells[1:], strict=False))


def _is_total(filled: list[Cell]) -> bool:
    words = (str(cell) for cell in filled if not _FIGURE.fullmatch(str(cell)))
    return bool(_TOTAL.match(next(words, ""))) and next(words, None) is None
