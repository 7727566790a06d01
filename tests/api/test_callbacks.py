import json
import queue
from types import SimpleNamespace

import psycopg
import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from core import nudges
from payments.attempts import callbacks
from payments.attempts.callbacks import MAX_BYTES
from payments.gateways.base import Callback
from payments.models import ReceivedCallback
from sandbox.gateway import _sign

BODY = json.dumps({"order": "unknown"}).encode()


def call_back(path="/callbacks/sandbox", body=BODY, **headers):
    headers = {"Signature": _sign(body), **headers}
    return Client(enforce_csrf_checks=True).post(path, body, "application/json", headers=headers)


@pytest.mark.parametrize(("path", "topic"), [("/callbacks/sandbox", ""), ("/callbacks/sandbox/pay", "pay")])
def test_an_authentic_callback_is_stored_and_acknowledged(db, path, topic):
    response = call_back(path)
    assert (response.status_code, response["Content-Type"], response.content) == (200, "text/plain", b"OK")
    received = ReceivedCallback.objects.get()
    assert (received.state, received.topic, received.body) == ("waiting", topic, BODY.decode())


def test_a_callback_is_stored_though_the_database_has_dropped_the_kept_connection(db):
    with pytest.raises(psycopg.OperationalError):
        connection.cursor().cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    connection.health_check_done = False
    assert callbacks.receive("sandbox", Callback(BODY, {"signature": _sign(BODY)}, "", ""), timezone.now())
    assert ReceivedCallback.objects.get().state == "waiting"


def test_a_stream_of_callbacks_nudges_once_now_and_once_at_the_end_of_the_second(db, settings, monkeypatch):
    settings.BILLING_NUDGE_WORKERS, posted = True, queue.SimpleQueue()
    monkeypatch.setattr(nudges, "_post", posted.put)
    monkeypatch.setattr(nudges, "_turns", {})
    monkeypatch.setattr(nudges, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(nudges, "time", SimpleNamespace(monotonic=lambda: 0.0))
    for _ in range(5):
        call_back()
    assert [posted.get(timeout=10), posted.get(timeout=10), posted.empty()] == ["gateways", "gateways", True]


def test_a_forged_callback_is_refused_and_kept_for_staff(db):
    assert call_back(Signature="0" * 64).status_code == 403
    assert ReceivedCallback.objects.get().state == "forged"


def test_an_oversized_callback_is_refused_and_logged_without_its_body(db):
    assert call_back(body=b" " * (MAX_BYTES + 1)).status_code == 413
    assert ReceivedCallback.objects.values_list("state", "body").get() == ("too_large", "")


def test_a_flood_of_forged_callbacks_is_counted_not_stored_and_is_forgotten_in_a_month(story, monkeypatch):
    monkeypatch.setattr("payments.attempts.callbacks.MOST_REFUSED_IN_AN_HOUR", 3)
    for _ in range(10):
        call_back(Signature="0")
    assert call_back().status_code == 200
    log = ReceivedCallback.objects.order_by("pk").values_list("state", "more_refused")
    assert list(log.all()) == [("forged", 0), ("forged", 0), ("forged", 7), ("waiting", 0)]
    story.jump_to("03-04")
    call_back(Signature="0")
    assert list(log.all()) == [("waiting", 0), ("forged", 0)]


def test_what_cannot_be_a_callback_is_not_stored(db, client):
    assert call_back("/callbacks/other").status_code == 404
    assert client.get("/callbacks/sandbox").status_code == 405
    assert not ReceivedCallback.objects.exists()


@pytest.mark.parametrize(("proxies", "sender"), [(0, "127.0.0.1"), (1, "192.0.2.2"), (5, "")])
def test_a_forwarded_address_counts_only_when_our_own_proxy_wrote_it(db, settings, proxies, sender):
    settings.BILLING_PROXIES = proxies
    call_back(**{"X-Forwarded-For": "192.0.2.1, 192.0.2.2"})
    assert ReceivedCallback.objects.get().sender == sender
