"""Callbacks are stored and answered at once. They only prompt us to ask the gateway; no body books money."""

import re
from dataclasses import asdict
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from core.leases import unleased
from core.nudges import Queue, nudge
from payments import registry
from payments.gateways.base import Callback, ForgedCallback
from payments.models import Attempt, ReceivedCallback

MAX_BYTES = 256 * 1024

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def receive(name: str, callback: Callback, now: datetime) -> bool:
    """Store a callback for a configured gateway. Returns whether it is authentic."""
    received = ReceivedCallback(
        gateway=name, received_at=now, sender=callback.sender, topic=callback.topic[:40]
    )
    try:
        received.hint = asdict(registry.gateway(name).read_callback(callback))
    except ForgedCallback as refusal:
        received.state, received.note = ReceivedCallback.State.FORGED, str(refusal)
    else:
        received.state = ReceivedCallback.State.WAITING
        received.body = callback.body.decode(errors="replace").replace("\0", "")
    received.save(force_insert=True)
    if received.state == ReceivedCallback.State.WAITING:
        nudge(Queue.GATEWAYS)
    return received.state == ReceivedCallback.State.WAITING


def read_waiting(now: datetime, limit: int = 200) -> int:
    """Make the attempts that callbacks name due for a look. Returns how many callbacks were dealt with."""
    waiting = ReceivedCallback.objects.filter(state=ReceivedCallback.State.WAITING).order_by("pk")
    with transaction.atomic():
        batch = list(waiting.select_for_update(skip_locked=True)[:limit])
        if not batch:
            return 0
        named = _attempts_named(batch)
        unsettled = {attempt.id for attempt in named.values() if attempt.state != Attempt.State.SUCCEEDED}
        # A call in flight may bring back an answer older than the callback, which must wait for it.
        idle = Attempt.objects.filter(unleased(), pk__in=unsettled).select_for_update(
            skip_locked=True, no_key=True
        )
        prompted = set(idle.values_list("pk", flat=True))
        Attempt.objects.filter(pk__in=prompted).update(due_at=now)
        read = []
        for received in batch:
            received.attempt = attempt = named.get(received.id)
            if attempt is None or attempt.id not in unsettled - prompted:
                received.state = ReceivedCallback.State.APPLIED if attempt else ReceivedCallback.State.UNKNOWN
                read.append(received)
        ReceivedCallback.objects.bulk_update(read, ["state", "attempt"])
    return len(read)


def _attempts_named(batch: list[ReceivedCallback]) -> dict[UUID, Attempt]:
    keys = {received.hint["key"] for received in batch if _UUID.fullmatch(received.hint["key"])}
    references = {received.hint["reference"] for received in batch} - {""}
    known = {}
    candidates = Attempt.objects.filter(Q(pk__in=keys) | Q(reference__in=references) & ~Q(reference=""))
    for attempt in candidates.only("state", "gateway", "reference"):
        for name in filter(None, (str(attempt.id), attempt.reference)):
            known[attempt.gateway, name] = attempt
    return {
        received.id: found
        for received in batch
        for name in (received.hint["reference"], received.hint["key"])
        if (found := known.get((received.gateway, name)))
    }
