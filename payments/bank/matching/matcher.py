"""Decide which invoices a transfer pays. Only what is certain is matched; the rest is for a person."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence

from payments.bank.formats.statement import Transfer
from payments.bank.matching.flags import Flag, flags_of
from payments.bank.matching.invoice_index import Ledger, is_payable, spread
from payments.bank.matching.numbers import Fit, fold, serial_in
from payments.bank.matching.purpose import MAX_LENGTH, Mention, Reading, Role, read_purpose
from payments.bank.matching.suggestions import suggest
from payments.bank.matching.verdict import Candidate, Reason, Split, Suggestion, Verdict

_NOT_A_PAYMENT = re.compile(r"\b(?:возврат|за[ей]м|обеспечительн|депозит|штраф|неустойк|пен[ияю]\b|ошибочн)")
# What is being bought may be called anything: "за сервис проверки штрафов".
_GOODS = re.compile(rf"\bза (?!{_NOT_A_PAYMENT.pattern})[^.,;]*")
_SHARES = re.compile(r"полн|аванс|остат|доплат|предоплат|окончат")
_FOR_SOMEONE_ELSE = re.compile(r"\bза (?:ооо|[зопн]?ао|ип|ано|треть\w+ лиц\w*|компанию|организацию)\b")
_EXCEPTING = re.compile(r"\b(?:кроме|за исключением|за вычетом|за минусом|не по сч\w*)\b")
_INN = re.compile(r"\bинн\W{0,3}(\d{12}|\d{10})\b")


class _Doubt(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def match_transfers(
    transfers: Sequence[Transfer],
    invoices: Iterable[Candidate],
    undone: Collection[tuple[str, Hashable]] = (),
) -> list[Verdict]:
    """A verdict for each transfer, in the same order. Pass only transfers that are not booked yet.

    `invoices` must hold every open invoice under the payers' INNs, and every invoice, closed ones too,
    whose serial is in `purpose.named_serials`. Others do no harm, and may be suggested by name.
    `undone` holds the (`Transfer.key`, invoice id) pairs that staff undid: such a transfer is never matched
    again, and that invoice is not suggested for it.

    The verdicts never pay one balance twice, and they assume that no surplus has been spent:
    book all their allocations first, then the surpluses.
    """
    ledger = Ledger(invoices)
    refused: defaultdict[str, set[Hashable]] = defaultdict(set)
    for key, invoice_id in undone:
        refused[key].add(invoice_id)
    readings = [_readings(transfer, ledger) for transfer in transfers]
    flags = [flags_of(transfer) for transfer in transfers]

    # Transfers that name an invoice go first, so that one with only an amount cannot take it from them.
    def turn(index: int) -> tuple[object, ...]:
        return not any(map(_is_named, readings[index][0].mentions)), transfers[index].posted_date

    verdicts: dict[int, Verdict] = {}
    doubts: dict[int, Reason] = {}
    for index in sorted(range(len(transfers)), key=turn):
        transfer = transfers[index]
        try:
            _check_transfer(transfer, flags[index], was_undone=transfer.key in refused)
            reason, split = _decide(transfer, readings[index], ledger)
        except _Doubt as doubt:
            doubts[index] = doubt.reason
        else:
            ledger.book(split)
            verdicts[index] = Verdict(reason, flags[index], certain=split)
    for index, reason in doubts.items():
        transfer = transfers[index]
        wanted = reason is not Reason.ACQUIRING_PAYOUT
        suggestions = suggest(transfer, readings[index], ledger, refused[transfer.key]) if wanted else ()
        verdicts[index] = Verdict(reason, flags[index], suggestions=suggestions)
    return [verdicts[index] for index in range(len(transfers))]


def suggest_for(
    transfers: Iterable[tuple[Transfer, Collection[Hashable]]], invoices: Iterable[Candidate]
) -> list[tuple[Suggestion, ...]]:
    """Suggestions for transfers that wait for a person, each given with the invoices not to suggest."""
    ledger = Ledger(invoices)
    return [
        suggest(transfer, _readings(transfer, ledger), ledger, refused) for transfer, refused in transfers
    ]


def is_doubtful(transfer: Transfer) -> bool:
    """Whether it needs a person whatever invoices there are."""
    try:
        _check_transfer(transfer, flags_of(transfer), was_undone=False)
    except _Doubt:
        return True
    return False


def names_an_invoice(transfer: Transfer) -> bool:
    """Whether the purpose calls some number an invoice, ours or not."""
    return any(
        m.role is Role.INVOICE for reading in _readings(transfer, Ledger(())) for m in reading.mentions
    )


def invoices_named(transfer: Transfer, ledger: Ledger) -> list[Candidate]:
    """Anyone's invoices, open or not, that the purpose may mean."""
    named = {
        invoice.id: invoice
        for reading in _readings(transfer, ledger)
        for mention in reading.mentions
        if mention.role is Role.INVOICE
        or (mention.role is not Role.RELATED and _stands_out(mention, transfer))
        for _, invoice in ledger.numbered(mention.parts)
    }
    return list(named.values())


