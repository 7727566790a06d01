from contextlib import suppress

import pytest
from celery.signals import task_postrun, task_prerun
from django.db import DatabaseError, connection

from billing import tasks
from billing.engine import tick
from core import clock, copy_guard
from core.models import Controls
from core.nudges import Queue
from core.refusals import Refusal
from core.slots import take_slots
from notifications.models import Endpoint, Webhook
from payments.attempts import pages
from tests.story import everything_stored


def test_a_copy_leaves_alone_the_charges_letters_and_webhooks_that_were_queued(story, settings, mailoutbox):
    Endpoint.objects.create(url="http://127.0.0.1:9/")
    anna, boris = (
        story.subscriber("card", card=["ok"], paid_until="02-01"),
        story.subscriber("link", paid_until="02-01"),
    )
    tick.work_on_customers()
    tick.feed.place_events()
    Controls.objects.update(home="another server")
    settings.SANDBOX, before = False, everything_stored()

    tick.run()
    with pytest.raises(Refusal):
        pages.open_page(boris.id, now=clock.now(), return_url="/", invoice_id=boris.invoices[0].id)
    assert (everything_stored(), Webhook.objects.exists(), mailoutbox) == (before, True, [])

    copy_guard.claim()
    tick.run(messages=False)
    assert anna.charges == ["02-01 ok"]


def test_the_workers_of_a_copy_rest_though_work_is_due(story, settings, monkeypatch):
    Endpoint.objects.create(url="http://127.0.0.1:9/")
    story.subscriber("card", card=["ok"], paid_until="02-01")
    story.subscriber("link", paid_until="02-01")
    tick.work_on_customers()
    tick.feed.place_events()
    story.subscriber("link", paid_until="02-01")
    Controls.objects.update(home="another server")
    settings.SANDBOX, called = False, []
    monkeypatch.setattr(tasks, "nudge", called.append)

    for queue in Queue:
        tasks._take_turn(queue)
    tick.send_webhooks(hand_over=lambda: called.append("webhooks"))
    assert called == []


def test_a_worker_that_keeps_its_connection_notices_a_copy_in_its_next_task(db, settings):
    settings.SANDBOX = False
    copy_guard.claim()
    assert not copy_guard.is_copy()
    Controls.objects.update(home="the tables of before a dump was restored over them")
    task_prerun.send(tasks.work)
    assert copy_guard.is_copy()


def test_a_worker_cut_short_in_a_query_does_not_keep_its_slot_while_idle(db):
    with suppress(DatabaseError), take_slots("after_silence", 1, 1):
        link = connection.connection
        link.pgconn.send_query(b"SELECT 1")
    task_postrun.send(tasks.chore)
    assert link.closed
