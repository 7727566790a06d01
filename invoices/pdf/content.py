"""What the forms print. Amounts are minor units and include VAT; an empty text is left off the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date


@dataclass(frozen=True)
class BankAccount:
    number: str
    bik: str = ""
    bank: str = ""
    corr_account: str = ""


@dataclass(frozen=True)
class Party:
    name: str
    inn: str = ""
    kpp: str = ""
    address: str = ""


@dataclass(frozen=True)
class Seller(Party):
    director: str = ""
    accountant: str = ""
    account: BankAccount | None = None

    @property
    def is_sole_trader(self) -> bool:
        return len(self.inn) == 12


@dataclass(frozen=True)
class Line:
    description: str
    amount: int  # for the whole quantity; below zero for unused days that are credited
    vat_rate: str  # one of `core.money.STATED_VAT_RATES`
    vat: int  # the part of `amount` that is VAT, as stored: a form never works it out again
    quantity: int = 1
    unit: str = ""  # by default "шт." in Russian forms
    period_start: date | None = None
    period_end: date | None = None  # excluded, as everywhere; the day before it is printed


@dataclass(frozen=True, kw_only=True)
class Bill:
    """What an invoice, a credit note and an act have in common."""

    number: str
    issue_date: date
    seller: Seller
    buyer: Party
    lines: Sequence[Line]
    currency: str = "RUB"
    contract: str = ""  # as staff typed it: "12/05 от 12.05.2025", or a whole "Договор-оферта ..."

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines)


@dataclass(frozen=True, kw_only=True)
class Invoice(Bill):
    due_date: date
    paid: int = 0  # all that has lowered the balance: payments, credit and credit notes
    written_off: int = 0  # the part of `paid` that was given up on
    is_void: bool = False
    language: str = "ru"  # or "en"

    @property
    def balance(self) -> int:
        return 0 if self.is_void else max(self.total - self.paid, 0)


@dataclass(frozen=True, kw_only=True)
class CreditNote(Bill):
    """Its lines are positive: what is given back."""

    invoice_number: str
    invoice_date: date
    reason: str = ""
    language: str = "ru"  # or "en"


@dataclass(frozen=True)
class Corrected:
    number: str
    issue_date: date
    total: int  # with any earlier corrections


@dataclass(frozen=True, kw_only=True)
class Act(Bill):
    """By custom its `issue_date` is the last day served. The lines of a correction are differences."""

    invoice_number: str = ""
    invoice_date: date | None = None
    corrects: Corrected | None = None


@dataclass(frozen=True)
class Entry:
    entry_date: date
    document: str  # "Акт № 10412", "Оплата, п/п № 55"
    amount: int  # what it adds to the buyer's debt: below zero for a payment


@dataclass(frozen=True, kw_only=True)
class Reconciliation:
    seller: Seller
    buyer: Party
    first_date: date
    last_date: date  # included
    opening_debt: int  # the buyer's; below zero if it had paid in advance
    entries: Sequence[Entry]
    currency: str = "RUB"
    contract: str = ""

    @property
    def closing_debt(self) -> int:
        return self.opening_debt + sum(entry.amount for entry in self.entries)


@dataclass(frozen=True)
class Section:
    """A heading over a paragraph, a table or both. With no `columns`, a row's first cell is its label."""

    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    text: str = ""


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """Titled sections of tables. The caller words everything in it, in `language`."""

    title: str
    issue_date: date
    sections: Sequence[Section]
    subtitle: str = ""
    language: str = "ru"  # or "en"
