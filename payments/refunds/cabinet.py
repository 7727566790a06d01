"""Bringing our books into line with the gateway's list of one payment's refunds."""

from datetime import datetime, timedelta
from uuid import UUID

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import phrase
from customers import locking, staff_tasks
from customers.batch import SYSTEM, Account
from payments import lost_money
from payments.gateways.base import Gateway
from payments.gateways.records import RefundResult, RefundState
from payments.models import Payment, Refund
from payments.refunds import booking, outcomes, sending

WHILE_PENDING = timedelta(hours=1)

FOUND = phrase(
    "refund.in_cabinet",
    _(
        "%(amount)s was refunded in the cabinet of “%(gateway)s”. Access is unchanged: cancel it if it should end."
    ),
)
NOT_LISTED = phrase(
    "refund.not_listed",
    _(
        "A refund of %(amount)s was entered as made, but “%(gateway)s” does not list it. Make it in the cabinet."
    ),
)


def look(booked: Payment, gateway: Gateway) -> datetime | None:
    """Returns when to look again, if something there is unfinished. Raises `GatewayError`."""
    with locking.locked(booked.customer_id, now=clock.now(), wake=False) as account:
        payment = account.get(Payment, booked.id)
        refunds = booking.of_charge(account, payment)
        can_tell_ours = gateway.itemises_refunds and any(refund.gateway for refund in refunds)
        if payment.source == Payment.Source.IMPORTED and not can_tell_ours:
            return None
        if ours := next((refund for refund in refunds if refund.is_unresolved), None):
            # Not every gateway gives our key back, so ours must finish first. That prompts another look.
            ours.due_at = account.now
            return None
        if lost_money.awaited_renewals(account, payment):
            # Taken from credit, a refund would leave that much of the renewal to be charged again.
            return account.now + WHILE_PENDING
        before, known = _standing(account, payment), sending.as_booked(account, payment)
    listed = gateway.list_refunds(known, clock.now())
    with locking.locked(booked.customer_id, now=clock.now()) as account:
        payment = account.get(Payment, booked.id)
        if _standing(account, payment) != before:
            # A refund of ours began during the call, and may be in the list as a stranger.
            return account.now
        for found in listed:
            _apply(account, payment, found)
        for refund in _vouched_for(booking.of_charge(account, payment)):
            about = {"amount": refund.amount, "gateway": refund.gateway}
            staff_tasks.raise_task(account, NOT_LISTED, refund.id, blocking=True, **about)
    return account.now + WHILE_PENDING if any(each.state == RefundState.PENDING for each in listed) else None


def _standing(account: Account, payment: Payment) -> dict[UUID, str]:
    return {refund.id: refund.state for refund in booking.of_charge(account, payment)}


def _apply(account: Account, payment: Payment, found: RefundResult) -> None:
    refund = _known_as(booking.of_charge(account, payment), found)
    if refund is None:
        # An imported payment came less the refunds that the earlier system had made.
        if found.state == RefundState.SUCCEEDED and found.amount and payment.source == Payment.Source.CARD:
            _book_stranger(account, payment, found.refund_id, found.amount)
    elif refund.state == Refund.State.SUCCEEDED:
        refund.external_id = refund.external_id or found.refund_id
        staff_tasks.close_task(account, NOT_LISTED, refund.id)
        if found.state == RefundState.FAILED:
            refund.code = found.code[:100]
            booking.bounce(account, refund)
    else:
        outcomes.record(account, refund, found)


def _known_as(refunds: list[Refund], found: RefundResult) -> Refund | None:
    for refund in refunds:
        named = found.refund_id in (refund.external_id, str(refund.id)) or found.key == str(refund.id)
        if named and (found.amount == refund.amount or refund.state != Refund.State.FAILED):
            return refund
    # The gateway may list one without our key.
    alike = (refund for refund in _vouched_for(refunds) if refund.amount == found.amount)
    return None if found.state == RefundState.FAILED else next(alike, None)


def _vouched_for(refunds: list[Refund]) -> list[Refund]:
    """Those that staff called made, and to which the gateway has given no id yet."""
    return [r for r in refunds if r.gateway and r.state == Refund.State.SUCCEEDED and not r.external_id]


def _book_stranger(account: Account, payment: Payment, refund_id: str, amount: int) -> None:
    with translation.override(account.customer.language):
        reason = gettext("Refund of a payment")
    refund = Refund(
        payment_id=payment.id,
        method=Refund.Method.CABINET,
        amount=amount,
        reason=reason,
        requested_by=SYSTEM,
        gateway=payment.gateway,
        external_id=refund_id,
        created_at=account.now,
    )
    booking.book(account, account.add(refund))
    staff_tasks.raise_task(account, FOUND, refund.id, amount=amount, gateway=payment.gateway)
