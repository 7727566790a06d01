"""What hangs, or fails with no error, shows in /health and holds up nothing else. The fault run does the same with
frozen servers and a disk that is really full."""

import os
import socket
import threading
import time
from contextlib import suppress

import psycopg
import pytest
from celery import Celery
from django.db import OperationalError, connection

from api import health
from billing.engine import tick
from billing_project.settings import MIDDLEWARE
from core import clock, database_trouble, hung_database
from notifications import sending
from notifications.models import Message
from payments.attempts import pages, web_threads
from payments.gateways.base import GatewayError
from payments.gateways.connection import Connection
from payments.models import Attempt
from tests.support.processes import wait_for
from tests.support.refunds import payments_of

WAITING = "SELECT FROM pg_locks WHERE NOT granted AND relation = %s::regclass"
NO_ROOM = "DO $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$"


@pytest.fixture
def other_session(db):
    with psycopg.connect(**connection.get_connection_params()) as session:
        yield session


@pytest.fixture
def look(settings, monkeypatch):
    """The test looks at slow requests itself, in place of the thread that does."""
    settings.MIDDLEWARE = MIDDLEWARE
    monkeypatch.setattr(hung_database, "_watch", lambda: None)
    monkeypatch.setattr(hung_database, "SLOW_SECONDS", 0)
    return hung_database.look


def failing(client):
    return client.get("/health").json()["failing"]


def test_health_answers_while_a_check_waits_for_a_lock_and_leaves_no_statement_behind(
    story, client, other_session, monkeypatch
):
    other_session.execute("LOCK payments_receipt")
    with monkeypatch.context() as patch:
        patch.setattr(health, "CHECKS_SECONDS", 0.3)
        assert failing(client) == ["database"]
    wait_for(lambda: not other_session.execute(WAITING, ["payments_receipt"]).fetchall(), 30)
    other_session.rollback()
    assert failing(client) == []


def test_health_answers_when_the_server_of_its_open_connection_falls_silent(story, client, monkeypatch):
    connection.ensure_connection()
    ours, silent = socket.socketpair()
    with ours, silent, monkeypatch.context() as patch:
        ours.setblocking(False)
        os.dup2(ours.fileno(), connection.connection.fileno())
        # As at the start of a request on a real server.
        connection.health_check_done = False
        patch.setattr(health, "ANSWER_SECONDS", 0.1)
        assert failing(client) == ["database"]
    assert failing(client) == []


def test_requests_that_wait_for_a_hung_database_are_cut_off_and_slow_ones_are_not(
    look, story, api, client, in_thread, other_session, monkeypatch
):
    def ask():
        return api.send("GET", "/plans").status_code

    def is_waiting():
        return other_session.execute(WAITING, ["subscriptions_plan"]).fetchall()

    other_session.execute("LOCK subscriptions_plan")
    slow = in_thread(ask)
    wait_for(is_waiting, 30)
    in_thread(look).result(60)
    other_session.rollback()
    assert slow.result(60) == 200

    other_session.execute("LOCK subscriptions_plan")
    cut_off = in_thread(ask)
    wait_for(is_waiting, 30)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(hung_database, "_is_silent", lambda: True)
            look()
            assert isinstance(cut_off.exception(60), OperationalError)
            with pytest.raises(OperationalError, match="does not answer"):
                ask()
            with pytest.raises(OperationalError, match="does not answer"):
                client.post("/callbacks/sandbox")
            assert (failing(client), client.get("/health/live").status_code) == (["database"], 200)
    finally:
        other_session.rollback()
        in_thread(look).result(60)
    assert ask() == 200


def test_a_database_that_can_be_read_and_not_written_fails_health(story, client, finding, monkeypatch):
    with connection.cursor() as cursor:
        cursor.execute("SET default_transaction_read_only = on")
        try:
            assert failing(client) == ["database_full"]
        finally:
            cursor.execute("RESET default_transaction_read_only")
        # The probe does need a file. A limit on those is no sign of a full disk.
        cursor.execute("SET temp_file_limit = 0")
        try:
            with pytest.raises(Exception, match="temp_file_limit"):
                cursor.execute(database_trouble._SPILL)
            assert database_trouble.why_unwritable() == ""
        finally:
            cursor.execute("RESET temp_file_limit")

    monkeypatch.setattr(database_trouble, "_SPILL", NO_ROOM)
    assert finding("database_full").detail == "No space left on device"


