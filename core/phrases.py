"""Timeline entries and staff tasks are stored as a name and data, and worded in the reader's language.

A module defines its phrases as constants, and is listed in `billing_project/phrasebook.py`.
"""

import json
import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from types import ModuleType
from typing import Any, Self

from babel.dates import format_date
from django.core.exceptions import ImproperlyConfigured
from django.utils import translation
from django.utils.functional import Promise

from core import money

logger = logging.getLogger(__name__)


class Phrase(str):
    """The name that is stored, together with its wordings."""

    wordings: tuple[str | Promise, ...]


class Term(str):
    """A stored value of a placeholder, together with the label that is shown for it."""

    placeholder: str
    label: str | Promise

    @classmethod
    def of(cls, placeholder: str, value: str, label: str | Promise) -> Self:
        made = cls(value)
        made.placeholder, made.label = placeholder, label
        return made


# Written by `load` alone.
_phrases: dict[str, Phrase] = {}
_terms: dict[tuple[str, str], Term] = {}


def phrase(name: str, wording: str | Promise, *plainer: str | Promise) -> str:
    """`plainer` wordings are for rows that lack some of the data.

    Placeholders are filled by their names: `amount` and `*_amount` as money, `*_date` as a date, and one
    that was given to `terms` by its label.
    """
    made = Phrase(name)
    made.wordings = (wording, *plainer)
    return made


def terms(placeholder: str, labels: Iterable[tuple[str, str | Promise]]) -> tuple[Term, ...]:
    return tuple(Term.of(placeholder, value, label) for value, label in labels)


def load(modules: Iterable[ModuleType]) -> None:
    """Learn the phrases and terms among these modules' constants. Every process does so as it starts."""
    for module in modules:
        for constant in vars(module).values():
            # By `type`, since `isinstance` would make a lazy object load itself.
            for one in constant if type(constant) is tuple else [constant]:
                # Meeting the same object again is no clash: one module may import it from another.
                if type(one) is Phrase and _phrases.setdefault(one, one) is not one:
                    raise ImproperlyConfigured(f"The phrase {one!r} is defined twice.")
                if issubclass(type(one), Term) and _terms.setdefault((one.placeholder, one), one) is not one:
                    raise ImproperlyConfigured(f"The {one.placeholder} {one!r} is defined twice.")


def known(name: str) -> str:
    if name not in _phrases:
        raise ImproperlyConfigured(f"No module in billing_project/phrasebook.py defines the phrase {name!r}.")
    return name


def known_terms() -> Iterable[Term]:
    return _terms.values()


def term(placeholder: str, value: Any) -> str:
    found = _terms.get((placeholder, str(value)))
    return str(value if found is None else found.label)


def word(name: str, data: Mapping[str, Any], currency: str) -> str:
    """A row that fits no wording is shown as it is stored. It cannot be rewritten, so an error would be for good."""

    def show(key: str, value: Any) -> str:
        if key.endswith("amount"):
            return show_money(value, data.get("currency", currency))
        if key.endswith("_date"):
            return show_date(date.fromisoformat(str(value)))
        return term(key, value)

    for wording in _phrases[name].wordings if name in _phrases else ():
        with suppress(Exception):
            return str(wording) % {key: show(key, value) for key, value in data.items()}
    logger.warning("No wording fits a row of the kind %s", name)
    return f"{name} {json.dumps(data, ensure_ascii=False, default=str)}" if data else name


def show_money(minor: int, currency: str) -> str:
    return money.display(minor, currency, active_language())


def show_date(day: date) -> str:
    return long_date(day, active_language())


def active_language() -> str:
    return (translation.get_language() or "en")[:2]


@lru_cache(maxsize=4096)
def long_date(day: date, language: str) -> str:
    return format_date(day, "d MMMM y", locale=language)
