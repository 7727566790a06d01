"""Finds the table in a CSV or XLSX file and hands over its rows by column name."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import chain, islice

from django.utils.translation import gettext as _

from backfills.tables.cells import Cell
from backfills.tables.headers import Header, Layout, check_header, match_header, title_key
from backfills.tables.sheets import Limits, Line, Sheet, split_text, split_workbook
from core.files import UnreadableFile, check_size, to_text

_EMAIL = re.compile(r"\w@\w")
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
    # In another system's export, every filled cell, by `title_key`.
    original: dict[str, Cell] = field(default_factory=dict)


@dataclass
class Table:
    header: Header
    rows: list[Row] = field(default_factory=list)
    # Rows that could not be laid out under the header. They are not among `rows`.
    errors: list[RowError] = field(default_factory=list)
    total_rows: list[int] = field(default_factory=list)

    def cells(self, *names: str) -> list[Cell]:
        return [row.cells[name] for row in self.rows for name in names if name in row.cells]


def read_table(data: bytes, layout: Layout, limits: Limits) -> Table:
    """Raises `UnreadableFile`. The kind of file is told from its content, never from its name."""
    header, sheet = find_table(data, layout, limits)
    check_header(header, layout)
    lines = list(islice(sheet.lines, limits.rows + 1))
    limits.check_rows(len(lines))
    return _lay_out(header, lines, sheet.separator)


def find_table(data: bytes, layout: Layout, limits: Limits) -> tuple[Header, Sheet]:
    """The header, not yet checked, and the lines below it."""
    check_size(data, max_bytes=limits.bytes)
    is_zip = data.startswith(b"PK\x03\x04")
    sheets = split_workbook(data, limits) if is_zip else split_text(_text_of(data), limits)
    return _best_table(sheets, layout, limits)


def _text_of(data: bytes) -> str:
    try:
        return to_text(data)
    except UnreadableFile as error:
        cause = _("The text is damaged at byte %(place)s. Save it again as UTF-8.")
        damage = error.__cause__
        if isinstance(damage, UnicodeDecodeError):
            raise UnreadableFile(f"{cause % {'place': damage.start}} {_formats()}") from error
        raise UnreadableFile(f"{_('This is not a text file: it holds binary data.')} {_formats()}") from error


def _formats() -> str:
    return _("The table must be saved as CSV, or as XLSX with no password.")


def _best_table(sheets: list[Sheet], layout: Layout, limits: Limits) -> tuple[Header, Sheet]:
    """The line that names the most columns or, failing that, the widest."""

    def merit(header: Header) -> tuple[bool, int, int]:
        return layout.required <= header.known, len(header.known), sum(map(bool, header.titles))

    found: list[tuple[Header, Sheet]] = []
    failure = None
    for sheet in sheets:
        top: list[tuple[Header, Line]] = []
        try:
            for line in islice(sheet.lines, limits.heading_rows):
                top.append((match_header(*line, layout), line))
                if layout.required <= top[-1][0].known:
                    break
        except UnreadableFile as error:  # quotes make no sense under the wrong separator
            failure = error
            continue
        # A line with an email address is somebody's row, who would be lost if it were taken for the header.
        headers = [one for one, _line in top if len(one.known) > 1 or not _EMAIL.search("|".join(one.titles))]
        if top:
            header = max(headers, key=merit, default=Header(0, []))
            below = chain([line for _header, line in top if line[0] > header.row], sheet.lines)
            found.append((header, Sheet(below, sheet.name, sheet.separator)))
    complete = [repr(sheet.name) for header, sheet in found if sheet.name and layout.required <= header.known]
    if len(complete) > 1:
        message = _("The sheets %(listed)s each hold such a table: keep one in the file.")
        raise UnreadableFile(message % {"listed": ", ".join(complete)})
    if not found:
        raise failure or UnreadableFile(_("The file is empty."))
    header, sheet = max(found, key=lambda pair: merit(pair[0]))
    _is_complete, known, width = merit(header)
    can_be_named = layout.chosen is not None and width >= len(layout.required)
    if known < min(2, len(layout.required)) and (failure or not (can_be_named or (known and width > 1))):
        message = _(
            "No header found in the first %(rows)s rows. Expected the columns %(listed)s, "
            "separated by commas, semicolons, tabs or bars."
        )
        expected = ", ".join(column.label for column in layout.columns if column.required)
        raise failure or UnreadableFile(
            f"{message % {'rows': limits.heading_rows, 'listed': expected}} {_formats()}"
        )
    return header, sheet


def _lay_out(header: Header, lines: list[Line], separator: str) -> Table:
    table = Table(header)
    width = len(header.titles)
    keys = [title_key(title) for title in header.titles] if header.export else []
    # A decimal comma with no quotes pushes values to the right, even if only empty ones fall off the end.
    usual_width = max(
        [width, *(size for size, _times in Counter(len(cells) for _number, cells in lines).most_common(1))]
    )
    for number, cells in lines:
        filled = [cell for cell in cells if cell != ""]
        if filled == [title for title in header.titles if title]:
            continue
        if _is_total(filled):
            table.total_rows.append(number)
        elif separator and (any(cells[width:]) or (separator == "," and len(cells) > usual_width)):
            message = _(
                "The row has %(count)s values and the header has %(width)s: "
                "put quotes around a value that holds %(separator)s."
            )
            facts = {"count": len(cells), "width": width, "separator": repr(separator)}
            table.errors.append(RowError(number, message % facts))
        elif len(filled) == 1 and _is_aside(header, cells):
            continue
        elif len(filled) == 1 and len(header.known) > 1:
            table.errors.append(RowError(number, _("The row has only one value: fill it in or delete it.")))
        else:
            named = {
                name: cells[at]
                for name, [at] in header.places.items()
                if cells[at : at + 1] not in ([], [""])
            }
            original = {key: cell for key, cell in zip(keys, cells, strict=False) if cell != ""}
            table.rows.append(Row(number, named, original))
    return table


def _is_aside(header: Header, cells: list[Cell]) -> bool:
    """Whether its one value is in a column that is not read. A line that failed to split is all in the first."""
    return any(
        cell != "" and 0 < at < len(header.titles) and at not in header.read_places
        for at, cell in enumerate(cells)
    )


def _is_total(filled: list[Cell]) -> bool:
    words = (str(cell) for cell in filled if not _FIGURE.fullmatch(str(cell)))
    return bool(_TOTAL.match(next(words, ""))) and next(words, None) is None