def _readings(transfer: Transfer, ledger: Ledger) -> list[Reading]:
    readings = [read_purpose(text) for text in (transfer.purpose, *filter(None, [transfer.unbroken_purpose]))]
    for reading in readings:
        reading.mentions += [mention for mention in reading.long_numbers if ledger.numbered(mention.parts)]
    return readings


def _is_named(mention: Mention) -> bool:
    return mention.role in (Role.INVOICE, Role.UNLABELLED)


def _check_transfer(transfer: Transfer, flags: frozenset[Flag], *, was_undone: bool) -> None:
    purpose = fold(transfer.purpose)
    for doubtful, reason in (
        (Flag.ACQUIRING in flags, Reason.ACQUIRING_PAYOUT),
        (Flag.TRANSIT in flags, Reason.TRANSIT_ACCOUNT),
        (was_undone, Reason.UNDONE_BEFORE),
        (not transfer.payer_inn, Reason.NO_INN),
        (_NOT_A_PAYMENT.search(_GOODS.sub("", purpose)), Reason.NOT_A_PAYMENT),
        (len(transfer.purpose) > MAX_LENGTH or _EXCEPTING.search(purpose), Reason.UNCLEAR_PURPOSE),
    ):
        if doubtful:
            raise _Doubt(reason)


def _decide(transfer: Transfer, readings: list[Reading], ledger: Ledger) -> tuple[Reason, Split]:
    """A purpose that came in lines is read both ways. If both name invoices, they must be the same ones."""
    splits, doubts = set(), []
    for reading in readings:
        try:
            splits.add(_by_number(transfer, reading, ledger))
        except _Doubt as doubt:
            doubts.append(doubt)
    found = [split for split in splits if split]
    if len(found) > 1:
        raise _Doubt(Reason.UNCLEAR_PURPOSE)
    if found and all(doubt.reason is Reason.UNKNOWN_NUMBER for doubt in doubts):
        return Reason.INN_AND_NUMBER, found[0]
    if doubts:
        raise doubts[0]
    return Reason.INN_AND_AMOUNT, _by_amount(transfer, readings[0], ledger)


def _by_number(transfer: Transfer, reading: Reading, ledger: Ledger) -> Split | None:
    """None if the purpose names no invoice."""
    named: dict[Hashable, Candidate] = {}
    perhaps: dict[Hashable, Candidate] = {}
    unexplained = False
    unknown_in_list = None
    for mention in reading.mentions:
        if mention.role is Role.INVOICE:
            try:
                invoice = _resolve(mention, transfer, ledger)
            except _Doubt as doubt:
                if not (mention.trailing and doubt.reason is Reason.UNKNOWN_NUMBER):
                    raise
                if not _is_the_amount(mention, transfer):
                    unknown_in_list = doubt
            else:
                named[invoice.id] = invoice
        elif mention.role is not Role.RELATED and _stands_out(mention, transfer):
            try:
                invoice = _resolve(mention, transfer, ledger, least=Fit.EXACT)
            except _Doubt:
                unexplained = True
            else:
                (named if mention.role is Role.UNLABELLED else perhaps)[invoice.id] = invoice

    # A number that is not called an invoice counts as one only if the amount bears it out.
    if transfer.amount == _owed((named | perhaps).values()):
        named |= perhaps
    if not named:
        return None
    invoices = list(named.values())
    split = spread(transfer.amount, invoices)
    if transfer.amount == _owed(invoices):
        return split
    if unknown_in_list:
        raise unknown_in_list
    if perhaps.keys() - named.keys() or (split.surplus and unexplained):
        raise _Doubt(Reason.UNCLEAR_SPLIT)
    _check_uneven_split(transfer, reading, invoices, split)
    return split


