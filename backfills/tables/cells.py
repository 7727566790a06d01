"""Text, keywords and identifiers in a table's cells."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date
from typing import Generic, TypeVar

from django.utils.translation import gettext as _

T = TypeVar("T")

# CSV gives only text, and an empty cell is "". XLSX also has numbers and dates.
Cell = str | int | float | date

_LATIN_TWINS = str.maketrans("abcehkmoptxyё", "авсенкмортхуе")
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ufffd\ud800-\udfff]")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|Н/Д|[A-ZА-Я]{3,6}(/0)?[!?])|#{3,}|Err:\d{3}")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")
_FRACTION_OF_ZERO = re.compile(r"\d+[.,]0")
_SPREADSHEET_DIGITS = 15


class BadCell(ValueError):
    """The message continues a sentence that begins with the cell's value: "is not a date"."""


def tidy(text: str) -> str:
    """One line with single spaces, less the padding and invisible marks that exports leave."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text).strip().strip("\x00")
    return " ".join(text.split())


def fold(text: str) -> str:
    """A key that is equal for words which look the same, whatever their case, punctuation or alphabet."""
    lowered = unicodedata.normalize("NFC", text).casefold()
    return "".join(filter(str.isalnum, lowered)).translate(_LATIN_TWINS)


def quote(cell: Cell) -> str:
    """A value as a message shows it: short, and harmless on a terminal."""
    text = str(cell)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def read_text(cell: Cell, *, max_length: int) -> str:
    if isinstance(cell, date):
        raise BadCell(_("was turned into a date by the spreadsheet: format the column as text and retype it"))
    text = str(cell)
    if len(text) > max_length:
        raise BadCell(
            _("is %(count)s characters long, and the limit is %(max_length)s")
            % {"count": len(text), "max_length": max_length}
        )
    if found := _CONTROL.search(text):
        raise BadCell(
            _("holds a control or damaged character (U+%(found)s): retype it")
            % {"found": f"{ord(found[0]):04X}"}
        )
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise BadCell(_("is a spreadsheet's error mark, not a value"))
    return unicodedata.normalize("NFC", text)


def read_identifier(cell: Cell, *, max_length: int) -> str:
    """Text that must survive to the last character, refused if a spreadsheet has treated it as a quantity."""
    text = read_text(cell, max_length=max_length)
    too_long = not isinstance(cell, str) and len(text) > _SPREADSHEET_DIGITS
    if too_long or _ROUNDED.fullmatch(text) or _FRACTION_OF_ZERO.fullmatch(text):
        raise BadCell(_("was saved as a number and may have lost digits: export the column as text"))
    return text


class Keywords(Generic[T]):
    """The values that a column allows, each with its other spellings."""

    def __init__(self, spellings: Mapping[T, str]) -> None:
        self._spellings = spellings
        self._names = ", ".join(str(value) for value in spellings)
        self._values = {
            fold(word): value
            for value, words in spellings.items()
            for word in (str(value), *words.split(","))
        }

    def first_spelling(self, value: T) -> str:
        return self._spellings[value].partition(",")[0]

    def read(self, cell: Cell) -> T:
        try:
            return self._values[fold(str(cell))]
        except KeyError:
            raise BadCell(_("is not one of %(listed)s") % {"listed": self._names}) from None
