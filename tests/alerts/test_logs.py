import json
import logging
import re
from contextlib import suppress

import pytest
from django.db import transaction

from billing.engine import tick
from core import clock, logs
from customers import locking
from customers.links import portal_url
from dunning import cases
from portal.links import checkout_url
from sandbox.gateway import SandboxGateway
from subscriptions.models import Plan


def fail(*arguments):
    raise RuntimeError("out of order")


@pytest.fixture
def logged(caplog):
    caplog.handler.setFormatter(logs.JsonFormatter())
    return lambda: [json.loads(line) for line in caplog.text.splitlines()]


def test_a_failed_step_is_logged_with_its_customer_and_invoice(story, logged, monkeypatch):
    debtors = [story.subscriber("link", paid_until=None) for _ in range(2)]
    monkeypatch.setattr(cases, "case_for", fail)
    tick.run(messages=False)

    assert {(line["customer"], line["invoice"]) for line in logged()} == {
        (str(debtor.id), str(debtor.invoices[0].id)) for debtor in debtors
    }
    assert logged()[0]["error"].endswith("RuntimeError: out of order")


def test_a_failed_gateway_call_is_logged_with_its_customer_and_invoice(story, logged, monkeypatch):
    anna = story.subscriber("card", paid_until=None, card=["ok"])
    monkeypatch.setattr(SandboxGateway, "charge", fail)
    tick.run(messages=False)

    [line] = logged()
    assert (line["level"], line["customer"], line["invoice"]) == (
        "ERROR",
        str(anna.id),
        str(anna.invoices[0].id),
    )


def test_a_page_that_fails_under_the_lock_is_logged_with_its_customer_and_without_its_request(story, logged):
    anna = story.subscriber("link")
    try:
        with locking.locked(anna.id, now=clock.now()):
            fail()
    except RuntimeError:
        logging.getLogger("django.request").exception("Server error", extra={"request": "/pay/token"})

    [line] = logged()
    assert list(line) == ["time", "level", "logger", "message", "customer", "error"]
    assert line["customer"] == str(anna.id)
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}\+00:00", line["time"])


@pytest.mark.parametrize("formatter", [logs.JsonFormatter, logs.TextFormatter])
def test_links_and_secrets_are_hidden_in_messages_and_tracebacks(story, settings, caplog, formatter):
    settings.BILLING_GATEWAYS = {"shop": {"class": "a.Gateway", "secret_key": "the-shops-own-secret"}}
    anna = story.subscriber("link", paid_until=None)
    links = [
        anna.invoices[0].pay_url,
        portal_url(anna.id, clock.now()),
        checkout_url(anna.id, Plan.objects.first(), 1, clock.now()),
    ]
    leaks = {
        text: link.rpartition("/")[2]
        for link in links
        for text in (link, link.removeprefix(settings.BILLING_URL))
    }
    leaks |= {
        "smtp://me:p@ssw0rd@mail.example.com:25": "ssw0rd",
        "https://gateway.example.com?order=payable": "payable",
        "Authorization: Bearer 0123456789abcdef": "0123456789abcdef",
        "DETAIL:  Failing row contains (1, a letter).": "a letter",
        "refused the-shops-own-secret": "the-shops-own-secret",
        settings.SECRET_KEY: settings.SECRET_KEY,
    }
    caplog.handler.setFormatter(formatter())
    for text in leaks:
        logging.getLogger("test").error("Not Found: %s", text, exc_info=ValueError(text))

    assert caplog.text.count("Not Found") == len(leaks)
    assert [secret for secret in leaks.values() if secret in caplog.text] == []
    assert "mail.example.com" in caplog.text


def test_the_timeline_is_logged_only_on_request_and_only_once_committed(story, logged, caplog):
    story.subscriber("link", paid_until=None)
    caplog.set_level(logging.INFO, "dozhim.timeline")
    with suppress(RuntimeError), transaction.atomic():
        story.subscriber("link", paid_until=None)
        fail()
    assert logged() == []

    anna = story.subscriber("link", paid_until=None)
    issued = {"kind": "invoice.issued", "customer": str(anna.id), "invoice_number": anna.invoices[0].number}
    assert issued in [entry for line in logged() for entry in line["entries"]]
