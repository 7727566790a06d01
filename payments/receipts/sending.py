"""The receipts' part of the gateway queue: note under the lock, call with no transaction open, record."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from uuid import UUID

from django.conf import settings
from django.db.models import Q

from core import clock
from core.copy_guard import is_copy
from core.leases import lease
from core.slots import take_slots
from customers import locking
from customers.batch import Account, Batch
from customers.seller import load_seller_details
from payments import registry
from payments.attempts import breaker, throttle
from payments.attempts.calls import FIRST_POLL
from payments.attempts.outcomes import log_crash
from payments.gateways.base import ReceiptLine, Trace
from payments.gateways.receipts import ReceiptOrder, Till
from payments.gateways.records import ReceiptResult, ReceiptState
from payments.models import Payment, Receipt, Refund
from payments.receipts import notices, outcomes, owing

State = Receipt.State
AFTER_A_FAILURE = timedelta(minutes=5)
NO_TILL = "The gateway has left the settings, or its receipts are off."
CANNOT_ISSUE = "This till cannot issue such a receipt on its own. Issue it at your cash register."


@dataclass(frozen=True)
class Call:
    receipt: Receipt
    make: Callable[[], ReceiptResult]


def work() -> Counter[str]:
    """Queue the offsets of periods that have ended, and do one group of due calls for each gateway."""
    now, done = clock.now(), Counter[str]()
    due = Receipt.objects.filter(Q(due_at__lte=now) | Q(offset_at__lte=now))
    if names := list(due.values_list("gateway", flat=True).distinct()):
        done["receipt.period_ended"] = _follow_ended_periods()
        done["receipt.checked"] = sum(map(_work_on, names))
    return done


def order_for(account: Account, receipt: Receipt) -> ReceiptOrder:
    payment = account.get(Payment, receipt.payment_id)
    refund = account.get(Refund, receipt.refund_id) if receipt.refund_id else None
    others = account.having(Receipt, "payment_id", payment.id)
    return ReceiptOrder(
        key=f"{receipt.id}-{receipt.round}",
        order_key=str(receipt.order_key),
        kind=receipt.kind,
        email=receipt.email,
        lines=tuple(ReceiptLine(**line) for line in receipt.lines),
        payment_id=payment.external_id if payment.source == Payment.Source.CARD else "",
        refund_id=refund.external_id if refund else "",
        is_attached=receipt.is_attached,
        others=frozenset(other.external_id for other in others if other is not receipt) - {""},
        seller_inn=account.batch.shared(load_seller_details)["inn"],
        callback_url=registry.callback_url(receipt.gateway),
    )


def _follow_ended_periods() -> int:
    now = clock.now()
    ended = Receipt.objects.filter(offset_at__lte=now)
    ids = sorted(set(ended.values_list("customer", flat=True)[: settings.BILLING_BATCH_SIZE]))
    if not ids or is_copy():
        return 0

    def follow(customer_ids: Sequence[UUID]) -> None:
        with locking.locked_batch(customer_ids, now=now, wake=False) as batch:
            for account in batch.accounts.values():
                owing.follow(account)

    if failed := locking.isolating_failures(ids, follow, now):
        ended.filter(customer__in=failed).update(offset_at=now + AFTER_A_FAILURE)
    return len(ids)


def _work_on(name: str) -> int:
    gateway = registry.gateway_or_stand_in(name)
    most = min(gateway.limits.concurrent_calls, settings.BILLING_CALLS_PER_PROCESS)
    # Half of the slots stay free for charges.
    with take_slots(f"gateway {name}", gateway.limits.concurrent_calls, -(-most // 2)) as slots:
        size = min(settings.BILLING_BATCH_SIZE, throttle.calls_in_a_second(gateway.limits, slots))
        leased = lease(Receipt.objects.filter(gateway=name), clock.now(), size) if slots else []
        if not leased:
            return 0
        calls: dict[UUID, Call | None] = {}
        _under_lock(
            leased, lambda account, row: calls.update({row.id: _plan(account, row, gateway.till)}), calls.pop
        )
        planned = [call for call in calls.values() if call]
        results = throttle.run(gateway.limits, slots, [partial(_make, call) for call in planned])
    answers = {call.receipt.id: result for call, result in zip(planned, results, strict=True)}
    _under_lock(
        [call.receipt for call in planned], lambda account, row: _record(account, row, answers[row.id])
    )
    return len(leased)


def _under_lock(
    leased: Sequence[Receipt],
    step: Callable[[Account, Receipt], None],
    forget: Callable[[UUID, None], object] = lambda *_: None,
) -> None:
    """Callbacks that were kept are read first. An error of ours parks the customer, who shows to staff."""

    def work_for(customer_ids: Sequence[UUID]) -> None:
        own = [row for row in leased if row.customer_id in customer_ids]
        with locking.locked_batch(customer_ids, now=clock.now(), wake=False) as batch:
            notices.apply(batch, _load(batch, own))
            for row in own:
                account = batch.accounts[row.customer_id]
                if (receipt := account.get(Receipt, row.id)).leased_until == row.leased_until:
                    step(account, receipt)
                else:
                    forget(row.id, None)

    ids = sorted({row.customer_id for row in leased})
    failed = locking.isolating_failures(ids, work_for, clock.now()) if ids else {}
    for row in leased:
        if row.customer_id in failed:
            forget(row.id, None)
            Receipt.objects.filter(pk=row.id).update(leased_until=None, due_at=clock.now() + AFTER_A_FAILURE)


def _load(batch: Batch, receipts: Sequence[Receipt]) -> list[Receipt]:
    payment_ids = {receipt.payment_id for receipt in receipts}
    batch.load_ids(Payment, payment_ids)
    batch.load_ids(Refund, [receipt.refund_id for receipt in receipts])
    return batch.load(Receipt, Q(payment__in=payment_ids))


def _plan(account: Account, receipt: Receipt, till: Till | None) -> Call | None:
    earlier = [
        other for other in account.having(Receipt, "payment_id", receipt.payment_id) if other.id < receipt.id
    ]
    # An offset follows the advance that it closes. And a callback, or a row of the till's list, can be told to be
    # its own only if it is alone.
    waits = receipt.takes_turns and any(one.is_unfinished or one.state == State.FAILED for one in earlier)
    if waits or not receipt.is_unfinished:
        receipt.due_at = receipt.leased_until = None
        return None
    if receipt.state == State.QUEUED and breaker.is_unasked(account, receipt.gateway):
        # Its answer may show that the database has gone back, and that this receipt was issued already.
        receipt.due_at, receipt.leased_until = account.now + AFTER_A_FAILURE, None
        return None
    order = order_for(account, receipt)
    if receipt.state != State.QUEUED:
        assert receipt.first_sent_at
        assert receipt.last_sent_at
        trace = Trace(receipt.external_id, "", receipt.first_sent_at, receipt.last_sent_at, account.now)
        if till is None:
            return Call(receipt, lambda: ReceiptResult(ReceiptState.IN_DOUBT, detail=NO_TILL))
        return Call(receipt, partial(_find_or_repeat, till, order, trace))
    if till is None:
        return Call(receipt, lambda: ReceiptResult(ReceiptState.NOT_SENT, detail=NO_TILL))
    if not till.can_issue(order):
        return Call(receipt, lambda: ReceiptResult(ReceiptState.FAILED, detail=CANNOT_ISSUE))
    # In doubt from here on: if this worker dies, another must ask before it sends.
    receipt.state, receipt.due_at = State.IN_DOUBT, account.now + FIRST_POLL
    receipt.first_sent_at = receipt.last_sent_at = account.now
    return Call(receipt, partial(till.issue, order))


def _find_or_repeat(till: Till, order: ReceiptOrder, trace: Trace) -> ReceiptResult:
    """A repeat has the same key, so it needs no note of its own before it leaves."""
    result = till.find(order, trace)
    if result.state != ReceiptState.NOT_FOUND:
        return result
    result = till.issue(order)
    # The refusal of a repeat says nothing about the earlier request.
    return replace(result, state=ReceiptState.IN_DOUBT) if result.state == ReceiptState.NOT_SENT else result


def _make(call: Call) -> ReceiptResult:
    try:
        return call.make()
    except Exception as error:
        log_crash(call.receipt, error)
        return ReceiptResult(ReceiptState.IN_DOUBT, detail=f"The adapter raised {type(error).__name__}.")


def _record(account: Account, receipt: Receipt, result: ReceiptResult) -> None:
    receipt.leased_until = None
    outcomes.record(account, receipt, result)
