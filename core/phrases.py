"""Timeline entries and staff tasks are stored as a name and data, and worded in the reader's language."""

from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from typing import Any

from babel.dates import format_date
from django.utils import translation
from django.utils.functional import Promise

from core import money

_wordings: dict[str, str | Promise] = {}


def phrase(name: str, wording: str | Promise) -> str:
    """Register a wording and return its name.

    Placeholders are filled by their names: `amount` and `*_amount` as money, `*_date` as a date, and one
    that was given to `terms` by its label.
    """
    _wordings[name] = wording
    return name


def terms(placeholder: str, labels: Iterable[tuple[str, str | Promise]]) -> None:
    for value, label in labels:
        _wordings[f"{placeholder}={value}"] = label


def term(placeholder: str, value: Any) -> str:
    return str(_wordings.get(f"{placeholder}={value}", value))


def word(name: str, data: Mapping[str, Any], currency: str) -> str:
    def show(key: str, value: Any) -> str:
        if key.endswith("amount"):
            return show_money(value, data.get("currency", currency))
        if key.endswith("_date"):
            return show_date(date.fromisoformat(str(value)))
        return term(key, value)

    return str(_wordings.get(name, name)) % {key: show(key, value) for key, value in data.items()}


def show_money(minor: int, currency: str) -> str:
    return money.display(minor, currency, _language())


def show_date(day: date) -> str:
    return long_date(day, _language())


def _language() -> str:
    return (translation.get_language() or "en")[:2]


@lru_cache(maxsize=4096)
def long_date(day: date, language: str) -> str:
    return format_date(day, "d MMMM y", locale=language)
