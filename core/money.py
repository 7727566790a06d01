"""Amounts are integers in minor units. Every supported currency has two decimals."""

import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import accumulate, pairwise

from babel.numbers import format_currency

CURRENCIES = ("RUB", "USD", "EUR", "GBP", "BYN", "KZT", "CNY", "AED")
# ISO 4217's numbers, and the names in the Russian classifier.
RUSSIAN_CURRENCIES = {
    "RUB": ("643", "Российский рубль"),
    "USD": ("840", "Доллар США"),
    "EUR": ("978", "Евро"),
    "GBP": ("826", "Фунт стерлингов"),
    "BYN": ("933", "Белорусский рубль"),
    "KZT": ("398", "Тенге"),
    "CNY": ("156", "Юань"),
    "AED": ("784", "Дирхам (ОАЭ)"),
}
# "none" (exempt) and "0" are different things on invoices and receipts.
VAT_RATES = ("none", "0", "5", "7", "10", "22")
# Nothing is sold at 20% any more, but imported invoices have it.
STATED_VAT_RATES = (*VAT_RATES, "20")
# Leaves room in a 64-bit column for a price times the most seats, and for sums of those.
MAX_AMOUNT = 10**12 - 1


class BadAmount(ValueError):
    pass


def to_minor(amount: Decimal) -> int:
    """Convert exactly: a fraction of a kopeck is refused, never rounded."""
    if not amount.is_finite() or amount.copy_abs() > Decimal(MAX_AMOUNT) / 100:
        raise BadAmount(f"An amount must be a number no larger than {to_text(MAX_AMOUNT)}.")
    if amount != amount.quantize(Decimal("0.01")):
        raise BadAmount("An amount has at most two decimals.")
    return int(amount * 100)


def to_decimal(minor: int) -> Decimal:
    return Decimal(minor).scaleb(-2)


def to_text(minor: int) -> str:
    """For machines: 99000 is "990.00"."""
    return str(to_decimal(minor))


@lru_cache(maxsize=4096)
def display(minor: int, currency: str, language: str) -> str:
    """For people: "990,00 ₽", "$990.00", "RUB 990.00"."""
    return spaced(format_currency(to_decimal(minor), currency, locale=language))


def spaced(formatted: str) -> str:
    """Babel leaves out the space that CLDR puts between a currency's code and the digits."""
    return re.sub(r"(?<=[A-Z])(?=\d)", "\u00a0", formatted)


def share(amount: int, part: int, whole: int) -> int:
    """`amount * part / whole`, rounded half away from zero."""
    rounded = (2 * abs(amount) * part + whole) // (2 * whole)
    return rounded if amount >= 0 else -rounded


def scale(parts: Sequence[int], total: int) -> list[int]:
    """`total` in the proportions of `parts`, adding up exactly."""
    whole = sum(parts)
    marks = [share(running, total, whole) if whole else 0 for running in accumulate(parts, initial=0)]
    return [after - before for before, after in pairwise(marks)]


def included_vat(gross: int, rate: str) -> int:
    percent = 0 if rate == "none" else int(rate)
    return share(gross, percent, 100 + percent)
