"""Callbacks are stored and answered at once. They only prompt us to ask the gateway; no body books money."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import F, Q, QuerySet

from core.collector import Collector
from core.leases import unleased
from core.nudges import Queue, nudge, nudge_now_and_then
from customers.batch import Batch
from payments import registry
from payments.attempts import followups, order_keys
from payments.gateways.base import BINDING, Callback, ForgedCallback, Result, Subject
from payments.gateways.records import ReceiptState, TakenPayment
from payments.models import Attempt, Card, Difference, Receipt, ReceivedCallback
from payments.receipts import notices
from payments.reconciliation import differences, lost_pages

State = ReceivedCallback.State

AT_A_TIME = 500
MAX_BYTES = 256 * 1024
# Anyone can send a callback. Past this many refused in an hour, a gateway's log only counts them.
MOST_REFUSED_IN_AN_HOUR = 60
REFUSED_KEPT_FOR = timedelta(days=30)

_REFUSED = (State.FORGED, State.TOO_LARGE)
_MISMATCHES = {"wrong_amount": State.WRONG_AMOUNT, "wrong_mode": State.WRONG_MODE}


def receive(name: str, callback: Callback, now: datetime) -> bool:
    """Store a callback for a configured gateway. Returns whether it is authentic."""
    gateway = registry.gateway(name)
    try:
        hint = gateway.read_callback(callback)
    except ForgedCallback as refusal:
        log_refusal(name, callback, State.FORGED, str(refusal), now)
        return False
    received = _entry(name, callback, State.WAITING, now)
    received.hint, received.body = asdict(hint), gateway.redact_callback(callback.body).replace("\0", "")
    received.hint_reference = received.hint.pop("reference")
    received.hint_payment_id = received.hint.pop("payment_id")
    if hint.receipt:
        notices.store(received)
    _store(received)
    nudge_now_and_then(Queue.GATEWAYS)
    return True


def _store(received: ReceivedCallback) -> None:
    """Django would first ask whether a kept connection still works, which costs as much as trying it."""
    collector = Collector()
    collector.add(received)
    database: Any = connection
    is_kept = database.connection is not None and not database.health_check_done
    database.health_check_done = True
    try:
        collector.flush()
    except (OperationalError, InterfaceError):
        if not is_kept or connection.in_atomic_block:
            raise
        connection.close()
        collector.flush()


def log_refusal(name: str, callback: Callback, state: str, note: str, now: datetime) -> None:
    """Its body is not kept."""
    refused = ReceivedCallback.objects.filter(gateway=name, state__in=_REFUSED)
    recent = refused.filter(received_at__gt=now - timedelta(hours=1)).order_by("-received_at", "-pk")
    logged = list(recent.values_list("pk", flat=True)[:MOST_REFUSED_IN_AN_HOUR])
    if len(logged) == MOST_REFUSED_IN_AN_HOUR:
        refused.filter(pk=logged[0]).update(more_refused=F("more_refused") + 1)
        return
    received = _entry(name, callback, state, now)
    received.note = note[:300]
    received.save(force_insert=True)
    refused.filter(received_at__lt=now - REFUSED_KEPT_FOR).delete()


def replay(chosen: QuerySet[ReceivedCallback]) -> int:
    """Have authentic callbacks read again. Harmless, since each only prompts a question. Returns how many."""
    nudge(Queue.GATEWAYS)
    return chosen.exclude(state__in=_REFUSED).update(state=State.WAITING, note="")


def read_waiting(now: datetime, limit: int = AT_A_TIME) -> int:
    """Make what callbacks name due for a look. Returns how many callbacks were dealt with."""
    waiting = ReceivedCallback.objects.filter(state=State.WAITING).order_by("pk")
    collector = Collector()
    with transaction.atomic():
        batch = [
            collector.track(received) for received in waiting.select_for_update(skip_locked=True)[:limit]
        ]
        if not batch:
            return 0
        passed_on = _pass_on_refunds_and_disputes(batch, now)
        named = _attempts_named(batch)
        kept = _keep_for_receipts(batch, named, now)
        unsettled = {attempt.id for attempt in named.values() if _may_have_news(attempt)}
        # A call in flight may bring back an answer older than the callback, which must wait for it.
        idle = Attempt.objects.filter(unleased(), pk__in=unsettled).filter(
            ~Q(state=Attempt.State.SUCCEEDED) | Q(code=BINDING)
        )
        prompted = set(idle.select_for_update(skip_locked=True, no_key=True).values_list("pk", flat=True))
        Attempt.objects.filter(pk__in=prompted).update(due_at=now)
        for received in batch:
            attempt = named.get(received.id)
            if received in kept:
                received.state = State.KEPT
            elif attempt and attempt.id in unsettled:
                received.state = State.ASKING if attempt.id in prompted else State.WAITING
            else:
                received.state = State.APPLIED if attempt or received.id in passed_on else State.UNKNOWN
            if received.state != State.WAITING:
                received.attempt_id = attempt.id if attempt else None
        _pass_on_unknown_orders(batch, now)
        collector.flush()
    if kept:
        notices.read({received.hint["key"] for received in kept}, now)
    return sum(received.state != State.WAITING for received in batch)


def conclude(batch: Batch, answers: Mapping[UUID, Result]) -> None:
    """Note on the callbacks that prompted these looks, by attempt, how each ended. Call it under the lock."""
    for received in ReceivedCallback.objects.filter(state=State.ASKING, attempt__in=list(answers)).annotate(
        owner=F("attempt__customer")
    ):
        assert received.attempt_id
        account, result = batch.accounts[received.owner], answers[received.attempt_id]
        attempt = account.get(Attempt, received.attempt_id)
        if attempt.card_id and (text := received.hint.get("retry_at")):
            card, retry_at = account.get(Card, attempt.card_id), datetime.fromisoformat(text)
            card.retry_at = max(retry_at, card.retry_at or retry_at)
        batch.collector.track(received).note = result.detail
        if not result.outage:
            received.state = _MISMATCHES.get(result.code, State.APPLIED)


def _entry(name: str, callback: Callback, state: str, now: datetime) -> ReceivedCallback:
    return ReceivedCallback(
        gateway=name, received_at=now, state=state, sender=callback.sender, topic=callback.topic[:40]
    )


def _may_have_news(attempt: Attempt) -> bool:
    return attempt.first_sent_at is not None and (
        attempt.state != Attempt.State.SUCCEEDED or attempt.is_binding
    )


def _pass_on_refunds_and_disputes(batch: Sequence[ReceivedCallback], now: datetime) -> set[UUID]:
    """Returns the callbacks whose payment is booked here."""
    groups = defaultdict(list)
    for received in batch:
        if (subject := Subject(received.hint["subject"])) in (Subject.REFUND, Subject.DISPUTE):
            groups[received.gateway, subject].append(received)
    passed_on = set()
    for (name, subject), group in groups.items():
        known = followups.look_again(name, [received.hint_payment_id for received in group], subject, now)
        passed_on |= {received.id for received in group if received.hint_payment_id in known}
    return passed_on


def _pass_on_unknown_orders(batch: Sequence[ReceivedCallback], now: datetime) -> None:
    groups = defaultdict[str, dict[str, str]](dict)
    for received in batch:
        if received.state == State.UNKNOWN and received.hint["subject"] == Subject.ORDER:
            groups[received.gateway][received.hint["key"]] = received.hint_payment_id
    for name, payment_ids in groups.items():
        lost_pages.hear_of(name, payment_ids, now)


def _keep_for_receipts(
    batch: Sequence[ReceivedCallback], named: Mapping[UUID, Attempt], now: datetime
) -> set[ReceivedCallback]:
    """Those about a receipt that has a row, or will have. The failure of any other of ours is a difference."""
    about = [received for received in batch if received.hint.get("receipt")]
    keys = order_keys.well_formed(received.hint["key"] for received in about)
    watched = {
        str(key) for key in Receipt.objects.filter(order_key__in=keys).values_list("order_key", flat=True)
    }
    kept = set()
    for received in about:
        notice, attempt = received.hint["receipt"], named.get(received.id)
        if received.hint["key"] in watched or (attempt and attempt.has_receipt):
            kept.add(received)
        elif attempt and notice["result"]["state"] == ReceiptState.FAILED:
            taken = TakenPayment(
                received.hint_payment_id or attempt.key, attempt.key, notice["amount"], "RUB"
            )
            found = differences.of_taken(Difference.Kind.RECEIPT, received.gateway, taken, now, attempt)
            differences.queue(received.gateway, [found], (), now)
    return kept


def _attempts_named(batch: Sequence[ReceivedCallback]) -> dict[UUID, Attempt]:
    keys = {pk: key for key, pk in order_keys.attempt_ids(received.hint["key"] for received in batch).items()}
    references = {received.hint_reference for received in batch} - {""}
    known = {}
    candidates = Attempt.objects.filter(Q(pk__in=keys) | Q(reference__in=references) & ~Q(reference=""))
    for attempt in candidates.only("state", "gateway", "reference", "first_sent_at", "code", "customer"):
        for name in filter(None, (keys.get(attempt.id), attempt.reference)):
            known[attempt.gateway, name] = attempt
    return {
        received.id: found
        for received in batch
        for name in (received.hint_reference, received.hint["key"])
        if (found := known.get((received.gateway, name)))
    }
