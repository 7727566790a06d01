"""Recognising a transfer that a manager has already confirmed by hand."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from datetime import timedelta
from uuid import UUID

from payments.models import Payment
from payments.statements.ledger import Ledger
from payments.statements.matching import invoices_named, is_doubtful, names_an_invoice
from payments.statements.statement import Transfer
from payments.statements.verdict import Candidate

# A manager may confirm on seeing the payment order, or only after the New Year holidays.
NEAR = timedelta(days=14)
VERY_NEAR = timedelta(days=3)
_MOST_SUMS = 1000
_DATES = re.compile(r"\d+[./-]\d+[./-]\d+")
_ORDER = re.compile(
    r"(?:\b(?:п[/.]?п|поручени\w+|плат[её]жк\w+|order)|^(?=№|#|no?\b|\d+\W*(?:от\W*)?$))\W*(?:no?\W*)?0*(\d+)"
)


class Confirmations:
    """Each confirmation stands for one transfer at most: `claim` uses it up."""

    def __init__(self, payments: Iterable[Payment], invoices: Iterable[Candidate]) -> None:
        self._ledger = Ledger(invoices)
        self._shelves: defaultdict[Hashable, dict[UUID, Payment]] = defaultdict(dict)
        for payment in payments:
            for shelf in _shelves(payment):
                self._shelves[shelf][payment.id] = payment

    def claim(self, transfer: Transfer, *, only_cited: bool) -> list[Payment]:
        """The confirmations that are beyond doubt this transfer, if any.

        Offer all transfers with `only_cited` first, so that a lookalike cannot take another's confirmation.
        """
        if not self._shelves or is_doubtful(transfer):
            return []
        named = invoices_named(transfer, self._ledger)
        choices = []
        if names_an_invoice(transfer) or named:
            possible = self._on(named, transfer)
            could_be_new = sum(invoice.balance for invoice in named) >= transfer.amount
        else:
            payers = self._payers(transfer)
            choices.append([p for p in payers if cites_order(p, transfer)])
            possible = [p for p in payers if p.amount == transfer.amount]
            could_be_new = bool(self._ledger.payers_with_that_balance(transfer, 1))
        possible = [
            p for p in possible if p.customer.inn == transfer.payer_inn and _within(NEAR, p, transfer)
        ]
        choices.append([p for p in possible if cites_order(p, transfer)])
        if named or not could_be_new:
            choices.append([p for p in possible if _same_day(p, transfer)])
        if not (only_cited or could_be_new):
            choices.append(possible)
        for payments in choices:
            if sum(payment.amount for payment in payments) == transfer.amount:
                for payment in payments:
                    for shelf in _shelves(payment):
                        del self._shelves[shelf][payment.id]
                return payments
        return []

    def suspects(self, transfer: Transfer) -> list[Payment]:
        """The confirmations that may be this transfer, so that booking it could count the money twice."""
        if not self._shelves:
            return []
        named = invoices_named(transfer, self._ledger)
        overpays = transfer.amount > sum(invoice.balance for invoice in named)
        on_named = [
            payment
            for payment in self._on(named, transfer)
            if overpays or payment.amount == transfer.amount or _is_close(payment, transfer)
        ]
        # If the purpose names another invoice, the manager would have had to pick the wrong one.
        payers = [payment for payment in self._payers(transfer) if not named or _is_close(payment, transfer)]
        alike = [p for p in payers if p.amount == transfer.amount or cites_order(p, transfer)]
        parts = adding_up([p for p in payers if p.amount < transfer.amount], transfer.amount)
        return sorted({*on_named, *alike, *parts}, key=lambda p: (p.amount != transfer.amount, p.id))

    def _on(self, invoices: list[Candidate], transfer: Transfer) -> list[Payment]:
        on_them = (payment for invoice in invoices for payment in self._shelves.get(invoice.id, {}).values())
        return [payment for payment in on_them if payment.currency == transfer.currency]

    def _payers(self, transfer: Transfer) -> list[Payment]:
        own = self._shelves.get((transfer.payer_inn, transfer.currency), {})
        return [payment for payment in own.values() if _within(NEAR, payment, transfer)]


def adding_up(payments: Sequence[Payment], amount: int) -> list[Payment]:
    """Some of the payments that make up the amount, if any do. Where there are too many sums to try, all."""
    if sum(payment.amount for payment in payments) < amount:
        return []
    sums: dict[int, list[Payment]] = {0: []}
    for payment in payments:
        if len(sums) > _MOST_SUMS:
            return list(payments)
        room = amount - payment.amount
        sums = {
            total + payment.amount: [*used, payment] for total, used in sums.items() if total <= room
        } | sums
        if amount in sums:
            return sums[amount]
    return []


def orders_in(reference: str) -> set[str]:
    """The numbers that a reference plainly gives as payment orders': "п/п 55" or "55", but not "счёт № 55"."""
    return set(_ORDER.findall(_DATES.sub("", reference).casefold()))


def _shelves(payment: Payment) -> list[Hashable]:
    inn = payment.customer.inn
    return [payment.invoice_id, *([(inn, payment.currency)] if inn else [])]


def _within(distance: timedelta, payment: Payment, transfer: Transfer) -> bool:
    return abs(payment.received_on - transfer.posted_date) <= distance


def _same_day(payment: Payment, transfer: Transfer) -> bool:
    return payment.received_on in (transfer.posted_date, transfer.document_date)


def cites_order(payment: Payment, transfer: Transfer) -> bool:
    cited = {digits.lstrip("0") for digits in re.findall(r"\d+", _DATES.sub("", payment.reference))}
    return transfer.document_number.lstrip("0") in cited - {""}


def _is_close(payment: Payment, transfer: Transfer) -> bool:
    return _within(VERY_NEAR, payment, transfer) or cites_order(payment, transfer)
