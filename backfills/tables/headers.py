"""Which column of a file is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from backfills.tables.cells import Cell, fold, quote
from backfills.tables.currencies import split_currency
from core.files import UnreadableFile

_IGNORE_MARK = "#"
_LIKENESS = 0.75
_LONGEST = 100


@dataclass(frozen=True)
class Column:
    name: str
    aliases: tuple[str, ...] = ()
    required: bool = False
    # Words that suggest this column in a header, but are too loose to be taken for it.
    hints: tuple[str, ...] = ()
    # Its title may name a currency too, as in "Price, USD".
    is_amount: bool = False

    @property
    def keys(self) -> list[str]:
        return [fold(spelling) for spelling in (self.name, *self.aliases)]

    @property
    def label(self) -> str:
        return f"{self.name} ({self.aliases[0]})" if self.aliases else self.name


@dataclass(frozen=True)
class Header:
    row: int
    titles: list[str]
    names: list[str | None]  # for each title, the column that it stands for

    @property
    def known(self) -> set[str]:
        return {name for name in self.names if name}

    @property
    def unknown(self) -> list[str]:
        return [title for title, name in zip(self.titles, self.names, strict=True) if title and not name]

    @cached_property
    def currencies(self) -> dict[str | None, str | None]:
        """By column, the currency that its title names."""
        return {name: split_currency(title)[1] for title, name in zip(self.titles, self.names, strict=True)}


def match_header(row: int, cells: Sequence[Cell], columns: Sequence[Column]) -> Header:
    names = {key: column.name for column in columns for key in column.keys}
    amounts = {key: column.name for column in columns if column.is_amount for key in column.keys}

    def name_of(title: str) -> str | None:
        return names.get(fold(title)) or amounts.get(fold(split_currency(title)[0]))

    titles = [str(cell) for cell in cells]
    return Header(row, titles, [name_of(title) if _is_read(title) else None for title in titles])


def check_header(header: Header, columns: Sequence[Column]) -> None:
    """Refuse a header that lacks a column, repeats one, or would lose one to a slip of the keyboard."""
    problems = []
    for column in columns:
        count = header.names.count(column.name)
        if count > 1:
            problems.append(f"The column {column.label} appears {count} times: keep one.")
        elif count:
            continue
        elif similar := next((title for title in header.unknown if _resembles(title, column)), None):
            otherwise = "" if column.required else f", or put {_IGNORE_MARK} before it to leave it out"
            problems.append(f"The header {quote(similar)} looks like {column.label}: rename it{otherwise}.")
        elif column.required:
            problems.append(f"The required column {column.label} is missing.")
    if problems:
        raise UnreadableFile(" ".join(problems), row=header.row)


def _is_read(title: str) -> bool:
    return len(title) <= _LONGEST and not title.startswith(_IGNORE_MARK)


def _resembles(title: str, column: Column) -> bool:
    if not _is_read(title):
        return False
    key = fold(title)
    words = {fold(word) for word in re.split(r"[\W_]+", title)}
    return bool(
        words.intersection([*column.keys, *map(fold, column.hints)])
        or get_close_matches(key, column.keys, n=1, cutoff=_LIKENESS)
        or any(sorted(key) == sorted(known) or (len(known) > 7 and known in key) for known in column.keys)
    )
