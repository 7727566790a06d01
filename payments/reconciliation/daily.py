"""Reconciling with a gateway: money that it has and we lack, and the reverse."""

from collections.abc import Callable, Collection, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from core import silence
from core.chunks import chunked
from core.leases import is_leased
from core.slots import take_slots
from core.workdays import DAY
from customers import locking
from customers.batch import SYSTEM
from payments import registry
from payments.attempts import dispatch, followups, order_keys, outcomes, throttle
from payments.gateways.base import BINDING, Gateway, GatewayError, Method, Outcome, Result, Subject
from payments.gateways.records import TakenPayment
from payments.models import (
    Attempt,
    Difference,
    GatewayState,
    ImportedCharge,
    OrderKey,
    Payment,
    ReceivedCallback,
)
from payments.reconciliation import differences
from payments.reconciliation.differences import card_payments

# By then a gateway's lists have caught up with yesterday, and the day's charges have not begun.
RUNS_FROM = time(3)
RETRY_AFTER = timedelta(minutes=15)
# A gateway may date a payment by when it was begun, so its books are read this much further on both sides.
OVERLAP = DAY
LONGEST_STRETCH = timedelta(days=7)

Kind = Difference.Kind
_CARD_CHECKS = (Attempt.State.OPEN, Attempt.State.SUCCEEDED)
T = TypeVar("T")
# What was found, as "seen", "booked" or a kind of difference, with the payment's id. Stretches overlap, so it is a set.
Tally = set[tuple[str, str]]


def is_possible(gateway: Gateway) -> bool:
    return gateway.lists_payments or gateway.finds_payments


def compare_daily(now: datetime) -> int:
    """The chore: each day once it is over, and any that were missed. Returns how many stretches it compared."""
    if silence.holds_billing():
        return 0
    until = now.date() if now.time() >= RUNS_FROM else now.date() - DAY
    states, compared = GatewayState.objects.in_bulk(), 0
    for name in registry.names():
        state = states.get(name) or GatewayState(name=name)
        failed_lately = state.comparison_error and state.compared_at and now - state.compared_at < RETRY_AFTER
        if failed_lately or state.unasked_since or not is_possible(registry.gateway(name)):
            continue
        # Only a sandbox's clock goes back.
        is_on_record = state.compared_until and state.compared_until <= now.date()
        first = state.compared_until if state.compared_until and is_on_record else until - DAY
        for start, end in stretches(first, until):
            try:
                for day in _days_booked_late(name, start, end):
                    compare(name, day, day + DAY, now)
                compare(name, start, end, now)
            except GatewayError as error:
                _note(name, compared_until=start, compared_at=now, comparison_error=str(error))
                break
            _note(name, compared_until=end, compared_at=now, comparison_error="")
            compared += 1
    return compared


def stretches(start: date, end: date) -> list[tuple[date, date]]:
    starts = (start + timedelta(days=n) for n in range(0, (end - start).days, LONGEST_STRETCH.days))
    return [(first, min(first + LONGEST_STRETCH, end)) for first in starts]


def compare(name: str, start: date, end: date, now: datetime, *, dry_run: bool = False) -> Tally:
    """Compare the days `[start, end)`, book what belongs to our own orders, and queue the rest for staff.

    Raises `GatewayError` before it has changed anything. Harmless to repeat.
    """
    # Ours are read first: a payment booked meanwhile must not look as if the gateway lacked it.
    ours = list(card_payments(name).filter(received_on__gte=start, received_on__lt=end))
    if not registry.gateway(name).lists_payments:
        # It can be asked only by the order's key, which anonymising erases.
        ours = [payment for payment in ours if payment.reference]
    taken, refunded = read_gateway(name, start, end, ours)
    booked, found = take_in(name, taken, now, dry_run=dry_run)
    seen = {each.payment_id for each in taken}
    lacking = (payment for payment in ours if payment.external_id not in seen)
    found += [differences.of_payment(Kind.MISSING, p, now) for p in lacking if p.returned < p.amount]
    if not dry_run:
        differences.queue(name, found, seen, now)
        followups.look_again(name, refunded, Subject.REFUND, now)
    return {
        *(("seen", payment_id) for payment_id in seen),
        *(("booked", payment_id) for payment_id in booked),
        *((each.kind, each.external_id) for each in differences.unsettled(name, found)),
    }


def read_gateway(
    name: str, start: date, end: date, ours: Sequence[Payment] = (), more_keys: Collection[str] = ()
) -> tuple[list[TakenPayment], set[str]]:
    """The money that it took around those days, and the ids of payments that it refunded."""
    gateway = registry.gateway(name)
    since, until = midnight(start) - OVERLAP, midnight(end) + OVERLAP
    if gateway.lists_payments:
        return gateway.list_payments(since, until), gateway.list_refunded_payments(since, until)
    # A paid order is checked once, on the day of its payment.
    unpaid = Q(created_at__gte=since, created_at__lt=until) & ~Q(state=Attempt.State.SUCCEEDED)
    # One that was refused over its key has a reference, and a payment that we lost may have had that key.
    reached = Q(first_sent_at__isnull=False) | Q(due_at__isnull=False) | ~Q(reference="")
    attempts = Attempt.objects.filter(unpaid, reached, gateway=name, amount__gt=0)
    keys = {*attempts.values_list("request__key", flat=True), *(p.reference for p in ours), *more_keys} - {""}
    # A lost page can be paid after it was found.
    lost = OrderKey.objects.filter(gateway=name, lost_at__gte=since, lost_at__lt=until)
    keys.update(map(str, lost.values_list("pk", flat=True)))
    # Only its callback names the order of a customer who was lost too.
    unknown = ReceivedCallback.objects.filter(
        gateway=name, state=ReceivedCallback.State.UNKNOWN, received_at__gte=since, received_at__lt=until
    )
    keys |= order_keys.well_formed(hint["key"] for hint in unknown.values_list("hint", flat=True))
    taken = list(chain.from_iterable(ask_about_each(name, gateway.find_payments, sorted(keys))))
    return taken, {each.payment_id for each in taken if each.amount is None}


