"""What other apps need to write to customers and to the product, inside their own transactions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any
from uuid import UUID

from django.utils.functional import Promise
from django.utils.translation import gettext_lazy

from core import phrases
from customers.batch import Account
from notifications.models import Event, Message


@dataclass(frozen=True)
class Attachment:
    name: str
    render: Callable[[], bytes]  # called only when the letter is really sent
    content_type: str = "application/pdf"


@dataclass(frozen=True)
class Letter:
    """Plain text throughout; the templates escape it."""

    subject: str
    paragraphs: Sequence[str]
    link: tuple[str, str] | None = None  # label and address
    details: Sequence[tuple[str, str]] = ()
    attachments: Sequence[Attachment] = ()
    named_days: Mapping[str, date] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)  # for placeholders in the seller's wording
    main: str = ""  # the one of `paragraphs` that the seller's wording may replace
    closing: Sequence[str] = ()  # paragraphs after the link and the details
    to: Sequence[str] = ()  # the only addresses that get it; with none, all of the customer's contacts do
    wakes_step: bool = False  # the step is waiting for it to go out
    only_informs: bool = False  # it belongs to a chase, but no step depends on its having gone out
    asks_for: Sequence[UUID] = ()  # invoices
    # These four are for the short notice that the product is given.
    is_secret: bool = False  # it exists to carry a key to one mailbox, so there is no notice
    parts: Sequence["Letter"] = ()  # the letters that it joins
    total: str = ""  # the one of `paragraphs` that sums those up
    closes_on: date | None = None  # the day access ends, if that is not among `named_days`
    # The other queued letters that it states too, each with the days that it names.
    carries: Mapping[UUID, Mapping[str, date]] = field(default_factory=dict)


class Skip(phrases.Term):
    """Why a letter is not sent. Define one with `skip_reason`."""


@dataclass(frozen=True)
class Wait:
    until: datetime


# Runs in the customer's language on a fresh snapshot, just before sending.
Composer = Callable[[Account, Message], Letter | Skip | Wait]


class LetterKind(phrases.Term):
    in_a_pause: bool


def letter_kind(name: str, label: str | Promise, *, in_a_pause: bool = False) -> str:
    kind = LetterKind.of("letter", name, label)
    kind.in_a_pause = in_a_pause
    return kind


def skip_reason(name: str, label: str | Promise) -> Skip:
    return Skip.of("why", name, label)


def sent_in_a_pause() -> list[str]:
    """Customers need these to get into the portal, where they may cancel or remove a card even during a pause."""
    return [kind for kind in phrases.known_terms() if isinstance(kind, LetterKind) and kind.in_a_pause]


OUTDATED = skip_reason("outdated", gettext_lazy("the subscription changed before the letter left"))


def queue_letter(
    account: Account,
    kind: str,
    about: UUID,
    *,
    occasion: object = "",
    thread: str = "",
    step: int | None = None,
    daytime_only: bool = False,
) -> None:
    """Queue a letter once: the same kind, subject, occasion, thread and step never make a second one."""
    account.add(
        Message(
            kind=kind,
            about=about,
            key=f"{kind}/{about}/{occasion}/{thread}/{step}",
            thread=thread,
            step=step,
            daytime_only=daytime_only,
            queued_at=account.now,
            due_at=account.now,
        )
    )


def publish(account: Account, event_type: str, data: Mapping[str, Any]) -> None:
    account.add(
        Event(type=event_type, at=account.now, data={"customer": account.customer.external_id, **data})
    )
