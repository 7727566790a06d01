"""Which column of a file is which."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

from django.utils.translation import gettext as _

from backfills.tables.cells import Cell, fold, quote
from backfills.tables.currencies import split_currency
from core.files import UnreadableFile

_IGNORE_MARK = "#"
_LIKENESS = 0.75
_LONGEST = 100
_UTC = re.compile(r"[ _(]{1,3}(utc|gmt)\)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    aliases: tuple[str, ...] = ()
    required: bool = False
    # Words that suggest this column in a header, but are too loose to be taken for it.
    hints: tuple[str, ...] = ()
    # Words that rule it out, as "start" does for the end of a trial.
    never: tuple[str, ...] = ()
    # Its title may name a currency too, as in "Price, USD".
    is_amount: bool = False

    @property
    def keys(self) -> list[str]:
        return [fold(spelling) for spelling in (self.name, *self.aliases)]

    @property
    def label(self) -> str:
        return f"{self.name} ({self.aliases[0]})" if self.aliases else self.name


@dataclass(frozen=True)
class Export:
    """Another system's file, which is known by its titles."""

    system: str
    marks: tuple[str, ...]  # titles that it always has
    titles: Mapping[str, tuple[str, ...]]  # by column, the titles that may hold it, the best first
    in_utc: bool = False


@dataclass(frozen=True)
class Layout:
    columns: Sequence[Column]
    exports: Sequence[Export] = ()
    # By column, the title that a person chose for it, or "" to leave it out. None where nobody can choose.
    chosen: Mapping[str, str] | None = None

    @cached_property
    def required(self) -> set[str]:
        return {column.name for column in self.columns if column.required}


@dataclass(frozen=True)
class Header:
    row: int
    titles: list[str]
    # By column, the positions of the titles that stand for it. More than one is a fault.
    places: dict[str, list[int]] = field(default_factory=dict)
    export: Export | None = None

    @property
    def known(self) -> set[str]:
        return set(self.places)

    @cached_property
    def read_places(self) -> set[int]:
        return {place for places in self.places.values() for place in places}

    @property
    def unknown(self) -> list[str]:
        return [title for place, title in enumerate(self.titles) if title and place not in self.read_places]

    def title_of(self, name: str) -> str:
        return self.titles[self.places[name][0]] if name in self.places else ""

    @cached_property
    def currencies(self) -> dict[str, str | None]:
        """By column, the currency that its title names."""
        return defaultdict(
            lambda: None, {name: split_currency(self.title_of(name))[1] for name in self.places}
        )

    def is_in_utc(self, title: str) -> bool:
        return bool(_UTC.search(title) or (self.export and self.export.in_utc))


def title_key(title: str) -> str:
    """The same for "Trial End (UTC)" and "trial_end"."""
    return fold(_UTC.sub("", title))


def match_header(row: int, cells: Sequence[Cell], layout: Layout) -> Header:
    names = {key: column.name for column in layout.columns for key in column.keys}
    amounts = {key: column.name for column in layout.columns if column.is_amount for key in column.keys}
    titles = [str(cell) for cell in cells]
    places: dict[str, list[int]] = {}
    by_key: dict[str, list[int]] = {}
    for place, title in enumerate(titles):
        if _is_read(title):
            by_key.setdefault(title_key(title), []).append(place)
            if name := names.get(title_key(title)) or amounts.get(fold(split_currency(title)[0])):
                places.setdefault(name, []).append(place)
    export = None
    if not layout.required <= places.keys():
        export = next(
            (one for one in layout.exports if all(fold(mark) in by_key for mark in one.marks)), None
        )
    for name, wanted in export.titles.items() if export else ():
        if found := next((by_key[fold(title)] for title in wanted if fold(title) in by_key), None):
            places.setdefault(name, found)
    return Header(row, titles, _as_chosen(places, titles, layout), export)


def _as_chosen(places: dict[str, list[int]], titles: list[str], layout: Layout) -> dict[str, list[int]]:
    def places_of(wanted: str) -> list[int]:
        exact = [place for place, title in enumerate(titles) if title == wanted]
        return exact or [place for place, title in enumerate(titles) if fold(title) == fold(wanted)]

    chosen = {name: places_of(title) if title else [] for name, title in (layout.chosen or {}).items()}
    # "Balance", chosen as the price, must not be booked as credit too.
    kept = {name: at for name, at in places.items() if name in layout.required or at not in chosen.values()}
    return {name: at for name, at in (kept | chosen).items() if at}


def likely_titles(header: Header, layout: Layout) -> dict[str, str]:
    """By column that has no title, the unread one that is most like it. An export's other titles are its own."""
    missing = [one for one in layout.columns if one.name not in {*header.places, *(layout.chosen or ())}]
    likely = {}
    for column in missing if not header.export else ():
        likeness = {title: _likeness(title, column) for title in header.unknown}
        if any(likeness.values()):
            likely[column.name] = max(likeness, key=likeness.__getitem__)
    return likely


def check_header(header: Header, layout: Layout) -> None:
    """Refuse a header that lacks a column, repeats one, or would lose one to a slip of the keyboard."""
    if problems := list(_problems(header, layout)):
        if layout.chosen is not None:
            problems.append(_("To say which column is which with no editing, pass --column NAME=HEADER."))
        raise UnreadableFile(" ".join(problems), row=header.row)


def _problems(header: Header, layout: Layout) -> Iterator[str]:
    likely = likely_titles(header, layout)
    for column in layout.columns:
        count = len(header.places.get(column.name, ()))
        facts = {"column": column.label, "count": count, "title": quote(likely.get(column.name, ""))}
        if count > 1:
            yield _("The column %(column)s appears %(count)s times: keep one.") % facts
        elif count:
            continue
        elif chosen := (layout.chosen or {}).get(column.name):
            yield _("The file has no header %(title)s for %(column)s.") % (facts | {"title": quote(chosen)})
        elif column.name in likely and column.required:
            yield _("The header %(title)s looks like %(column)s: rename it.") % facts
        elif column.name in likely:
            yield (
                _(
                    "The header %(title)s looks like %(column)s: rename it, or put # before it to leave it out."
                )
                % facts
            )
        elif column.required:
            yield _("The required column %(column)s is missing.") % facts


def _is_read(title: str) -> bool:
    return len(title) <= _LONGEST and not title.startswith(_IGNORE_MARK)


def _likeness(title: str, column: Column) -> float:
    """From 0 to 1, and 0 unless the title may be meant for the column."""
    key = title_key(title)
    words = {fold(word) for word in re.split(r"[\W_]+", title)}
    if not _is_read(title) or words.intersection(map(fold, column.never)):
        return 0
    closest = max(SequenceMatcher(None, known, key).ratio() for known in column.keys)
    resembles = (
        closest >= _LIKENESS
        or words.intersection([*column.keys, *map(fold, column.hints)])
        or any(sorted(key) == sorted(known) or (len(known) > 7 and known in key) for known in column.keys)
    )
    return (1 + closest) / 2 if resembles else 0