def take_in(
    name: str, taken: Sequence[TakenPayment], now: datetime, *, dry_run: bool = False
) -> tuple[list[str], list[Difference]]:
    """Book what pays an attempt of ours. Returns their ids, and the differences among the rest."""
    booked_now, found = [], []
    for group in chunked({each.payment_id: each for each in taken}.values(), settings.BILLING_BATCH_SIZE):
        payments = card_payments(name).filter(external_id__in=[each.payment_id for each in group])
        booked = {payment.external_id: payment for payment in payments}
        keys = [each.key for each in group if each.payment_id not in booked]
        attempts = order_keys.attempts(keys, Attempt.objects.all())
        elsewhere = _known_otherwise(name, [each.payment_id for each in group])
        for each in group:
            if each.payment_id in elsewhere:
                continue
            payment, attempt = booked.get(each.payment_id), attempts.get(each.key)
            if attempt and attempt.gateway != name and attempt.state == Attempt.State.SUCCEEDED:
                continue  # booked under another name that this shop has had in the settings
            # A receipt that has a row, or will once its payment is booked, is watched there.
            if each.receipt_failed and not (
                payment.receipts.exists() if payment else attempt and attempt.has_receipt
            ):
                found.append(differences.of_taken(Kind.RECEIPT, name, each, now, payment or attempt))
            if payment:
                if (each.amount or payment.amount, each.currency) != (payment.amount, payment.currency):
                    found.append(differences.of_taken(Kind.AMOUNT, name, each, now, payment))
            elif attempt and not attempt.amount and attempt.state in _CARD_CHECKS:
                continue  # the rouble that checked a card, which the adapter gives back
            elif attempt and attempt.consent_id and not attempt.finished_at and is_leased(attempt):
                continue  # its own question is under way, or will be asked again, and only that brings the card
            elif attempt and _pays(each, attempt) and (dry_run or _book(attempt, each, now)):
                booked_now.append(each.payment_id)
            else:
                found.append(differences.of_taken(Kind.UNBOOKED, name, each, now, attempt))
    differences.name_customers(found)
    return booked_now, found


def _known_otherwise(name: str, payment_ids: Sequence[str]) -> set[str]:
    """Those that were imported, or booked with no attempt under a name that this shop had before."""
    imported = ImportedCharge.objects.filter(gateway=name)
    booked = Difference.objects.filter(state=Difference.State.BOOKED).exclude(gateway__in=registry.names())
    return {
        payment_id
        for rows in (imported, booked)
        for payment_id in rows.filter(external_id__in=payment_ids).values_list("external_id", flat=True)
    }


def _days_booked_late(name: str, start: date, end: date) -> list[date]:
    """Earlier days to which staff added a payment in `[start, end)`: their word is checked like any other."""
    added = card_payments(name).filter(booked_at__gte=midnight(start), booked_at__lt=midnight(end))
    by_hand = added.filter(received_on__lt=start).exclude(booked_by=SYSTEM)
    return sorted(set(by_hand.values_list("received_on", flat=True)))


def _pays(taken: TakenPayment, attempt: Attempt) -> bool:
    ordered = (attempt.amount, attempt.request["currency"])
    return attempt.state != Attempt.State.SUCCEEDED and (taken.amount, taken.currency) == ordered


def _book(attempt: Attempt, taken: TakenPayment, now: datetime) -> bool:
    """Returns whether this payment is now in our books: the order may have been paid twice."""
    if attempt.consent_id:
        # Only the page's own record holds the card.
        dispatch.ask_now(attempt, now)
    result = Result(
        Outcome.SUCCEEDED,
        payment_id=taken.payment_id,
        amount=taken.amount,
        currency=taken.currency,
        fee=taken.fee,
        paid_at=taken.paid_at,
        method=Method.SBP if taken.by_sbp else "",
        # If that question got no answer, the money does not wait, and the card is asked for again.
        code=BINDING if attempt.consent_id else "",
    )

    def record(_ids: Sequence[UUID]) -> None:
        with locking.locked(attempt.customer_id, now=now, actor=SYSTEM) as account:
            if (own := account.get(Attempt, attempt.id)).state != Attempt.State.SUCCEEDED:
                outcomes.record(account, own, result)

    locking.isolating_failures([attempt.customer_id], record, now)
    return card_payments(attempt.gateway).filter(external_id=taken.payment_id).exists()


def ask_about_each(name: str, question: Callable[[str], T], keys: Sequence[str]) -> list[T]:
    answers: list[T] = []
    limits = registry.gateway(name).limits
    for group in chunked(keys, settings.BILLING_BATCH_SIZE):
        # Half of the slots stay free for charges.
        with take_slots(
            f"gateway {name}", limits.concurrent_calls, -(-limits.concurrent_calls // 2)
        ) as slots:
            answers += throttle.run(limits, max(slots, 1), [partial(question, key) for key in group])
    return answers


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_default_timezone())


def _note(name: str, **fields: object) -> None:
    GatewayState.objects.update_or_create(name=name, defaults=fields)
