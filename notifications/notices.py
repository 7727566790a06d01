"""Telling the product of each letter, in a form that it can pass on by its own bot, push or SMS."""

import re
from datetime import date

from django.conf import settings
from django.utils.text import Truncator

from core.phrases import show_date
from customers.batch import Account
from notifications.models import Event, Message
from notifications.outbox import Letter, publish

SENT = "notice.sent"
LONGEST_SUBJECT = 150
LONGEST_TEXT = 300

# The deadlines on which access ends.
_CLOSING = ("closed", "suspension", "cancelled", "promised")


def announce(account: Account, message: Message, letter: Letter, subject: str, *, was_refused: bool) -> None:
    """It has just gone out, or no address took it. Call it in the customer's language.

    `was_refused` says that it may have been announced already, and queued again for a new address.
    """
    is_document = letter.attachments and not letter.asks_for
    if letter.is_secret or is_document:
        return
    # There is room for one matter, and a link without a key pays one invoice.
    urgent = min(
        letter.parts or [letter], key=lambda part: (_closing_day(part) or date.max, not part.asks_for)
    )
    closes_on = _closing_day(urgent)
    named = {"id": str(message.id), "access_closes_on": closes_on and closes_on.isoformat()}
    if (
        was_refused
        and Event.objects.filter(customer=account.customer, type=SENT, data__contains=named).exists()
    ):
        return
    facts = {
        "kind": message.kind,
        "subject": Truncator(subject).chars(LONGEST_SUBJECT),
        "text": " ".join(
            [_shortened(urgent, closes_on, LONGEST_TEXT - len(letter.total) - 1), letter.total]
        ).strip(),
        "url": _pay_url(urgent),
        "delivered": message.status == Message.Status.SENT,
    }
    publish(account, SENT, named | facts)


def _closing_day(letter: Letter) -> date | None:
    days = (day for name, day in letter.named_days.items() if name in _CLOSING)
    return letter.closes_on or min(days, default=None)


def _pay_url(letter: Letter) -> str | None:
    """Events are stored in plain and read-only keys see them, so no link that signs its holder in may be in one."""
    url = letter.link[1] if letter.link else ""
    return url.partition("?")[0] if url.startswith(f"{settings.BILLING_URL}/pay/") else None


def _shortened(letter: Letter, closes_on: date | None, most: int) -> str:
    """The main paragraph and the day that access closes, and as many whole paragraphs besides as fit."""
    main = letter.main or letter.paragraphs[0]
    others = [text for text in dict.fromkeys(letter.paragraphs) if text != main]
    naming = [text for text in others if closes_on and _names(text, closes_on)]
    # An invoice that is due on that day names it too, in a longer sentence.
    kept = sorted((text for text in naming if len(text) < most // 2), key=len)[:1]
    room = most - sum(len(text) + 1 for text in kept)
    lead = _without_middle(main, room)
    room -= len(lead)
    for text in others:
        if text not in kept:
            if (room := room - len(text) - 1) < 0:
                break
            kept.append(text)
    return " ".join(
        lead if text == main else text for text in dict.fromkeys(letter.paragraphs) if text in {main, *kept}
    )


def _names(text: str, day: date) -> bool:
    """The 4th is not named by "14 March"."""
    return bool(re.search(rf"(?<![0-9]){re.escape(show_date(day))}", text))


def _without_middle(sentence: str, most: int) -> str:
    """What makes a sentence long is the title in it. Its number comes before that, and the sum and date after."""
    if len(sentence) <= most:
        return sentence
    return f"{sentence[: most // 3]}…{sentence[len(sentence) - (most - most // 3 - 1) :]}"
