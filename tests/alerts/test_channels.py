import json
import logging
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.core.mail import EmailMessage

from core import clock
from dunning import brakes
from monitoring import channels

TOKEN = "private-room-token"


@pytest.fixture
def messenger(watch, settings):
    """A service for apprise on loopback. `news()` gives the titles that it has taken since it was last asked."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.taken.append(alert)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    def news():
        taken, server.taken = server.taken, []
        return [alert["title"].removeprefix("[Dozhim testserver] ") for alert in taken]

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.taken, server.status, server.news = [], 200, news
        settings.BILLING_ALERT_URLS = [f"json://127.0.0.1:{server.server_port}/{TOKEN}"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def refuse(*arguments, **options):
    raise ConnectionRefusedError("no mail today")


def test_each_channel_reports_the_others_failure_and_neither_holds_up_nor_repeats_it(
    watch, messenger, health, boss, monkeypatch, caplog
):
    assert (watch(), messenger.news()) == ([], ["Billing on 31 January 2027"])
    brakes.pause("Moving servers", now=clock.now(), actor="staff:olga")
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", refuse)
        assert watch() == watch() == []
    assert "Email: ops@example.com" in messenger.taken[-1]["message"]
    assert messenger.news() == [
        "Billing needs attention: Billing is paused",
        "A channel for alerts is failing",
    ]
    assert health() == ["paused", "alerts_failing"]
    assert "The mail server is not taking letters" in boss.read("/admin/status/")
    assert (watch(), messenger.news()) == (
        ["Billing needs attention: Billing is paused"],
        ["Alerts get through again"],
    )

    brakes.resume()
    messenger.status = 403
    assert watch() == ["Billing is healthy again", "A channel for alerts is failing"]
    assert (watch(), health()) == ([], ["alerts_failing"])
    page = boss.read("/admin/status/")
    assert "BILLING_ALERT_URLS 1 (json): the service answered 403." in page
    assert TOKEN not in page + caplog.text + watch.complaint
    assert not logging.getLogger("apprise").propagate

    messenger.status = 200
    assert (watch(), messenger.news()) == (["Alerts get through again"], ["Billing is healthy again"])
    assert health() == []


def test_the_button_tries_every_channel_and_the_watchdog_goes_on_trying_those_that_failed(
    watch, messenger, health, boss, settings, mailoutbox, monkeypatch
):
    watch()
    messenger.news()
    assert boss.do("test-alert").status_code == 302
    assert (messenger.news(), mailoutbox[-1].subject) == (
        ["A test alert"],
        "[Dozhim testserver] A test alert",
    )
    assert len(channels.working()) == 2

    monkeypatch.setattr(channels, "SEND_SECONDS", 0.2)
    messenger.status = 500
    with socket.create_server(("127.0.0.1", 0)) as mute:
        settings.BILLING_ALERT_URLS += [f"json://127.0.0.1:{mute.getsockname()[1]}/{TOKEN}?rto=600", TOKEN]
        page = boss.do("test-alert").text
    assert "2 (json): the service could not be reached in time" in page
    assert "3: apprise does not understand this address" in page
    assert TOKEN not in page
    assert ([one.name for one in channels.working()], health()) == (["Email"], ["alerts_failing"])

    monkeypatch.setattr(channels, "SEND_SECONDS", 60)
    messenger.status, settings.BILLING_ALERT_URLS = 200, settings.BILLING_ALERT_URLS[:1]
    assert (watch(), messenger.news(), health()) == ([], ["Alerts get through again"], [])


def test_addresses_are_split_at_spaces_or_commas_but_not_within_one(monkeypatch):
    monkeypatch.setenv("BILLING_ALERT_URLS", " one://a?to=b,c,two://d, three://e four://f,")
    show = "from tests.settings import BILLING_ALERT_URLS as urls; print(*urls)"
    shown = subprocess.check_output([sys.executable, "-c", show], text=True)
    assert shown.split() == ["one://a?to=b,c", "two://d", "three://e", "four://f"]
