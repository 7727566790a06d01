"""The parties and the contract as a tax document needs them, and what is lacking for that."""

import re
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any, NamedTuple

from babel.dates import get_month_names
from django.db import models
from django.utils.translation import gettext_lazy as _

from core.xml_text import tidy

Details = Mapping[str, Any]

# No tax office has the region 00.
_INN = re.compile(r"(?!00)([0-9]{10}|[0-9]{12})")
_KPP = re.compile(r"(?!00)[0-9]{4}[0-9A-Z]{2}[0-9]{3}")
_TRADER = re.compile(r"^(ИП|Индивидуальный предприниматель)\s+|\s*,?\s+\(?ИП\)?$", re.IGNORECASE)
_MONTHS = {name: number for number, name in get_month_names("wide", "format", "ru").items()}
_DATED = re.compile(
    r"\s*,?\s*(?:\bот\s+)?«?(?P<day>[0-9]{1,2})»?(?:\.(?P<month>[0-9]{1,2})\.|\s+(?P<word>[а-я]+)\s+)"
    r"(?P<year>(?:19|20)[0-9]{2})\s*(?:г\.?|года)?$"
)
_KIND = re.compile("договор|контракт|оферт|соглашени", re.IGNORECASE)
LONGEST_NAME_PART = 60


class Gap(models.TextChoices):
    NAME = "name", _("name")
    INN = "inn", _("INN")
    KPP = "kpp", _("KPP")
    FULL_NAME = "full_name", _("a sole trader's surname and first name, as the name")
    SIGNER = "director", _("the director's surname and first name")


class Person(NamedTuple):
    surname: str
    name: str
    patronymic: str


class Contract(NamedTuple):
    kind: str
    number: str
    day: date | None


def is_organisation(details: Details) -> bool:
    return len(details["inn"]) != 12


def is_another(frozen: Details, inn: str) -> bool:
    """Whether a document names some other party than the one with this INN, as when a sole trader became a company."""
    return frozen.get("inn", "") not in ("", inn)


def names_a_trader(name: str) -> bool:
    return bool(_TRADER.search(name))


def usable_kpp(details: Details) -> str:
    return str(details["kpp"]) if is_organisation(details) and _KPP.fullmatch(details["kpp"]) else ""


def person(text: str) -> Person | None:
    """From "ИП Орлова Анна Ильинична", "Орлова А. И." or "А.И. Орлова"."""
    words = _TRADER.sub("", tidy(text)).replace(".", ". ").split()
    if words and words[0].endswith("."):
        words = [words[-1], *words[:-1]]
    parts = [*words[:2], " ".join(words[2:])]
    return Person(*parts) if len(parts) == 3 and max(map(len, parts)) <= LONGEST_NAME_PART else None


def signer(seller: Details) -> Person | None:
    return person(seller["director"]) or (None if is_organisation(seller) else person(seller["name"]))


def gaps(details: Details) -> list[Gap]:
    """Without these there is no valid file."""
    if not _INN.fullmatch(details["inn"]):
        return [Gap.INN]
    if is_organisation(details):
        return [] if tidy(details["name"]) else [Gap.NAME]
    return [] if person(details["name"]) else [Gap.FULL_NAME]


def seller_gaps(details: Details) -> list[Gap]:
    return gaps(details) + ([] if signer(details) else [Gap.SIGNER])


def wanted(details: Details, required: Callable[[Details], list[Gap]] = gaps) -> list[Gap]:
    """A file is valid with no KPP, but operators and 1C tell a company's branches apart by it."""
    return required(details) + ([Gap.KPP] if is_organisation(details) and not usable_kpp(details) else [])


def completed(frozen: Details, present: Details, required: Callable[[Details], list[Gap]] = gaps) -> Details:
    """The details on an act, with what it lacks taken from today's."""
    if not is_another(frozen, present["inn"]):
        frozen = {**present, **{name: value for name, value in frozen.items() if value}}
    return present if required(frozen) and not required(present) else frozen


def contract(text: str) -> Contract | None:
    """From what staff typed: "12/05 от 12.05.2025", or "Договор-оферта от 1 января 2026 г."."""
    text, day = tidy(text), None
    if not text:
        return None
    if found := _DATED.search(text):
        try:
            day = date(int(found["year"]), int(found["month"] or _MONTHS[found["word"]]), int(found["day"]))
            text = text[: found.start()]
        except (KeyError, ValueError):
            pass
    kind, sign, number = text.partition("№")
    if not sign:
        *words, last = text.split() or [""]
        if not _KIND.search(text):
            kind, number = "", text
        elif words and any(map(str.isdigit, last)):
            kind, number = " ".join(words), last
    return Contract(kind.strip() or "Договор", number.strip() or "Без номера", day)