def _check_uneven_split(
    transfer: Transfer, reading: Reading, invoices: list[Candidate], split: Split
) -> None:
    """The amount is not what the named invoices ask for. Is it still plain where the money goes?"""
    if split.surplus:
        # The rest may be for an invoice that is named in a way we could not read.
        unclear = bool(reading.invoice_dates) or reading.garbled or (reading.plural and len(invoices) == 1)
    else:
        # Oldest first is only a default: it must not overrule what the payer says about each invoice.
        has_shares = set(reading.sums) - {str(transfer.amount // 100)} or _SHARES.search(
            fold(transfer.purpose)
        )
        unclear = len(invoices) > 1 and bool(has_shares or len(split.allocations) < len(invoices))
    if unclear or len({invoice.customer_id for invoice in invoices}) > 1:
        raise _Doubt(Reason.UNCLEAR_SPLIT)


def _resolve(mention: Mention, transfer: Transfer, ledger: Ledger, least: Fit = Fit.SHORTENED) -> Candidate:
    """The one invoice of the payer's that `mention` means, if this transfer may pay it."""
    found = [(closeness, each) for closeness, each in ledger.numbered(mention.parts) if closeness >= least]
    own = [(closeness, each) for closeness, each in found if each.inn == transfer.payer_inn]
    if not own:
        raise _Doubt(Reason.ANOTHER_PAYERS_INVOICE if found else Reason.UNKNOWN_NUMBER)
    dated = [each for _, each in own if each.issue_date == mention.dated]
    exact = [each for closeness, each in own if closeness is Fit.EXACT]
    if mention.dated and not dated and not exact:
        raise _Doubt(Reason.DATE_DISAGREES)
    invoice, *others = exact or dated or [each for _, each in own]
    if others:
        raise _Doubt(Reason.AMBIGUOUS_NUMBER)
    if not is_payable(invoice):
        raise _Doubt(Reason.INVOICE_NOT_OPEN)
    if invoice.currency != transfer.currency:
        raise _Doubt(Reason.OTHER_CURRENCY)
    if transfer.posted_date < invoice.issue_date:
        raise _Doubt(Reason.OLDER_THAN_INVOICE)
    # A wrong date is usually a slip, unless it and the amount both point at another invoice.
    if mention.dated and mention.dated != invoice.issue_date:
        rivals = [*dated, *ledger.payers_with_that_balance(transfer, 50)]
        if any(rival.issue_date == mention.dated for rival in rivals):
            raise _Doubt(Reason.DATE_DISAGREES)
    return invoice


def _by_amount(transfer: Transfer, reading: Reading, ledger: Ledger) -> Split:
    purpose = fold(transfer.purpose)
    if _FOR_SOMEONE_ELSE.search(purpose) or set(_INN.findall(purpose)) - {transfer.payer_inn}:
        raise _Doubt(Reason.FOR_SOMEONE_ELSE)
    if reading.garbled:
        raise _Doubt(Reason.UNCLEAR_PURPOSE)
    equal = ledger.payers_with_that_balance(transfer, 2)
    if not equal:
        raise _Doubt(Reason.NONE_OF_THAT_AMOUNT if ledger.payers(transfer, 1) else Reason.NO_OPEN_INVOICES)
    if len(equal) > 1 or ledger.payers_part_paid_with_that_total(transfer, 1):
        raise _Doubt(Reason.SEVERAL_OF_THAT_AMOUNT)
    [invoice] = equal
    if min(transfer.document_date, transfer.posted_date) < invoice.issue_date:
        raise _Doubt(Reason.OLDER_THAN_INVOICE)
    if any(day != invoice.issue_date for day in reading.invoice_dates):
        raise _Doubt(Reason.DATE_DISAGREES)
    for mention in reading.mentions:
        meant = [each.id for _, each in ledger.numbered(mention.parts)]
        if invoice.id not in meant and not _is_the_amount(mention, transfer):
            raise _Doubt(Reason.UNKNOWN_NUMBER)
    if invoice.inn_is_typed:
        raise _Doubt(Reason.TYPED_INN)
    return spread(transfer.amount, equal)


def _stands_out(mention: Mention, transfer: Transfer) -> bool:
    """Whether a number with no label is too particular to equal an invoice's by chance."""
    particular = len(mention.parts) > 1 or len(serial_in(mention.parts)) >= 5
    return particular and not _is_the_amount(mention, transfer)


def _is_the_amount(mention: Mention, transfer: Transfer) -> bool:
    roubles, kopecks = map(str, divmod(transfer.amount, 100))
    return mention.parts in ((roubles,), (roubles, kopecks))


def _owed(invoices: Iterable[Candidate]) -> int:
    return sum(invoice.balance for invoice in invoices)
