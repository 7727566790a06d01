"""Celery's part: a beat that says "go and look", and workers that look. No task carries a due time."""

import time
from contextlib import nullcontext

from celery import shared_task
from django.conf import settings

from billing.engine import chores, tick
from core import nudges
from core.models import Heartbeat
from core.nudges import Queue, nudge
from core.slots import take_slots
from notifications import feed

# A task hands its process back this often, so that no queue can starve the others.
TURN_SECONDS = 10
TIME_LIMIT_SECONDS = 15 * 60


@shared_task(name="dunning.tick")  # type: ignore[untyped-decorator]
def beat() -> None:
    Heartbeat.record(tick.BEAT)
    for queue in Queue:
        nudge(queue)
    for name in settings.BILLING_CHORES:
        chore.apply_async([name], queue=Queue.GATEWAYS.value, expires=60)


@shared_task(name="dunning.chore", soft_time_limit=TIME_LIMIT_SECONDS)  # type: ignore[untyped-decorator]
def chore(name: str) -> None:
    if name in settings.BILLING_CHORES:
        chores.run(name)


@shared_task(name="dunning.work", soft_time_limit=TIME_LIMIT_SECONDS)  # type: ignore[untyped-decorator]
def work(queue_name: str) -> None:
    queue = Queue(queue_name)
    if queue != Queue.MESSAGES:
        _take_turn(queue)
        return
    feed.place_events()
    _call_for_webhooks()
    # However slow the mail server is, it ties up only this many processes.
    with take_slots("mail", settings.BILLING_MAIL_CONNECTIONS, 1) as slots:
        if slots:
            _take_turn(queue)


@shared_task(name="dunning.webhooks", soft_time_limit=TIME_LIMIT_SECONDS)  # type: ignore[untyped-decorator]
def webhooks() -> None:
    ends = time.monotonic() + TURN_SECONDS
    tick.send_webhooks(keep_going=lambda: time.monotonic() < ends, hand_over=_call_for_webhooks)


def _call_for_webhooks() -> None:
    webhooks.apply_async(queue=Queue.MESSAGES.value, expires=60)


def _take_turn(queue: Queue) -> None:
    ends = time.monotonic() + TURN_SECONDS
    rounds = 0

    def keep_going() -> bool:
        nonlocal rounds
        rounds += 1
        out_of_time = time.monotonic() > ends
        # A backlog that outlasts two rounds calls in one more worker, which may call in the next.
        if out_of_time or rounds == 3:
            nudges.nudge_at_once(queue)
        return not out_of_time

    # Every few letters wake the step and make events, and each nudge would start a task for so little.
    with nudges.gathered() if queue == Queue.MESSAGES else nullcontext():
        tick.drain(queue, keep_going=keep_going)
