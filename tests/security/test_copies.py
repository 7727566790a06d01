import pytest

from billing import tasks
from billing.engine import tick
from core import clock, copy_guard
from core.models import Controls
from core.nudges import Queue
from core.refusals import Refusal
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