def test_both_ends_of_a_connection_notice_within_a_minute_that_the_other_has_vanished(db):
    def seconds_to_notice(probed):
        idle, between, count = (
            probed.getsockopt(socket.IPPROTO_TCP, option)
            for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
        )
        return probed.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE) and idle + between * count

    over_tcp = connection.copy()
    over_tcp.settings_dict["HOST"] = "127.0.0.1"
    try:
        with over_tcp.cursor() as cursor:
            cursor.execute("SELECT name, setting::int FROM pg_settings WHERE name LIKE 'tcp_keepalives%'")
            server = {name.rpartition("_")[2]: value for name, value in cursor.fetchall()}
        assert server["idle"] + server["interval"] * server["count"] == 60
        with socket.fromfd(over_tcp.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as ours:
            assert seconds_to_notice(ours) == 60
    finally:
        over_tcp.close()

    with Celery(fixups=[], set_as_current=False) as app:
        app.config_from_object("django.conf:settings", namespace="CELERY")
        with app.connection_for_read() as broker:
            link = broker.default_channel.client.connection_pool.get_connection()
            assert seconds_to_notice(link._sock) == 60


def test_a_gateway_that_hangs_takes_only_its_share_of_the_web_threads(
    open_till, story, api, in_thread, settings, monkeypatch
):
    settings.BILLING_GATEWAY_THREADS = 1
    monkeypatch.setattr(web_threads, "HUNG_SECONDS", 0)
    till = open_till("yookassa")
    paid, first, second, back = till.subscriber(), *(till.subscriber("link") for _ in range(3))
    story.jump_to("03-01 10:00")
    story.tick()
    till.fake.pay_page(till.open_page(back))
    arrived, mended = threading.Event(), threading.Event()
    till.fake.before_next("page", lambda: (arrived.set(), mended.wait(60)))
    hanging = in_thread(lambda: till.open_page(first))
    try:
        assert arrived.wait(60)
        calls = len(till.fake.requests)
        with pytest.raises(pages.GatewayUnavailable):
            till.open_page(second)
        pages.ask_now(Attempt.objects.get(customer=back.id), clock.now())
        refund = api.send("POST", f"/payments/{payments_of(paid)[0].id}/refunds", {"amount": "300"})
        assert (refund.status_code, len(till.fake.requests)) == (202, calls)
    finally:
        mended.set()

    assert hanging.result(60) != till.open_page(second)
    story.tick()
    assert (till.agreed_charges(), [one.amount for one in till.fake.refunds.values()]) == (2, [30_000])


@pytest.mark.parametrize("is_failure_stored", [True, False])
def test_a_letter_that_a_full_disk_cannot_record_is_not_sent_over_and_over(
    story, mailoutbox, settings, monkeypatch, is_failure_stored
):
    def no_room(*arguments):
        connection.cursor().execute(NO_ROOM)

    story.subscriber("link", paid_until="02-01")
    tick.run(messages=False)
    settings.BILLING_LEASE_SECONDS = 0
    with monkeypatch.context() as patch:
        patch.setattr(database_trouble, "_SPILL", NO_ROOM)
        patch.setattr(sending, "_record", no_room)
        if not is_failure_stored:
            patch.setattr(sending._Post, "_retry_later", no_room)
        for hour in (13, 14, 15):
            with suppress(OperationalError):
                tick.work_on_messages()
            story.jump_to(f"02-01 {hour}:00")
    assert len(mailoutbox) == 1

    tick.work_on_messages()
    assert (len(mailoutbox), Message.objects.get().status) == (2, "sent")


def test_a_gateways_answer_that_never_ends_is_given_up_as_in_doubt():
    def trickle():
        with suppress(OSError), server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2000\r\n\r\n[")
            for byte in b" " * 1998 + b"]":
                time.sleep(0.01)
                client.sendall(bytes([byte]))

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        gateway = Connection(base_url=address, headers={}, secret="secret", read_error=None, timeout=0.2)
        with pytest.raises(GatewayError) as failure:
            gateway.call("GET", "/payments")
    assert (type(failure.value), failure.value.code) == (GatewayError, "no_answer")
