"""Calling the gateway about a refund: note it under the lock, call with no transaction open, record."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, time, timedelta

from core import clock
from core.nudges import Queue, nudge
from core.slots import take_slots
from customers import locking
from customers.batch import SYSTEM, Account
from payments import registry
from payments.attempts import throttle, web_threads
from payments.attempts.calls import FIRST_POLL
from payments.attempts.outcomes import log_crash
from payments.gateways.base import Gateway, ReceiptLine, RefundOrder, Trace
from payments.gateways.records import BookedPayment, RefundResult, RefundState
from payments.models import Dispute, Payment, Refund
from payments.refunds import booking, outcomes, routes

AFTER_A_FAILURE = timedelta(minutes=5)


def send_now(leased: Refund) -> None:
    """If the gateway is as busy as it may be, the refund is left to the workers."""
    gateway = registry.gateway(leased.gateway)
    with (
        web_threads.place() as may_wait,
        take_slots(f"gateway {leased.gateway}", gateway.limits.concurrent_calls, int(may_wait)) as free,
    ):
        if free:
            with throttle.paced(gateway.limits):
                advance(leased, gateway, actor=leased.requested_by)
            return
    Refund.objects.filter(pk=leased.id, leased_until=leased.leased_until).update(leased_until=None)
    nudge(Queue.GATEWAYS)


def advance(leased: Refund, gateway: Gateway, actor: str = SYSTEM) -> None:
    """Send a leased refund, or ask what became of it. An error of ours parks the customer, who shows to staff."""
    errors = locking.isolating_failures(
        [leased.customer_id], lambda _ids: _advance(leased, gateway, actor), clock.now()
    )
    if errors:
        Refund.objects.filter(pk=leased.id, due_at__isnull=False).update(
            leased_until=None, due_at=clock.now() + AFTER_A_FAILURE, detail=errors[leased.customer_id]
        )


def is_disputed(account: Account, payment: Payment) -> bool:
    disputed = [account.get(Payment, each.payment_id) for each in account.rows(Dispute) if each.is_open]
    return any(payment in booking.holders(account, original) for original in disputed)


def as_booked(account: Account, payment: Payment) -> BookedPayment:
    charge = routes.charge_of(account, payment)
    assert charge
    made = {
        refund.external_id or str(refund.id): refund.amount
        for refund in booking.of_charge(account, payment)
        if refund.gateway and refund.state == Refund.State.SUCCEEDED
    }
    paid_at = datetime.combine(payment.received_on, time.min, account.now.tzinfo)
    return BookedPayment(charge.external_id, charge.amount, payment.currency, paid_at, made)


def _advance(leased: Refund, gateway: Gateway, actor: str) -> None:
    def locked(*, wake: bool = False) -> AbstractContextManager[Account]:
        return locking.locked(leased.customer_id, now=clock.now(), actor=actor, wake=wake)

    with locked(wake=leased.first_sent_at is None) as account:
        if (refund := _still_ours(account, leased)) is None:
            return
        order, trace = _order(account, refund), _trace(account, refund)
        if trace is None and not _note_sending(account, refund):
            refund.detail = "The payment was disputed or taken back before the refund left."
            booking.fail(account, refund)
            return
    result = _call(leased, lambda: gateway.resolve_refund(order, trace) if trace else gateway.refund(order))
    # After a silence a queued one is asked about first, and has yet to have its turn.
    is_unsent = result.state == RefundState.NOT_SENT and trace is not None and leased.first_sent_at is None
    if result.state == RefundState.NOT_FOUND or is_unsent:
        with locked() as account:
            refund = _still_ours(account, leased)
            again = refund is not None and _note_sending(account, refund)
        if again:
            result = _call(leased, lambda: gateway.refund(order))
            if result.state == RefundState.NOT_SENT and not is_unsent:
                # The refusal of a repeat says nothing about the earlier request.
                result = replace(result, state=RefundState.IN_DOUBT)
    with locked(wake=True) as account:
        outcomes.record(account, account.get(Refund, leased.id), result)


def _still_ours(account: Account, leased: Refund) -> Refund | None:
    refund = account.get(Refund, leased.id)
    return refund if refund.is_unresolved and refund.leased_until == leased.leased_until else None


def _note_sending(account: Account, refund: Refund) -> bool:
    """Returns whether it may still be sent. It is in doubt from here on, should this process die."""
    payment = account.get(Payment, refund.payment_id)
    if refund.amount > payment.left or is_disputed(account, payment):
        return False
    refund.state, refund.due_at = Refund.State.IN_DOUBT, account.now + FIRST_POLL
    refund.first_sent_at, refund.last_sent_at = _earliest_send(refund) or account.now, account.now
    return True


def _order(account: Account, refund: Refund) -> RefundOrder:
    payment = as_booked(account, account.get(Payment, refund.payment_id))
    lines = tuple(ReceiptLine(**line) for line in refund.receipt["lines"])
    email, callback_url = refund.receipt["email"], registry.callback_url(refund.gateway)
    return RefundOrder(str(refund.id), payment, refund.amount, email, lines, callback_url)


def _trace(account: Account, refund: Refund) -> Trace | None:
    if not ((first := _earliest_send(refund)) and refund.last_sent_at):
        return None
    return Trace(refund.external_id, "", first, refund.last_sent_at, account.now)


def _earliest_send(refund: Refund) -> datetime | None:
    """One that was queued at a silence may have left at any time since it was asked for."""
    return refund.first_sent_at or (refund.created_at if refund.last_sent_at else None)


def _call(refund: Refund, ask: Callable[[], RefundResult]) -> RefundResult:
    try:
        return ask()
    except Exception as error:
        log_crash(refund, error)
        return RefundResult(RefundState.IN_DOUBT, detail=f"The adapter raised {type(error).__name__}.")
