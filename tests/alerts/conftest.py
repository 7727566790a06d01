import socket
from contextlib import contextmanager

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from billing.engine import tick


@pytest.fixture
def watch(story, settings, tmp_path, mailoutbox):
    """One round, as from cron. Gives the subjects of the letters it sent; `watch.complaint` is why it failed."""
    settings.BILLING_HOME, settings.LANGUAGE_CODE = tmp_path, "en"
    settings.BILLING_ALERT_EMAILS, settings.BILLING_PING_URL = ["ops@example.com"], ""
    settings.BILLING_WATCH_SECONDS = 300

    def once():
        before, once.complaint = len(mailoutbox), ""
        try:
            call_command("watch_billing", "--once")
        except CommandError as error:
            once.complaint = str(error)
        return [letter.subject.removeprefix("[Dozhim testserver] ") for letter in mailoutbox[before:]]

    tick.run()
    assert once() == ["Billing on 31 January 2027"]
    return once


@pytest.fixture
def database_down():
    @contextmanager
    def down():
        port = connection.settings_dict["PORT"]
        with socket.socket() as refusing:
            refusing.bind(("127.0.0.1", 0))
            connection.close()
            connection.settings_dict["PORT"] = refusing.getsockname()[1]
            try:
                yield
            finally:
                connection.settings_dict["PORT"] = port

    return down
