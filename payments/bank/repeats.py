"""Telling a statement's new transfers from those that an earlier statement brought."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from django.db.models import F, Q

from payments.bank.formats.statement import Transfer
from payments.bank.labels import Cause
from payments.bank.matching.flags import flags_of
from payments.models.bank import BankTransfer


def new_rows(transfers: Sequence[Transfer], source: str) -> list[BankTransfer]:
    """Unsaved rows for the transfers that are not stored yet. One that may be a stored transfer in another
    guise has `resembles` and a reason.

    Twins are paired off by their content, so it does not matter which of them a shorter statement held.
    """
    rows = [_row(transfer) for transfer in transfers]
    stored = list(
        BankTransfer.objects.filter(
            Q(twin_key__in={row.twin_key for row in rows})
            | Q(loose_key__in={row.loose_key for row in rows})
            | (Q(bank_id__in={row.bank_id for row in rows}) & ~Q(bank_id=""))
        )
        .annotate(source=F("statement__source"))
        .order_by("pk")
    )
    unpaired = defaultdict(list)
    for old in stored:
        unpaired[old.twin_key, old.content_key].append(old)
    new = []
    for row in rows:
        if same := unpaired[row.twin_key, row.content_key]:
            same.pop()
        else:
            new.append(row)

    left = [old for olds in unpaired.values() for old in olds]
    by_order = {key: old for old in left for key in _orders(old)}
    from_elsewhere = {old.loose_key: old for old in left if old.source != source}
    occurrences = Counter(old.twin_key for old in stored)
    for row in new:
        occurrences[row.twin_key] += 1
        row.occurrence = occurrences[row.twin_key]
        row.key = row.as_read().key
        if changed := next((by_order[key] for key in _orders(row) if key in by_order), None):
            row.resembles, row.reason = changed, Cause.CHANGED
        elif alike := from_elsewhere.get(row.loose_key):
            row.resembles, row.reason = alike, Cause.OTHER_SOURCE
    return new


def _orders(row: BankTransfer) -> list[str]:
    """Keys that each mean one payment order. The last holds when an export leaves out the payer's account."""
    number = row.document_number.lstrip("0")
    return [
        key
        for key in (row.twin_key, row.bank_id, number and row.payer_inn and f"{row.loose_key}/{number}")
        if key
    ]


def _row(transfer: Transfer) -> BankTransfer:
    return BankTransfer(
        **vars(transfer),
        twin_key=replace(transfer, occurrence=1).key,
        content_key=transfer.content_key,
        loose_key=transfer.loose_key,
        flags=sorted(flags_of(transfer)),
        outcome=BankTransfer.Outcome.REVIEW,
    )
