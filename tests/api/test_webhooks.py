import threading
from datetime import timedelta
from itertools import groupby

import pytest
from django.core.management import call_command
from django.utils import timezone
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from billing import tasks
from billing.engine import tick
from core import clock
from core.models import Controls
from customers.models import StaffTask
from notifications import feed
from notifications.models import Webhook
from notifications.webhooks import request
from sandbox import travel
from tests.story import everything_stored, moment
from tests.support.api import emit


@pytest.fixture
def connect(api, start_receiver):
    """A new receiver, registered as an endpoint."""

    def connect(**options):
        receiver = start_receiver()
        endpoint = api.create(
            "/webhooks", {"url": receiver.url, **options}, headers={"Idempotency-Key": receiver.url}
        )
        receiver.path, receiver.secret = f"/webhooks/{endpoint['id']}", endpoint["secret"]
        return receiver

    return connect


def test_every_event_of_the_feed_arrives_signed_and_in_order(api, story, connect):
    emit(story.customer("earlier"))
    product = connect()
    story.subscriber("link", paid_until=None, external_id="Анна").pay()
    story.tick()
    verified = [Verifier(product.secret).verify(body, headers) for headers, body in product.requests]
    assert verified == api.items("/events?after=1")
    assert [headers["webhook-id"] for headers, _body in product.requests] == [
        event["id"] for event in verified
    ]
    assert {"invoice.paid", "payment.received", "subscription.access_changed"} <= {
        e["type"] for e in verified
    }


def test_an_endpoint_gets_only_the_types_it_asked_for(api, story, connect):
    product = connect(event_types=["invoice.issued"])
    subscriber = story.subscriber("link", paid_until=None)
    story.tick()
    api.call("PATCH", product.path, {"event_types": ["invoice.paid"]})
    subscriber.pay()
    story.tick()
    assert [event["type"] for event in product.events] == ["invoice.issued", "invoice.paid"]


def test_the_secret_is_encrypted_never_listed_and_can_be_replaced(api, story, connect):
    product = connect()
    assert product.secret[6:] not in str([everything_stored(), api.get("/webhooks"), api.get(product.path)])
    new_secret = api.post(f"{product.path}/secret")["secret"]
    emit(story.customer())
    story.tick()
    ((headers, body),) = product.requests
    assert Verifier(new_secret).verify(body, headers)
    with pytest.raises(WebhookVerificationError):
        Verifier(product.secret).verify(body, headers)


def test_an_unusable_endpoint_is_refused(api, connect):
    product = connect()
    for url in ("", "hooks", "ftp://127.0.0.1/", "http://me:pw@127.0.0.1/", "http://127.0.0.1:99999/"):
        assert list(api.post("/webhooks", {"url": url}, status=422)["fields"]) == ["url"]
    assert api.refusal("PATCH", product.path, {"event_types": ["invoice.payed"]}) == "422 invalid_request"
    assert api.refusal("POST", "/webhooks", {"url": product.url}) == "409 endpoint_exists"


