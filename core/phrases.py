"""Timeline entries and staff tasks are stored as a name and data, and worded in the reader's language."""

import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from babel.dates import format_date
from django.core.exceptions import ImproperlyConfigured
from django.utils import translation
from django.utils.functional import Promise

from core import money

logger = logging.getLogger(__name__)

_wordings: dict[str, tuple[str | Promise, ...]] = {}
_terms: dict[tuple[str, str], str | Promise] = {}


def phrase(name: str, wording: str | Promise, *plainer: str | Promise) -> str:
    """Register a wording and return its name. `plainer` ones are for rows that lack some of its data.

    Placeholders are filled by their names: `amount` and `*_amount` as money, `*_date` as a date, and one
    that was given to `terms` by its label.
    """
    if name in _wordings:
        raise ImproperlyConfigured(f"The phrase {name!r} is registered twice.")
    _wordings[name] = (wording, *plainer)
    return name


def known(name: str) -> str:
    if name not in _wordings:
        raise ImproperlyConfigured(f"The phrase {name!r} is not registered.")
    return name


def terms(placeholder: str, labels: Iterable[tuple[str, str | Promise]]) -> None:
    for value, label in labels:
        if (placeholder, str(value)) in _terms:
            raise ImproperlyConfigured(f"The {placeholder} '{value}' is registered twice.")
        _terms[placeholder, str(value)] = label


def term(placeholder: str, value: Any) -> str:
    return str(_terms.get((placeholder, str(value)), value))


def word(name: str, data: Mapping[str, Any], currency: str) -> str:
    """A row that fits no wording is shown as it is stored. It cannot be rewritten, so an error would be for good."""

    def show(key: str, value: Any) -> str:
        if key.endswith("amount"):
            return show_money(value, data.get("currency", currency))
        if key.endswith("_date"):
            return show_date(date.fromisoformat(str(value)))
        return term(key, value)

    for wording in _wordings.get(name, ()):
        with suppress(Exception):
            return str(wording) % {key: show(key, value) for key, value in data.items()}
    logger.warning("No wording fits a row of the kind %s", name)
    return f"{name} {json.dumps(data, ensure_ascii=False, default=str)}" if data else name


def show_money(minor: int, currency: str) -> str:
    return money.display(minor, currency, _language())


def show_date(day: date) -> str:
    return long_date(day, _language())


def _language() -> str:
    return (translation.get_language() or "en")[:2]


@lru_cache(maxsize=4096)
def long_date(day: date, language: str) -> str:
    return format_date(day, "d MMMM y", locale=language)
