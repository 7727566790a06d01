"""Sending what is due. Each request in flight has a thread, so a slow endpoint holds up only itself, and all of them
together tie up one process. The threads touch no database: the caller's leases and records, for many at a time."""

import json
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection
from django.db.models import Q
from django.utils import timezone

from core import clock, compiled
from core.copy_guard import is_copy
from core.leases import lease_end
from core.slots import take_slots
from notifications.models import MOST_REQUESTS_AT_ONCE, Endpoint, Event, Webhook
from notifications.webhooks import request, retries
from notifications.webhooks.endpoints import MAX_ENDPOINTS

T = TypeVar("T")

BATCH_SIZE = 200
# Answers are recorded, and the endpoints and their queues are read again, at least this often.
POLL_SECONDS = 0.25

_READY = """
SELECT id FROM notifications_endpoint AS endpoint
WHERE (SELECT min(due_at) FROM notifications_webhook WHERE endpoint_id = endpoint.id AND due_at IS NOT NULL) <= %s
    AND NOT EXISTS (SELECT FROM notifications_webhook WHERE endpoint_id = endpoint.id AND leased_until > %s)
"""
# The least tried goes first, so that an event which hangs the product cannot keep the others back.
_LEASE = """
WITH leased AS (
    UPDATE notifications_webhook SET leased_until = %(until)s WHERE id = ANY (ARRAY(
        SELECT id FROM notifications_webhook
        WHERE endpoint_id = %(endpoint)s AND due_at <= %(now)s AND id <> ALL (%(held)s::bigint[])
        ORDER BY due_at, tries, id LIMIT %(limit)s
    ))
    RETURNING id, event_id, due_at, tries
)
SELECT leased.id, event.id, type, at, position, data
FROM leased JOIN notifications_event AS event ON event.id = event_id ORDER BY due_at, tries, leased.id
"""


def send_due(
    *, keep_going: Callable[[], bool] = lambda: True, hand_over: Callable[[], None] = lambda: None
) -> Counter[str]:
    """Returns what was done, by name: nothing if another process is already sending.

    `keep_going` is asked before each request, on any thread. `hand_over` is called whenever this process has stopped
    starting requests and some could be started.
    """
    done = Counter[str]()
    lines: dict[UUID, _Line] = {}

    def record_answers() -> None:
        wait([lane for line in lines.values() for lane in line.lanes], POLL_SECONDS, FIRST_COMPLETED)
        for line in lines.values():
            done.update(line.record())

    if not _ready():
        return done
    with ThreadPoolExecutor(MAX_ENDPOINTS * MOST_REQUESTS_AT_ONCE) as pool, ExitStack() as stack:
        with take_slots("webhooks", 1, 1) as free:
            if not free:
                return done
            while keep_going():
                endpoints, ready = {one.id: one for one in compiled.select(Endpoint, Q())}, _ready()
                for pk in (ready & endpoints.keys()) - lines.keys():
                    lines[pk] = _Line(endpoints[pk], keep_going)
                    stack.callback(lines[pk].close)
                for pk, line in lines.items():
                    if pk not in endpoints:
                        line.put_back()
                    elif pk in ready or line.held:
                        line.feed(endpoints[pk], pool)
                if not any(line.held for line in lines.values()):
                    break
                record_answers()
            for line in lines.values():
                line.put_back()
        # The next process serves the other endpoints while this one waits for its last answers.
        if _ready():
            hand_over()
        while busy := sum(bool(line.held) for line in lines.values()):
            record_answers()
            if sum(bool(line.held) for line in lines.values()) < busy and _ready():
                hand_over()
    return done


def _ready() -> set[UUID]:
    """The endpoints that have webhooks due, and none leased."""
    if is_copy():
        return set()
    with connection.cursor() as cursor:
        cursor.execute(_READY, [clock.now(), timezone.now()])
        return {pk for (pk,) in cursor.fetchall()}


class _Line:
    """One endpoint's leased webhooks, and the threads, or lanes, that send them."""

    def __init__(self, endpoint: Endpoint, keep_going: Callable[[], bool]) -> None:
        self.endpoint, self._keep_going = endpoint, keep_going
        self.held: set[int] = set()
        self.lanes: list[Future[None]] = []
        self._unheard: dict[int, request.Failure | None] = {}
        # These four are shared with the lanes.
        self._waiting = deque[tuple[int, Event]]()
        self._answers = deque[tuple[int, request.Failure | None]]()
        self._idle = deque[request.Connection]()
        self._is_silent = False

    def feed(self, endpoint: Endpoint, pool: ThreadPoolExecutor) -> None:
        """Only the holder of the one slot leases, so no row lock is needed."""
        if _settings(endpoint) != _settings(self.endpoint):
            self.endpoint = endpoint
        if self._is_silent:
            return
        if len(self._waiting) < BATCH_SIZE // 2:
            facts: dict[str, Any] = {
                "endpoint": endpoint.id,
                "now": clock.now(),
                "until": lease_end(),
                "limit": BATCH_SIZE,
            }
            with connection.cursor() as cursor:
                cursor.execute(_LEASE, {**facts, "held": list(self.held)})
                for pk, event_id, kind, at, position, data in cursor.fetchall():
                    self.held.add(pk)
                    self._waiting.append(
                        (pk, Event(id=event_id, type=kind, at=at, position=position, data=json.loads(data)))
                    )
        for _ in range(min(endpoint.requests_at_once - len(self.lanes), len(self._waiting))):
            self.lanes.append(pool.submit(self._work, self.endpoint))

    def record(self) -> Counter[str]:
        for lane in [lane for lane in self.lanes if lane.done()]:
            self.lanes.remove(lane)
            lane.result()
        answers = self._unheard | dict(_take_all(self._answers))
        # Silence fails all that are due, so the other requests in flight have their answers first.
        self._unheard = {pk: it for pk, it in answers.items() if it and not it.answered and self.lanes}
        answers = {pk: it for pk, it in answers.items() if pk not in self._unheard}
        done = retries.record(self.endpoint, answers, clock.now()) if answers else Counter[str]()
        self.held -= answers.keys()
        if self._is_silent and not self.lanes:
            self.put_back()
            self._is_silent = False
        return done

    def put_back(self) -> None:
        if unsent := [pk for pk, _event in _take_all(self._waiting)]:
            Webhook.objects.filter(pk__in=unsent).update(leased_until=None)
            self.held -= set(unsent)

    def close(self) -> None:
        self._waiting.clear()
        wait(self.lanes)
        for kept in self._idle:
            kept.close()

    def _work(self, endpoint: Endpoint) -> None:
        """A lane ends when its endpoint is changed, and the next one has the new address, secret and limit."""
        try:
            while (kept := self._idle.pop()).endpoint is not endpoint:
                kept.close()
        except IndexError:
            kept = request.Connection(endpoint)
        while self.endpoint is endpoint and not self._is_silent and self._keep_going():
            try:
                pk, event = self._waiting.popleft()
            except IndexError:
                break
            failure = kept.send(event)
            if failure and not failure.answered:
                self._is_silent = True
            self._answers.append((pk, failure))
        self._idle.append(kept)


def _settings(endpoint: Endpoint) -> tuple[str, str, int]:
    return endpoint.url, endpoint.encrypted_secret, endpoint.requests_at_once


def _take_all(shared: deque[T]) -> list[T]:
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(shared.popleft())
    return taken
