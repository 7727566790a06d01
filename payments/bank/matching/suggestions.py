"""Rank the ways in which a person might book a transfer that is not certain."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from itertools import accumulate

from payments.bank.formats.statement import Transfer
from payments.bank.matching.invoice_index import Ledger, is_payable, spread
from payments.bank.matching.numbers import Fit, serial_in, serial_of
from payments.bank.matching.purpose import Reading, Role
from payments.bank.matching.verdict import Candidate, Evidence, Split, Suggestion

MAX_SUGGESTIONS = 5
# Of one payer's open invoices, the oldest so many are looked through.
_DEPTH = 24
_RANKS = list(Evidence)

_Idea = tuple[Evidence, list[Candidate]]


def suggest(
    transfer: Transfer, readings: list[Reading], ledger: Ledger, refused: Collection[Hashable]
) -> tuple[Suggestion, ...]:
    ideas = [*_from_numbers(transfer, readings, ledger), *_from_payer(transfer, readings, ledger)]
    best: dict[Split, Evidence] = {}
    for evidence, invoices in sorted(ideas, key=lambda idea: _RANKS.index(idea[0])):
        if len(best) < MAX_SUGGESTIONS and not any(invoice.id in refused for invoice in invoices):
            best.setdefault(spread(transfer.amount, invoices), evidence)
    return tuple(Suggestion(split, evidence) for split, evidence in best.items())


def _from_numbers(transfer: Transfer, readings: list[Reading], ledger: Ledger) -> Iterator[_Idea]:
    by_customer: defaultdict[Hashable, dict[Hashable, Candidate]] = defaultdict(dict)
    for mention in (mention for reading in readings for mention in reading.mentions):
        for closeness, invoice in ledger.numbered(mention.parts):
            likely = closeness is Fit.EXACT or mention.role is Role.INVOICE or _is_payers(invoice, transfer)
            if likely and is_payable(invoice) and invoice.currency == transfer.currency:
                by_customer[invoice.customer_id][invoice.id] = invoice
    for named in by_customer.values():
        choices = [list(named.values()), *([invoice] for invoice in named.values())]
        for invoices in sorted(choices, key=lambda choice: not _adds_up(choice, transfer)):
            if _is_payers(invoices[0], transfer):
                yield Evidence.NUMBER_AND_INN, invoices
            else:
                yield (
                    Evidence.NUMBER_AND_AMOUNT if _adds_up(invoices, transfer) else Evidence.NUMBER,
                    invoices,
                )


def _from_payer(transfer: Transfer, readings: list[Reading], ledger: Ledger) -> Iterator[_Idea]:
    for invoice in ledger.payers_with_that_balance(transfer, MAX_SUGGESTIONS):
        yield Evidence.INN_AND_AMOUNT, [invoice]
    for invoice in ledger.payers_part_paid_with_that_total(transfer, MAX_SUGGESTIONS):
        yield Evidence.INN_AND_TOTAL, [invoice]
    written = {serial_in(mention.parts) for mention in readings[0].mentions if mention.role is Role.INVOICE}
    by_customer: defaultdict[Hashable, list[Candidate]] = defaultdict(list)
    for invoice in ledger.payers(transfer, _DEPTH):
        by_customer[invoice.customer_id].append(invoice)
        similar = any(_one_slip_apart(serial, serial_of(invoice.number)) for serial in written)
        yield Evidence.SIMILAR_NUMBER if similar else Evidence.INN, [invoice]
    for invoices in by_customer.values():
        running = list(accumulate(invoice.balance for invoice in invoices))
        if transfer.amount in running[1:]:
            yield Evidence.INN_AND_SUM, invoices[: running.index(transfer.amount) + 1]
    for invoice in ledger.namesakes(transfer, _DEPTH):
        if not _is_payers(invoice, transfer):
            yield Evidence.NAME_AND_AMOUNT if _adds_up([invoice], transfer) else Evidence.NAME, [invoice]


def _is_payers(invoice: Candidate, transfer: Transfer) -> bool:
    return bool(invoice.inn) and invoice.inn == transfer.payer_inn


def _adds_up(invoices: list[Candidate], transfer: Transfer) -> bool:
    return sum(invoice.balance for invoice in invoices) == transfer.amount


def _one_slip_apart(first: str, second: str) -> bool:
    """A digit is wrong, missing or extra, or two have changed places."""

    def with_a_digit_dropped(digits: str) -> set[str]:
        return {digits, *(digits[:index] + digits[index + 1 :] for index in range(len(digits)))}

    return bool(with_a_digit_dropped(first) & with_a_digit_dropped(second))
