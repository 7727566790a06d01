"""The candidate invoices, indexed so that a transfer costs the same however many there are."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from payments.bank.formats.statement import Transfer
from payments.bank.matching.numbers import Fit, Parts, fit, fold, serial_in, split_number
from payments.bank.matching.verdict import Allocation, Candidate, Split

_LEGAL_FORMS = re.compile(
    r"\b(?:ооо|[зопн]?ао|ип|общество с ограниченной ответственностью|(?:публичное )?акционерное общество"
    r"|индивидуальный предприниматель)\b"
)


class Ledger:
    """Keeps balances current as transfers are booked. Open invoices are listed oldest first."""

    def __init__(self, invoices: Iterable[Candidate]) -> None:
        self._invoices = {invoice.id: invoice for invoice in sorted(invoices, key=age)}
        self._by_serial: defaultdict[str, list[tuple[Parts, Hashable]]] = defaultdict(list)
        self._open: defaultdict[tuple[object, ...], dict[Hashable, None]] = defaultdict(dict)
        for invoice in self._invoices.values():
            parts = split_number(invoice.number)
            self._by_serial[serial_in(parts)].append((parts, invoice.id))
            for shelf in _shelves(invoice):
                self._open[shelf][invoice.id] = None

    def numbered(self, written: Parts) -> list[tuple[Fit, Candidate]]:
        """Anyone's invoices, open or not, that this spelling could mean."""
        return [
            (closeness, self._invoices[invoice_id])
            for serial in dict.fromkeys(written)
            for parts, invoice_id in self._by_serial.get(serial, ())
            if (closeness := fit(written, parts))
        ]

    def payers(self, transfer: Transfer, limit: int) -> list[Candidate]:
        return self._take(("inn", transfer.payer_inn, transfer.currency), limit)

    def payers_with_that_balance(self, transfer: Transfer, limit: int) -> list[Candidate]:
        return self._take(("balance", transfer.payer_inn, transfer.currency, transfer.amount), limit)

    def payers_part_paid_with_that_total(self, transfer: Transfer, limit: int) -> list[Candidate]:
        return self._take(("total", transfer.payer_inn, transfer.currency, transfer.amount), limit)

    def namesakes(self, transfer: Transfer, limit: int) -> list[Candidate]:
        return self._take(("name", bare_name(transfer.payer_name), transfer.currency), limit)

    def book(self, split: Split) -> None:
        for allocation in split.allocations:
            before = self._invoices[allocation.invoice_id]
            after = self._invoices[before.id] = replace(before, balance=before.balance - allocation.amount)
            for shelf in _shelves(before) - _shelves(after):
                del self._open[shelf][before.id]
            for shelf in _shelves(after):
                self._open[shelf][before.id] = None

    def _take(self, shelf: tuple[object, ...], limit: int) -> list[Candidate]:
        return [self._invoices[invoice_id] for invoice_id in islice(self._open.get(shelf, ()), limit)]


def age(invoice: Candidate) -> tuple[object, ...]:
    return invoice.issue_date, len(invoice.number), invoice.number


def is_payable(invoice: Candidate) -> bool:
    return invoice.is_open and invoice.balance > 0


def spread(amount: int, invoices: Sequence[Candidate]) -> Split:
    """Pay the oldest first. An invoice that the money does not reach is left out."""

    def shares() -> Iterator[Allocation]:
        left = amount
        for invoice in sorted(invoices, key=age):
            if share := min(left, invoice.balance):
                left -= share
                yield Allocation(invoice.id, share)

    allocations = tuple(shares())
    surplus = amount - sum(allocation.amount for allocation in allocations)
    return Split(allocations, surplus, min(invoices, key=age).customer_id)


def _shelves(invoice: Candidate) -> set[tuple[object, ...]]:
    if not is_payable(invoice):
        return set()
    inn, currency = invoice.inn, invoice.currency
    shelves: set[tuple[object, ...]] = {
        ("inn", inn, currency),
        ("balance", inn, currency, invoice.balance),
        ("name", bare_name(invoice.name), currency),
    }
    if invoice.total != invoice.balance:
        shelves.add(("total", inn, currency, invoice.total))
    # Two blanks are not the same INN or name.
    return {shelf for shelf in shelves if shelf[1]}


def bare_name(name: str) -> str:
    """The same for "ОРЛОВА АННА ПЕТРОВНА" and "Анна Орлова"."""
    return "".join(sorted(re.sub(r"\W", "", word) for word in telling_words(name)))


def telling_words(name: str) -> list[str]:
    """Without the legal form, the patronymic, and the address that banks add after two slashes."""
    words = _LEGAL_FORMS.sub("", fold(name).partition("//")[0]).split()
    patronymics = [word for word in words[1:] if word.endswith(("вич", "вна", "ична"))]
    if len(words) == 3 and patronymics:
        words.remove(patronymics[0])
    return words
