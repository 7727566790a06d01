"""The seller's wording of a letter: its subject, its main paragraph, and text before and after.

It is never run as a template. The link and the sentences about losing access are not the seller's to change, and
a main paragraph has to keep the facts of the one it replaces.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from core.models import Heartbeat
from core.phrases import show_date
from customers.models import Customer
from notifications.models import Wording
from notifications.outbox import Letter

PARTS = ("subject", "opening", "main", "closing")

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# Mail programs make a link of a bare domain too.
_LINK = re.compile(r"://|\bwww\.|\bmailto:|\w@\w|\w\.(?:[a-z]{2,}|рф|рус)\b", re.IGNORECASE)
# An address to write to leads to no page, so it cannot be mistaken for the way to pay.
_EMAIL = re.compile(r"[(<«“\"]?[\w.+-]+@[\w-]+(?:\.[\w-]+)+[)>»”\".,;:!?]*")


class Unusable(Exception):
    """The wording cannot be used for this letter."""


@dataclass(frozen=True)
class Placeholders:
    """Those that every letter of a kind can fill, and those that its main paragraph must have."""

    allowed: Sequence[str]
    required: Sequence[str] = ()  # with none, the main paragraph cannot be replaced


def check(wording: Wording, placeholders: Placeholders) -> None:
    """Raises `ValidationError`, by field."""
    found = {part: list(_problems(getattr(wording, part), placeholders.allowed)) for part in PARTS}
    if wording.main and not placeholders.required:
        found["main"].append(_("The main text of this letter cannot be replaced."))
    for name in placeholders.required:
        if wording.main and f"{{{name}}}" not in wording.main:
            found["main"].append(_("The main text must include %(name)s.") % {"name": f"{{{name}}}"})
    if any(found.values()):
        raise ValidationError({part: problems for part, problems in found.items() if problems})


def save(wording: Wording, placeholders: Placeholders, *, now: datetime, actor: str) -> None:
    """Replace the wording of its kind and language. One with no text brings back the standard letter."""
    check(wording, placeholders)
    which: dict[str, Any] = {"kind": wording.kind, "language": wording.language}
    texts = {part: getattr(wording, part) for part in PARTS}
    with transaction.atomic():
        if any(texts.values()):
            Wording.objects.update_or_create(
                defaults={**texts, "changed_at": now, "changed_by": actor}, **which
            )
        else:
            Wording.objects.filter(**which).delete()
        Heartbeat.objects.filter(name=str(wording)).delete()


def apply(wording: Wording, letter: Letter, customer: Customer, seller: Mapping[str, Any]) -> Letter:
    """Call it in the customer's language. Raises `Unusable`."""
    facts = {"customer": customer.name, "seller": seller["name"], "subject": letter.subject, **letter.facts}
    if closes := [day for name, day in letter.named_days.items() if name in ("closed", "suspension")]:
        facts["closing_day"] = show_date(letter.closes_on or min(closes))
    if problems := [problem for part in PARTS for problem in _problems(getattr(wording, part), facts)]:
        raise Unusable(" ".join(problems))

    def lines(text: str) -> list[str]:
        filled = (_PLACEHOLDER.sub(lambda found: facts[found[1]], line) for line in text.splitlines())
        return [line.strip() for line in filled if line.strip()]

    paragraphs = lines(wording.opening)
    for paragraph in letter.paragraphs:
        paragraphs += lines(wording.main) if wording.main and paragraph == letter.main else [paragraph]
    return replace(
        letter,
        subject=" ".join(lines(wording.subject)) or letter.subject,
        paragraphs=paragraphs,
        closing=[*letter.closing, *lines(wording.closing)],
    )


def note_failure(wording: Wording, error: str) -> None:
    """It stays on the status page and in the health check until the wording is saved again."""
    Heartbeat.record(str(wording), error=f"The standard letter was sent instead: {error}")


def failures() -> dict[tuple[str, str], str]:
    """By kind and language."""
    errors = dict(Heartbeat.objects.values_list("name", "error"))
    return {(one.kind, one.language): errors[str(one)] for one in Wording.objects.all() if str(one) in errors}


def _problems(text: str, placeholders: Collection[str]) -> Iterator[str]:
    listed = {"allowed": ", ".join(f"{{{name}}}" for name in placeholders)}
    for name in sorted(set(_PLACEHOLDER.findall(text)) - set(placeholders)):
        yield _("This letter has no placeholder %(name)s. Use: %(allowed)s.") % {
            "name": f"{{{name}}}",
            **listed,
        }
    plain = unicodedata.normalize("NFKC", _PLACEHOLDER.sub("x", text))
    if "{" in plain or "}" in plain:
        yield _("Braces are only for these placeholders: %(allowed)s.") % listed
    for word in [word for word in plain.split() if _LINK.search(word) and not _EMAIL.fullmatch(word)][:1]:
        yield _("“%(text)s” looks like a web address. A letter has one link, and it is added for you.") % {
            "text": word
        }
    if any(unicodedata.category(sign) in ("Cc", "Cf") for sign in plain if sign not in "\r\n\t"):
        yield _("The text has invisible control characters. Type it again rather than pasting it.")
