"""What the matcher is given, and what it answers."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum

from payments.bank.matching.flags import Flag


@dataclass(frozen=True)
class Candidate:
    """An invoice. The ids are the caller's own and come back untouched."""

    id: Hashable
    number: str
    customer_id: Hashable
    inn: str
    name: str
    issue_date: date
    total: int
    balance: int
    is_open: bool
    currency: str = "RUB"
    receivable_id: Hashable = None  # the same for all the invoices that were issued in place of each other
    inn_is_typed: bool = False  # by the customer, so it may be anybody's


class Reason(StrEnum):
    """Why a transfer was matched (the first two), or why it needs a person."""

    INN_AND_NUMBER = "inn_and_number"
    INN_AND_AMOUNT = "inn_and_amount"

    ACQUIRING_PAYOUT = "acquiring_payout"
    TRANSIT_ACCOUNT = "transit_account"
    UNDONE_BEFORE = "undone_before"
    NO_INN = "no_inn"
    NOT_A_PAYMENT = "not_a_payment"  # it speaks of a refund, a loan, a deposit or a penalty
    FOR_SOMEONE_ELSE = "for_someone_else"  # "за ООО ..."
    UNCLEAR_PURPOSE = "unclear_purpose"
    UNKNOWN_NUMBER = "unknown_number"
    AMBIGUOUS_NUMBER = "ambiguous_number"  # a shortened number fits several invoices
    ANOTHER_PAYERS_INVOICE = "another_payers_invoice"
    INVOICE_NOT_OPEN = "invoice_not_open"
    OTHER_CURRENCY = "other_currency"
    OLDER_THAN_INVOICE = "older_than_invoice"
    DATE_DISAGREES = "date_disagrees"
    UNCLEAR_SPLIT = "unclear_split"  # several invoices are named, and the amount does not say how to share it
    SEVERAL_OF_THAT_AMOUNT = "several_of_that_amount"
    TYPED_INN = "typed_inn"  # only the amount and an INN that the customer typed point at the invoice
    NONE_OF_THAT_AMOUNT = "none_of_that_amount"
    NO_OPEN_INVOICES = "no_open_invoices"  # under this INN, which may be no customer's


class Evidence(StrEnum):
    """What a suggestion has in common with the transfer, strongest first."""

    NUMBER_AND_INN = "number_and_inn"
    NUMBER_AND_AMOUNT = "number_and_amount"
    INN_AND_AMOUNT = "inn_and_amount"
    INN_AND_SUM = "inn_and_sum"  # the payer's oldest open invoices add up to the amount
    INN_AND_TOTAL = "inn_and_total"  # the amount is the total of an invoice that is part paid
    NAME_AND_AMOUNT = "name_and_amount"
    NUMBER = "number"
    SIMILAR_NUMBER = "similar_number"  # the payer's, and one slip of the finger away
    INN = "inn"
    NAME = "name"


@dataclass(frozen=True)
class Allocation:
    invoice_id: Hashable
    amount: int  # above zero, and never above the invoice's balance


@dataclass(frozen=True)
class Split:
    """One way to book a transfer: its allocations and its surplus add up to the amount."""

    allocations: tuple[Allocation, ...]
    surplus: int
    # Who gets the surplus. The invoices are all this customer's, unless customers who share an INN
    # are paid to the kopeck.
    customer_id: Hashable


@dataclass(frozen=True)
class Suggestion:
    split: Split
    evidence: Evidence


@dataclass(frozen=True)
class Verdict:
    reason: Reason
    flags: frozenset[Flag]
    certain: Split | None = None  # None means review
    suggestions: tuple[Suggestion, ...] = ()  # for review, best first; never for an acquiring payout
