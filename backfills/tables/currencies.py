"""The currency that a file gives for its amounts: in a cell, in a column's title, or in a cell's format."""

import re
import unicodedata
from functools import lru_cache

from django.utils.translation import gettext as _

from backfills.tables.cells import BadCell, Cell
from core import money

SIGNS = {"₽": "RUB", "р": "RUB", "руб": "RUB", "рублей": "RUB", "rur": "RUB", "$": "USD", "€": "EUR"}
SIGNS |= {"£": "GBP", "₸": "KZT", "¥": "CNY"} | {code.lower(): code for code in money.CURRENCIES}
_NAMES = SIGNS | {"рубль": "RUB", "рубли": "RUB", "долл": "USD", "доллар": "USD", "евро": "EUR"}
_WORD_OR_SIGN = re.compile(r"[^\W\d_]+|[^\w\s]")
# In a number format, [$€-407] is a sign with a locale, and "_₽" is a space as wide as the sign.
_BRACKETED_SIGN = re.compile(r"\[\$([^\]-]*)[^\]]*\]")
_NOT_SHOWN = re.compile(r"[_*].|\[[^\]]*\]|\\")


class Priced(float):
    """A number that a workbook shows with a currency sign."""

    currency: str

    def __str__(self) -> str:
        return f"{self:.15g}"


def read_currency(cell: Cell) -> str:
    if code := _NAMES.get(str(cell).lower().rstrip(".")):
        return code
    raise BadCell(_("is not one of %(listed)s") % {"listed": ", ".join(money.CURRENCIES)})


def split_currency(text: str) -> tuple[str, str | None]:
    """The text without the currency that it names, and that currency. An unknown sign stands for itself."""
    for found in _WORD_OR_SIGN.finditer(text):
        word = found[0].lower()
        if word in _NAMES or unicodedata.category(word[0]) == "Sc":
            return text[: found.start()] + text[found.end() :], _NAMES.get(word, word)
    return text, None


@lru_cache(maxsize=256)
def of_format(number_format: str) -> str | None:
    return split_currency(_NOT_SHOWN.sub("", _BRACKETED_SIGN.sub(r" \1 ", number_format)))[1]
