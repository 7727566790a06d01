"""The three queues of due work. Celery workers, `run_billing` and the sandbox clock all come through here."""

import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from billing.engine import agenda, chores, dispute_reminders, step
from billing.letters import COMPOSERS
from core import clock, nudges, silence
from core.models import Controls, Heartbeat
from core.nudges import Queue
from customers import locking
from customers.batch import Batch
from customers.models import TimelineEntry
from notifications import feed, sending
from notifications.models import Message
from notifications.webhooks import sender
from payments.attempts import callbacks, dispatch

BEAT = "beat"
WEBHOOKS = "webhooks"
ACTS = "acts"
AFTER_SILENCE = "after_silence"


def work_on_customers() -> Counter[str]:
    """Step one batch of due customers. Returns what was done, by name."""
    done = Counter[str]()
    if Controls.load().paused:
        return done
    now = clock.now()
    claimed: list[UUID] = []

    def step_again(ids: Sequence[UUID]) -> None:
        with locking.locked_batch(ids, now=now, wake=False) as batch:
            _step_all(batch)
        done.update(_summary(batch))

    try:
        with locking.due_batch(now, settings.BILLING_BATCH_SIZE) as batch:
            claimed = list(batch.accounts)
            _step_all(batch)
    except Exception:
        if not claimed:
            raise
        for customer_id in claimed:
            done["customer.parked"] += len(locking.isolating_failures([customer_id], step_again, now))
        return +done
    done = _summary(batch)
    batch.discard()
    return done


def _step_all(batch: Batch) -> None:
    for account in batch.accounts.values():
        step.step(account)
        account.customer.parked_error, account.customer.parked_count = "", 0


def _summary(batch: Batch) -> Counter[str]:
    entries = batch.collector.added(TimelineEntry)
    done = Counter(f"subscription.{e.data['status']}" if "status" in e.data else e.kind for e in entries)
    return done + Counter({"customer.reviewed": len(batch.accounts)})


def work_on_messages() -> Counter[str]:
    due, done = agenda.read(), Counter[str]()
    if agenda.is_due(due.events):
        done["event.published"] = feed.place_events()
    if agenda.is_due(due.reminders):
        done += dispute_reminders.send_next()
    for status, count in sending.send_batch(COMPOSERS).items():
        done["letter.postponed" if status == Message.Status.QUEUED else f"letter.{status}"] += count
    return +done


WORK: dict[Queue, Callable[[], Counter[str]]] = {
    Queue.GATEWAYS: dispatch.work_on_gateways,
    Queue.CUSTOMERS: work_on_customers,
    Queue.MESSAGES: work_on_messages,
}


def drain(queue: Queue, *, keep_going: Callable[[], bool] = lambda: True) -> Counter[str]:
    """Work on a queue until it is empty."""
    with _heartbeat(queue) as done:
        while keep_going() and _may_work() and (more := WORK[queue]()):
            done += more
            # Or it would go round for each callback of a stream. Those that come later send a nudge of their own.
            if more.keys() == {"callback.read"} and more.total() < callbacks.AT_A_TIME:
                break
    return done


def _may_work() -> bool:
    """After a silence, the first process to notice asks the gateways, and calls the others when it is done."""
    if not silence.holds_billing():
        return True
    chores.run(AFTER_SILENCE)
    return not silence.holds_billing()


def send_webhooks(
    *, keep_going: Callable[[], bool] = lambda: True, hand_over: Callable[[], None] = lambda: None
) -> Counter[str]:
    """The other half of the messages queue, apart from letters so that neither waits for the other.

    The pause switch does not hold it: the product must hear of what staff and customers do meanwhile.
    """
    with _heartbeat(WEBHOOKS) as done:
        done += sender.send_due(keep_going=keep_going, hand_over=hand_over)
    return done


@contextmanager
def _heartbeat(name: str) -> Iterator[Counter[str]]:
    """Yields a tally of work done, and leaves a heartbeat that the admin and the watchdog read."""
    done = Counter[str]()
    try:
        yield done
    except Exception:
        Heartbeat.record(name, error=traceback.format_exc())
        raise
    Heartbeat.record(name, error="", **({"completed_at": timezone.now()} if done else {}))


def run(*, messages: bool = True) -> Counter[str]:
    """A whole beat in this process: the periodic jobs, then all that is due."""
    total = Counter[str]()
    with nudges.silenced():
        Heartbeat.record(BEAT)
        for chore in settings.BILLING_CHORES:
            if chore != ACTS:
                total += chores.run(chore)
    total += work_through(messages=messages)
    # Acts wait for the day's invoices, and make letters and events of their own.
    while ACTS in settings.BILLING_CHORES and (issued := _issue_acts()):
        total += issued + work_through(messages=messages)
    # Idle queues were passed over, and they are in good order too.
    for name in (Queue.GATEWAYS, Queue.CUSTOMERS, *((Queue.MESSAGES, WEBHOOKS) if messages else ())):
        Heartbeat.record(name, error="")
    return total


def _issue_acts() -> Counter[str]:
    with nudges.silenced():
        return chores.run(ACTS)


def work_through(*, messages: bool = True) -> Counter[str]:
    """Empty the queues. Gateways come first, so that money is known before anyone is chased; then letters, so
    that they tell how things ended; and webhooks last, so that nothing waits for them."""
    total = Counter[str]()
    with nudges.silenced():
        while done := _next_round(messages):
            total += done
    return total


def _next_round(messages: bool) -> Counter[str]:
    due = agenda.read()
    done = _drain_due(Queue.GATEWAYS, due)
    done += _drain_due(Queue.CUSTOMERS, agenda.read() if done else due)
    if not done and messages:
        done = _drain_due(Queue.MESSAGES, due)
    if not done and messages and agenda.is_due(due.webhooks):
        done = send_webhooks()
    return done


def _drain_due(queue: Queue, due: agenda.Agenda) -> Counter[str]:
    """The agenda says in one statement that a queue is empty, where the queue itself takes up to a dozen."""
    if not due.has_work_for(queue):
        return Counter()
    readings = chain([due], iter(agenda.read, None))
    return drain(queue, keep_going=lambda: next(readings).has_work_for(queue))


def next_due_at() -> datetime | None:
    """The earliest moment at which any work is due. Work that another process is doing right now counts."""
    return min(filter(None, agenda.read()), default=None)
