"""Callbacks about fiscal receipts. They move no money and are signed, so they are believed.

One can come before its payment or refund is booked. It is then kept, and read again when that receipt is looked at.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from customers import locking
from customers.batch import Batch
from payments.gateways.records import ReceiptNotice, ReceiptResult, ReceiptState
from payments.models import Receipt, ReceivedCallback
from payments.receipts import outcomes

State = ReceivedCallback.State


def store(received: ReceivedCallback) -> None:
    """Its link and its free text stay out of the JSON."""
    result = received.hint["receipt"]["result"]
    received.hint_reference, received.note = result.pop("url"), result.pop("detail")


def read(keys: Collection[str], now: datetime) -> None:
    """Apply what is kept for these orders. Call it outside any transaction."""

    def apply_for(customer_ids: Sequence[UUID]) -> None:
        with locking.locked_batch(customer_ids, now=now, wake=False) as batch:
            apply(batch, batch.load(Receipt, Q(order_key__in=keys)))

    if owners := set(Receipt.objects.filter(order_key__in=keys).values_list("customer", flat=True)):
        locking.isolating_failures(sorted(owners), apply_for, now)


def apply(batch: Batch, receipts: Sequence[Receipt]) -> None:
    """`receipts` are all those of some payments, oldest first, under their customers' locks."""
    by_order = defaultdict(list)
    for receipt in receipts:
        by_order[receipt.gateway, str(receipt.order_key)].append(receipt)
    kept = ReceivedCallback.objects.filter(state=State.KEPT, hint__key__in=[key for _name, key in by_order])
    for received in kept.order_by("pk"):
        if not (stored := received.hint["receipt"]):  # erased with the customer's personal data
            continue
        result = ReceiptResult(**stored["result"], url=received.hint_reference, detail=received.note)
        notice = ReceiptNotice(**{**stored, "result": result})
        if meant := _meant(by_order[received.gateway, received.hint["key"]], notice, received.received_at):
            batch.collector.track(received).state = State.APPLIED
            outcomes.record(batch.accounts[meant.customer_id], meant, result)


def _meant(receipts: Sequence[Receipt], notice: ReceiptNotice, received_at: datetime) -> Receipt | None:
    own_id = notice.result.receipt_id[:100]
    if named := next((receipt for receipt in receipts if own_id and receipt.external_id == own_id), None):
        return named
    alike = [
        receipt
        for receipt in receipts
        if not receipt.external_id or (receipt.state == Receipt.State.FAILED and not own_id)
        if receipt.is_attached or (receipt.first_sent_at and receipt.first_sent_at <= received_at)
        if notice.amount in (0, receipt.amount) and notice.is_refund == (receipt.kind == Receipt.Kind.REFUND)
        if notice.is_offset in (None, receipt.kind == Receipt.Kind.OFFSET)
    ]
    # A failure has no id, so a repeat of it is known only by a receipt that has failed already.
    is_failure = notice.result.state == ReceiptState.FAILED
    repeated = (receipt for receipt in alike if is_failure and receipt.state == Receipt.State.FAILED)
    # Any other news is for one that awaits it, before an equal one that has failed.
    return next(repeated, None) or min(
        alike, key=lambda one: (not one.is_unfinished, one.state == Receipt.State.ISSUED), default=None
    )
