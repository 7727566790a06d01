"""Find the invoice numbers in a payment purpose, and tell them from its contracts, dates and sums."""

import re
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum, auto
from itertools import pairwise

from payments.bank.formats.statement import Transfer
from payments.bank.matching.numbers import Parts, is_year, serial_in, split_number
from payments.bank.matching.tokens import Token, tokenise

# The law allows 210 characters. A far longer purpose is not read, and its transfer goes to review.
MAX_LENGTH = 1000
_MAX_RANGE = 24
_LONGEST_USUAL = 9


class Role(Enum):
    INVOICE = auto()  # "по счёту 10412"
    UNLABELLED = auto()  # "доплата 10412": nothing says what it is
    STRAY = auto()  # "сервис 10412", or the inside of a range
    RELATED = auto()  # an act, a VAT invoice, an order: another series, so a hint at most
    OTHER = auto()  # a contract, an account: never an invoice number, and never reported


_LABELS = {"invoice": Role.INVOICE, "related": Role.RELATED, "other": Role.OTHER}
# Words that may stand between a label and its number, or between the numbers of one list.
_FILLERS = {"на", "оплату", "предоплату", "покупателю", "от", "и", "and", "dated", "ot", "г", "а", "также"}
_PAYING = re.compile(r"(?:пред|д)?опл[а-я]*|аванс|платеж|остаток|по|payment|of|for")
_AFTER_A_NUMBER = _FILLERS | {"без", "за", "в", "по", "ндс"}


@dataclass(frozen=True)
class Mention:
    role: Role
    parts: Parts
    dated: date | None = None
    trailing: bool = False  # it follows another number under a singular label, so it may be anything


@dataclass
class Reading:
    mentions: list[Mention] = field(default_factory=list)
    # As long as an INN or a telephone number, and with no label: each counts only if an invoice has it.
    long_numbers: list[Mention] = field(default_factory=list)
    invoice_dates: list[date] = field(default_factory=list)  # with no number: "по счёту от 05.03.2026"
    sums: list[str] = field(default_factory=list)  # in whole roubles, VAT aside
    plural: bool = False  # "по счетам"
    garbled: bool = False  # a sum stands where an invoice's number should: "по счетам 41,42"


@dataclass
class _Lead:
    """What has been read since the last label or number."""

    label: Role | None = None
    previous: Mention | None = None
    words: list[str] = field(default_factory=list)  # fillers aside
    signed: bool = False
    day: date | None = None


def named_serials(transfer: Transfer) -> set[str]:
    """Load the invoices, open or not, whose `numbers.serial_of` is among these before matching."""
    return {
        part
        for text in (transfer.purpose, transfer.unbroken_purpose)
        for reading in [read_purpose(text)]
        for mention in (*reading.mentions, *reading.long_numbers)
        for part in mention.parts
        if part.isdigit()
    }


def read_purpose(purpose: str) -> Reading:
    reading, lead = Reading(), _Lead()
    tokens = tokenise(purpose) if len(purpose) <= MAX_LENGTH else []
    for token, following in pairwise([*tokens, Token("end")]):
        awaits_invoice = lead.label is Role.INVOICE and not lead.words
        # "По счёту и акту № 10412" still names an invoice.
        if token.kind in _LABELS and not (token.kind == "related" and awaits_invoice and not lead.day):
            lead = _Lead(_LABELS[token.kind])
            reading.plural |= token.text.endswith(("счетам", "счетов", "invoices"))
        elif token.kind == "sign":
            lead.signed = True
        elif token.kind == "word" and token.text not in _FILLERS:
            lead.words.append(token.text)
        elif token.kind == "sum":
            reading.sums.append(token.text)
            reading.garbled |= awaits_invoice and not lead.day
        elif token.day and lead.label is Role.INVOICE:
            lead.day = token.day
            reading.invoice_dates.append(token.day)
        elif token.day and lead.previous and not lead.words and not reading.mentions[-1].dated:
            reading.mentions[-1] = replace(reading.mentions[-1], dated=token.day)
        elif token.kind == "number":
            mention = _mention(split_number(token.text), lead, following, plural=reading.plural)
            if mention.dated:
                reading.invoice_dates.pop()
            if (
                mention.role in (Role.UNLABELLED, Role.STRAY)
                and len(serial_in(mention.parts)) > _LONGEST_USUAL
            ):
                reading.long_numbers += _unfold(mention, token.text)
                mention = replace(mention, role=Role.OTHER)
            reading.mentions += _unfold(mention, token.text)
            lead = _Lead(previous=reading.mentions[-1])
    reading.mentions = [mention for mention in reading.mentions if mention.role is not Role.OTHER]
    return reading


def _mention(parts: Parts, lead: _Lead, following: Token, *, plural: bool) -> Mention:
    label, previous, words = lead.label, lead.previous, lead.words
    if len(words) == 1 and (_is_series(words[0]) if label else previous and words[0] == previous.parts[0]):
        parts, words = (words[0], *parts), []
    serial = serial_in(parts)
    counts_things = following.kind == "word" and following.text not in _AFTER_A_NUMBER
    if label is Role.INVOICE and (lead.signed or not words):
        return Mention(label, parts, lead.day)
    if label and not words:
        return Mention(label, parts)
    if previous and previous.role in (Role.INVOICE, Role.RELATED) and not words:
        alike = len(serial) >= len(serial_in(previous.parts)) - 1 and not is_year(serial)
        if alike:
            return Mention(previous.role, parts, trailing=not (plural or lead.signed))
    slight = len(serial) < 3 and (counts_things or label is not Role.INVOICE)
    if not lead.signed and len(parts) == 1 and (slight or is_year(serial)):
        return Mention(Role.OTHER, parts)
    if not counts_things and all(_PAYING.fullmatch(word) for word in words[-1:]):
        return Mention(Role.UNLABELLED, parts)
    return Mention(Role.STRAY, parts)


def _is_series(word: str) -> bool:
    return len(word) <= 3 and word not in _AFTER_A_NUMBER and word not in {"с", "к", "май", "год"}


def _unfold(mention: Mention, written: str) -> list[Mention]:
    """Long numbers joined by slashes are a list, and two close ones joined by a dash are a range."""
    parts = mention.parts
    if len(parts) < 2 or not all(part.isdigit() and 5 <= len(part) == len(parts[0]) for part in parts):
        return [mention]
    ends = [replace(mention, parts=(part,)) for part in parts]
    first, last = int(parts[0]), int(parts[-1])
    if "-" not in written or len(parts) > 2 or last - first > _MAX_RANGE or mention.role is not Role.INVOICE:
        return ends
    return [ends[0], *(Mention(Role.STRAY, (str(inner),)) for inner in range(first + 1, last)), ends[1]]
