"""The one shape that a statement has, whether it came from a file or from the bank's API."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from payments.bank.formats.remarks import Remark

UNKNOWN_CURRENCY = "XXX"
# Digits 6 to 8 of an account. "000" is no currency's code: it is what masking a rouble account leaves.
_CURRENCIES = {
    "810": "RUB", "643": "RUB", "000": "RUB", "840": "USD", "978": "EUR",
    "826": "GBP", "933": "BYN", "398": "KZT", "156": "CNY", "784": "AED",
}  # fmt: skip


@dataclass(frozen=True)
class Transfer:
    """Money that reached one of the seller's accounts from someone else."""

    account: str  # the seller's
    amount: int  # minor units, above zero
    currency: str
    posted_date: date  # when it was credited: the payment date
    document_date: date  # when the payer wrote the order
    document_number: str = ""  # the payer's own numbering, not an invoice number
    purpose: str = ""
    payer_name: str = ""
    payer_inn: str = ""  # 10 or 12 digits, or empty when the bank gave zeros or junk
    payer_kpp: str = ""
    payer_account: str = ""
    payer_bik: str = ""
    # The purpose with no spaces between its lines, if it came in lines: they may break inside a number.
    unbroken_purpose: str = ""
    bank_id: str = ""  # the API's operation id. It can change overnight, so no key uses it
    occurrence: int = 1  # counts rows of one statement that are alike in all that `key` is made of

    @property
    def key(self) -> str:
        """64 characters to keep unique: the same for this row in any statement, source or encoding."""
        return _digest(*self._identity, self.occurrence)

    @property
    def content_key(self) -> str:
        """Differs if the posting date or the purpose does. A known `key` with a new one needs a person."""
        return _digest(self.posted_date, _letters_and_digits(self.purpose))

    @property
    def loose_key(self) -> str:
        """Leaves out what the API may omit: the payer's account and the order's number and date.

        A new `key` whose loose key is known from the other source only may be the same money: ask a person.
        """
        return _digest(self.account, self.posted_date, self.amount, self.payer_inn)

    @property
    def _identity(self) -> tuple[object, ...]:
        number = _letters_and_digits(self.document_number).lstrip("0")
        return self.account, self.payer_account, number, self.document_date, self.amount


@dataclass(frozen=True)
class Coverage:
    """The days that a statement reports for one account, both ends included."""

    account: str
    first_date: date
    last_date: date
    # Every credit from `first_date` through this day is in the statement; None if that holds for no day.
    # Holds on dunning must go by this, never by `last_date`.
    complete_through: date | None


@dataclass(frozen=True)
class Statement:
    coverage: tuple[Coverage, ...]  # one for each of the seller's accounts that it reports on
    incoming: tuple[Transfer, ...]  # oldest first
    own_money: int = 0  # documents that move money between the seller's own accounts
    outgoing: int = 0
    foreign: int = 0  # documents that touch none of the seller's accounts
    warnings: tuple[Remark, ...] = ()

    @property
    def incoming_totals(self) -> dict[str, int]:
        """By currency."""
        totals: Counter[str] = Counter()
        for transfer in self.incoming:
            totals[transfer.currency] += transfer.amount
        return dict(totals)


def count_occurrences(transfers: Iterable[Transfer]) -> tuple[Transfer, ...]:
    """Order one statement's transfers and number the twins, whatever order the source listed them in."""
    seen: Counter[tuple[object, ...]] = Counter()
    counted = []
    for transfer in sorted(transfers, key=lambda each: (each.posted_date, _letters_and_digits(each.purpose))):
        identity = transfer._identity
        seen[identity] += 1
        counted.append(replace(transfer, occurrence=seen[identity]))
    return tuple(counted)


def currency_of(account: str) -> str:
    return currency_by_code(account[5:8])


def currency_by_code(digits: str) -> str:
    return _CURRENCIES.get(digits, UNKNOWN_CURRENCY)


def clean_account(text: str) -> str:
    """Without spacing. All zeros, which some sources write for "none", is empty."""
    account = re.sub(r"[\W_]", "", text).upper()
    return account if account.strip("0") else ""


def clean_inn(text: str) -> str:
    """The INN in `text`, which may go on with a slash and the KPP; empty for zeros and junk."""
    found = re.fullmatch(r"([0-9]{10}|[0-9]{12})(?:[/\\].*)?", "".join(text.split()))
    return found[1] if found and found[1].strip("0") else ""


def _letters_and_digits(text: str) -> str:
    # Quotes, dashes, "№" (or the "N" put in its place) and "ё" do not survive every encoding and bank.
    return re.sub(r"[^0-9a-mo-zа-я]", "", text.lower().replace("ё", "е"))


def _digest(*parts: object) -> str:
    return hashlib.sha256("|".join(map(str, parts)).encode()).hexdigest()