def test_retries_back_off_for_three_days_then_staff_are_told_and_can_resend(api, story, connect):
    product = connect()
    product.answer = lambda event: 500
    emit(story.customer())
    minutes = []

    def tick_and_note():
        done = tick.run()
        if len(product.requests) > len(minutes):
            minutes.append((clock.now() - moment("02-01")) // timedelta(minutes=1))
        return done

    travel.move(moment("02-06"), tick_once=tick_and_note)
    assert minutes[:10] == [0, 1, 3, 7, 15, 31, 63, 127, 255, 435]
    assert minutes[-1] == 3 * 24 * 60
    (delivery,) = api.items(f"{product.path}/deliveries?status=failed")
    assert (delivery["error"], delivery["tries"]) == ("HTTP 500", len(minutes))
    assert product.url in str(StaffTask.objects.get(closed_at=None))

    product.answer = lambda event: 200
    assert api.post(f"{product.path}/resend") == {"queued": 1}
    story.tick()
    assert Webhook.objects.get().status == "delivered"
    assert not StaffTask.objects.filter(closed_at=None).exists()
    assert len({event["id"] for event in product.events}) == 1


def test_one_delivered_event_can_be_sent_again(api, story, connect):
    product = connect()
    emit(story.customer(), 2)
    story.tick()
    api.post(f"{product.path}/resend", {"event": product.events[0]["id"]})
    story.tick()
    assert [event["position"] for event in product.events] == [1, 2, 1]


def test_a_redirect_is_a_failure_and_is_not_followed(story, connect):
    product = connect()
    product.answer = lambda event: 307
    emit(story.customer())
    story.tick()
    assert (len(product.requests), Webhook.objects.get().error) == (1, "HTTP 307")


def test_an_event_that_the_product_refuses_does_not_hold_the_next(story, connect):
    product = connect()
    product.answer = lambda event: 500 if event["position"] == 1 else 200
    emit(story.customer(), 2)
    story.tick()
    assert [webhook.status for webhook in Webhook.objects.order_by("pk")] == ["queued", "delivered"]


def test_a_silent_endpoint_costs_one_timeout_and_the_event_that_hung_it_goes_last(
    story, connect, monkeypatch
):
    product = connect()
    product.answer = lambda event: product.hang() if event["position"] == 1 else 200
    emit(story.customer(), 5)
    monkeypatch.setattr(request, "TIMEOUT_SECONDS", 1)
    assert tick.run()["webhook.postponed"] == 5
    assert set(Webhook.objects.values_list("error", flat=True)) == {"No answer in 1 s"}
    story.run_to("02-01 12:01")
    assert [event["position"] for event in product.events] == [1, 2, 3, 4, 5, 1]


def test_a_hanging_endpoint_delays_no_charge_letter_or_other_endpoint(story, connect, in_thread):
    hanging, healthy = connect(), connect()
    is_stuck, heard_of_payment = threading.Event(), threading.Event()
    hanging.answer = lambda event: is_stuck.set() or hanging.hang()
    healthy.answer = lambda event: (event["type"] == "invoice.paid" and heard_of_payment.set()) or 200
    subscriber = story.subscriber("card", card=["ok"])
    feed.place_events()
    worker = in_thread(tick.send_webhooks)
    assert is_stuck.wait(30)

    story.jump_to("03-01")
    tick.run()
    assert (subscriber.charges, subscriber.letters) == (["03-01 ok"], ["03-01 receipt"])
    assert heard_of_payment.wait(30)
    assert len(hanging.requests) == 1
    assert not Webhook.objects.exclude(error="").exists()
    hanging.closing.set()
    worker.result()
    assert hanging.events == healthy.events


def test_a_worker_out_of_time_hands_the_rest_over(story, connect):
    product = connect()
    emit(story.customer(), 2)
    feed.place_events()
    calls = []
    tick.send_webhooks(
        keep_going=lambda: not product.requests, hand_over=lambda: calls.append(len(product.requests))
    )
    assert calls == [1]


def test_the_webhook_of_a_dead_worker_is_sent_when_its_lease_runs_out(story, connect):
    product = connect()
    emit(story.customer())
    feed.place_events()
    Webhook.objects.update(leased_until=timezone.now() + timedelta(minutes=3))
    tick.run()
    assert product.events == []
    Webhook.objects.update(leased_until=timezone.now())
    tick.run()
    assert len(product.events) == 1


def test_a_worker_sends_webhooks_while_mail_has_taken_all_its_slots(story, connect, settings, monkeypatch):
    product = connect()
    emit(story.customer())
    monkeypatch.setattr(tasks.webhooks, "apply_async", lambda queue, expires: tasks.webhooks())
    settings.BILLING_MAIL_CONNECTIONS = 0
    tasks.work("messages")
    assert len(product.events) == 1


def test_no_messages_leaves_them_queued_and_the_pause_switch_does_not(story, connect):
    product = connect()
    emit(story.customer())
    call_command("run_billing", "--no-messages")
    assert product.events == []
    Controls.objects.update(paused_at=clock.now())
    call_command("run_billing")
    assert len(product.events) == 1


def test_a_removed_endpoint_is_sent_nothing_more(api, story, connect):
    product = connect()
    emit(story.customer())
    feed.place_events()
    api.call("DELETE", product.path)
    story.tick()
    assert product.events == []
    assert len(api.items("/events")) == 1


def test_a_connection_is_kept_until_the_product_drops_it_or_answers_at_length(story, connect):
    product = connect()

    def answer(event):
        product.body = b"x" * 100_000 if event["position"] == 4 else b"ok"
        return None if len(product.requests) == 3 else 200

    product.answer = answer
    emit(story.customer(), 5)
    story.tick()
    assert [event["position"] for event in product.events] == [1, 2, 3, 3, 4, 5]
    assert [len(list(same)) for _port, same in groupby(product.ports)] == [3, 2, 1]
    assert set(Webhook.objects.values_list("status", "tries")) == {("delivered", 1)}


def test_an_endpoint_takes_as_many_requests_at_once_as_it_says(api, story, connect):
    product = connect()
    assert api.get(product.path)["requests_at_once"] == 1
    for wrong in (0, 33, "2"):
        assert api.refusal("PATCH", product.path, {"requests_at_once": wrong}) == "422 invalid_request"
    assert api.call("PATCH", product.path, {"requests_at_once": 3})["requests_at_once"] == 3
    together = threading.Barrier(3)
    product.body, product.answer = b"", lambda event: 200 + together.wait(5)
    emit(story.customer(), 9)
    story.tick()
    assert sorted(event["position"] for event in product.events) == list(range(1, 10))
    assert len(set(product.ports)) == 3

    product.answer = lambda event: None
    emit(story.customer("other"), 9)
    assert tick.run()["webhook.postponed"] == 9
    assert set(Webhook.objects.filter(status="queued").values_list("failures", "leased_until")) == {(1, None)}
