"""Amounts, counts and numeric codes, in Russian and English spelling."""

import re
from collections.abc import Iterable
from datetime import date
from decimal import Decimal

from django.utils.translation import gettext as _

from backfills.tables.cells import BadCell, Cell
from backfills.tables.currencies import SIGNS, Priced
from core import money

DECIMAL_MARKS = {"point": ".", "comma": ","}

_SIGN = re.compile("({})\\.?".format("|".join(map(re.escape, sorted(SIGNS, key=len, reverse=True)))))
_EXPONENT = re.compile(r"-?(\d+(?:[.,]\d+)?)e[+-]?\d{1,2}", re.ASCII)
_SPELLINGS = {
    mark: re.compile(
        rf"-?(\d+|[1-9]\d{{0,2}}(?P<gap>[ '’{gap}])\d{{3}}((?P=gap)\d{{3}})*)([{mark}]\d+)?", re.ASCII
    )
    for mark, gap in ((".", ","), (",", "."))
}
_LONGEST = 40
# Excel shows six digits of a long number, and writes only those to CSV.
_DIGITS_KEPT_BY_ROUNDING = 6


def prove_decimal_mark(cells: Iterable[Cell]) -> str | None:
    """The decimal mark of a file, if some of its numbers allow only that one and none forbids it."""
    readings = (_readings(_split_sign(cell)[0]) for cell in set(cells) if isinstance(cell, str))
    proven = {next(iter(reading)) for reading in readings if len(reading) == 1}
    return proven.pop() if len(proven) == 1 else None


def read_amount(
    cell: Cell, *, decimal_mark: str | None, currency: str | None, titled: str | None = None
) -> int:
    """In minor units. If `currency` is known, the cell's sign, or else its column's (`titled`), must fit."""
    written = cell.currency if isinstance(cell, Priced) else None
    if isinstance(cell, str):
        cell, written = _split_sign(cell)
    try:
        amount = money.to_minor(_read_number(cell, decimal_mark))
    except money.BadAmount as error:
        raise BadCell(
            _("is not valid. An amount has at most two decimals, and is no larger than %(most)s")
            % {"most": money.to_text(money.MAX_AMOUNT)}
        ) from error
    if amount and currency:
        if written not in (None, currency):
            raise BadCell(
                _("is in %(written)s, but %(currency)s is expected")
                % {"written": written, "currency": currency}
            )
        if not written and titled not in (None, currency):
            raise BadCell(
                _("is in %(titled)s by its column's title, but %(currency)s is expected")
                % {"titled": titled, "currency": currency}
            )
    return amount


def read_whole(cell: Cell, *, decimal_mark: str | None, least: int, most: int) -> int:
    number = _read_number(cell, decimal_mark)
    if not least <= number <= most or number != int(number):
        raise BadCell(_("is not a whole number from %(least)s to %(most)s") % {"least": least, "most": most})
    return int(number)


def read_digits(cell: Cell) -> str:
    """A numeric code such as an INN, less any number formatting. Leading zeros are kept, never added."""
    text = str(cell).lower()
    if text.isascii() and text.replace(" ", "").isdigit():
        return text.replace(" ", "")
    exponent = _EXPONENT.fullmatch(text)
    if exponent and len(re.sub("[.,]", "", exponent[1]).rstrip("0")) <= _DIGITS_KEPT_BY_ROUNDING:
        raise BadCell(_("was rounded by a spreadsheet and has lost digits: export the column as text"))
    numbers = set(_readings(text).values())
    if len(numbers) != 1 or (number := numbers.pop()) < 0 or number != int(number):
        raise BadCell(_("must be digits only"))
    return str(int(number))


def _read_number(cell: Cell, decimal_mark: str | None) -> Decimal:
    if isinstance(cell, date):
        raise BadCell(
            _("was turned into a date by the spreadsheet: format the column as numbers and retype it")
        )
    # Fifteen digits are what a spreadsheet shows; the rest is binary noise from its formulas.
    readings = _readings(cell) if isinstance(cell, str) else {".": Decimal(f"{cell:.15g}")}
    numbers = set(readings.values())
    if not numbers:
        raise BadCell(_("is not a number"))
    if len(numbers) == 1:
        return numbers.pop()
    if decimal_mark is None:
        low, high = (f"{number.normalize():f}" for number in sorted(numbers, key=abs))
        raise BadCell(
            _(
                "could be %(high)s or %(low)s: write it with no thousands separator, or pass "
                "--decimal-mark point or --decimal-mark comma"
            )
            % {"high": high, "low": low}
        )
    return readings[decimal_mark]


def _split_sign(text: str) -> tuple[str, str | None]:
    text = text.lower()
    found = _SIGN.search(text)
    if found and not (text[: found.start()].strip("-−( ") and text[found.end() :].strip(") ")):
        return text.replace(found[0], "", 1).strip(), SIGNS[found[1]]
    return text, None


def _readings(text: str) -> dict[str, Decimal]:
    """What the text means under each decimal mark with which it is a number at all."""
    if len(text) > _LONGEST:
        return {}
    text = text.lower().replace("−", "-").removeprefix("+")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].strip()}"
    if _EXPONENT.fullmatch(text):
        return dict.fromkeys(_SPELLINGS, Decimal(text.replace(",", ".")))
    return {
        mark: Decimal(re.sub(rf"[^-\d{mark}]", "", text).replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
