"""A change that is saved is answered as saved, whatever goes wrong next. Staff are the ones who hear of it."""

import re
import socket
from concurrent import futures
from contextlib import suppress
from datetime import timedelta
from importlib import import_module

import pytest
from celery import Celery
from django.db.models import F
from django.test import Client
from django.urls import reverse
from redis import Redis

from billing.engine import step, tick
from core import nudges
from core.models import Heartbeat
from payments.attempts import dispatch, throttle
from payments.models import Refund
from tests.support.commands import run
from tests.support.import_files import as_csv, imported, row
from tests.support.processes import wait_for
from tests.support.refunds import payments_of, refunds_of

TERMS = {"customer": "anna", "plan": "pro", "collection": "link"}


def failing():
    return Client().get("/health").json()["failing"]


def outcome(call):
    try:
        return call()
    except Exception as error:
        return error


def broken(*arguments, **options):
    raise RuntimeError("The part is broken")


def let_pass(minutes):
    Heartbeat.objects.update(ran_at=F("ran_at") - timedelta(minutes=minutes))
    tick.run()


@pytest.fixture
def anna(story):
    return story.customer("anna")


@pytest.fixture
def nudging(db, settings, monkeypatch):
    """Turns nudges on, through a Celery app that reads the settings afresh."""
    settings.BILLING_NUDGE_WORKERS = True
    with Celery(fixups=[], set_as_current=False) as app:
        app.config_from_object("django.conf:settings", namespace="CELERY")
        monkeypatch.setattr(nudges, "current_app", app)
        yield app
        import_module("core.aftermath").wait()


@pytest.fixture
def hung_redis(nudging, settings):
    """It takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings.CELERY_BROKER_URL = f"redis://127.0.0.1:{server.getsockname()[1]}/0"
        yield server


def test_a_saved_change_wakes_a_worker(api, anna, nudging, settings):
    with Redis.from_url(settings.CELERY_BROKER_URL) as redis:
        redis.delete("customers")
        api.create("/subscriptions", TERMS)
        wait_for(lambda: redis.llen("customers"), 30)
    assert failing() == []


def test_a_nudge_that_cannot_be_sent_fails_no_call_action_or_command(
    anna, api, boss, nudging, monkeypatch, tmp_path
):
    (file := tmp_path / "subscribers.csv").write_bytes(as_csv(row(collection="link")))
    monkeypatch.setattr(nudging, "send_task", broken)

    assert outcome(lambda: api.send("POST", "/subscriptions", TERMS).status_code) == 201
    assert outcome(lambda: boss.do("edit-customer", anna.customer, name="Anna K.").status_code) == 302
    assert "1 created" in str(outcome(lambda: run("import_subscriptions", file)))
    assert (anna.customer.name, imported().status) == ("Anna K.", "active")

    wait_for(lambda: failing() == ["job_failing"], 30)
    assert "The part is broken" in boss.read(reverse("admin:status"))


def test_a_hung_redis_holds_no_answer_and_is_reported_until_ticks_pass_without_it(
    api, boss, anna, hung_redis, in_thread
):
    call = in_thread(lambda: api.create("/subscriptions", TERMS))
    answered = futures.wait([call], 30).done
    if not answered:
        hung_redis.close()
    assert answered
    assert call.result()["customer"] == "anna"

    wait_for(lambda: failing() == ["job_failing"], 30)
    assert "Calls to Redis" in boss.read(reverse("admin:status"))
    let_pass(minutes=0)
    assert failing() == ["job_failing"]
    let_pass(minutes=3)
    assert failing() == []


def test_the_rate_limit_stops_asking_a_hung_redis_and_reports_it(story, client, hung_redis, settings):
    settings.BILLING_REQUESTS_A_MINUTE = {"pages": 3, "callbacks": 0, "api": 0}
    assert {client.get("/portal/sign-in").status_code for _ in range(12)} == {200}

    hung_redis.setblocking(False)
    asked = 0
    with suppress(BlockingIOError):
        while True:
            hung_redis.accept()[0].close()
            asked += 1
    assert asked < 12
    wait_for(lambda: failing() == ["job_failing"], 30)


def test_an_upgrade_stands_when_its_first_step_fails_and_a_worker_charges_it(
    story, signed_in, boss, monkeypatch
):
    anna = story.subscriber("card", card=["ok"])
    client, wish = signed_in(anna), {"plan": "pro", "quantity": 2}
    address = reverse("portal:change", args=[anna.subscription.id])
    seen = client.post(address, wish).text.partition('name="seen" value="')[2].partition('"')[0]

    with monkeypatch.context() as patch:
        patch.setattr(step, "step", broken)
        assert outcome(lambda: client.post(address, {**wish, "seen": seen}).status_code) == 302
    assert failing() == ["job_failing"]
    assert "The part is broken" in boss.read(reverse("admin:status"))

    let_pass(minutes=6)
    assert (anna.charges, anna.subscription.quantity, failing()) == (["02-01 ok"], 2, ["job_failing"])
    let_pass(minutes=10)
    assert failing() == []


def test_a_refund_is_answered_as_pending_when_sending_it_fails_and_a_worker_sends_it(story, api, monkeypatch):
    anna = story.subscriber("card", card=["ok"], paid_until="02-01")
    story.tick()
    address = f"/payments/{payments_of(anna)[0].id}/refunds"

    with monkeypatch.context() as patch:
        patch.setattr(throttle, "paced", broken)
        assert outcome(lambda: api.send("POST", address, {"amount": "300"}).status_code) == 202
    assert failing() == ["job_failing"]

    # Leases run out on real time.
    Refund.objects.update(leased_until=None)
    story.tick()
    assert refunds_of(anna) == ["300.00 gateway succeeded"]


def test_a_customers_retry_stands_when_sending_it_fails(story, client, monkeypatch):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"], paid_until="02-01")
    story.tick()
    link = re.search(r"http://testserver/pay/\S+", anna.messages[-1].text)[0]

    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "work_on", broken)
        page = outcome(lambda: client.post(link, {"retry": ""}, follow=True).text)
    assert "Waiting for the bank" in str(page)
    assert failing() == ["job_failing"]

    story.tick()
    assert anna.charges == ["02-01 insufficient_funds", "02-01 ok"]
