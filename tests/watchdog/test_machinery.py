import pkgutil
import socket
from contextlib import suppress
from datetime import timedelta
from importlib import import_module

import pytest
from django.core.mail.backends import locmem
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone, translation

from billing.engine import step, tick
from core import clock
from core.models import Controls, Heartbeat
from dunning import brakes
from monitoring import watchdog
from monitoring.watchdog import checks
from notifications.webhooks import endpoints
from payments.attempts import pages
from payments.gateways.base import Outcome, Result
from sandbox.gateway import SandboxGateway


def ago(minutes):
    return timezone.now() - timedelta(minutes=minutes)


def fail(*arguments):
    raise ConnectionRefusedError("out of order")


def test_a_beat_is_silent_after_five_minutes_counted_from_installation_at_first(story, health):
    assert health() == []
    Controls.objects.update(installed_at=ago(6))
    assert health() == ["beat_silent"]
    call_command("run_billing")
    assert health() == []
    Heartbeat.objects.update(ran_at=ago(6))
    assert health() == ["beat_silent"]


def test_due_work_with_none_completed_for_fifteen_minutes_is_a_stall(story, health, finding):
    tick.run()
    story.subscriber("link")
    story.jump_to("02-01 12:14")
    assert health() == []
    story.jump_to("02-01 12:15")
    assert finding("work_stalled").detail == "messages, customers"
    Heartbeat.objects.update(completed_at=ago(14))
    assert health() == []


def test_the_pause_switch_shows_with_a_translated_label(story, health, finding):
    brakes.pause("Moving servers", now=clock.now(), actor="staff:olga")
    assert health() == ["paused"]
    with translation.override("ru"):
        assert finding("paused").label == "Биллинг приостановлен"
    assert finding("paused").detail == "staff:olga: Moving servers"


def test_a_mail_server_that_is_down_shows_in_half_an_hour(story, health, finding, monkeypatch):
    story.subscriber("link", paid_until=None)
    with monkeypatch.context() as patch:
        patch.setattr(locmem.EmailBackend, "send_messages", fail)
        story.run_to("02-01 12:29")
        assert health() == []
        story.run_to("02-01 12:30")
    assert health() == ["letters_stuck"]
    assert "out of order" in finding("letters_stuck").detail
    story.run_to("02-01 13:00")
    assert health() == []


def test_webhooks_that_keep_failing_show(story, health):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoints.add(f"http://127.0.0.1:{deaf.getsockname()[1]}/hooks", [])
        story.subscriber("link")
        story.run_to("02-01 12:29")
        assert health() == []
        story.run_to("02-01 12:30")
    assert health() == ["webhooks_stuck"]


def test_a_charge_long_in_doubt_shows(story, health, monkeypatch):
    # The day's reconciliation must come before the charge, or it would find the payment.
    story.thorough = True
    story.subscriber("card", paid_until="02-01", card=["lost_reply"])
    monkeypatch.setattr(SandboxGateway, "resolve_charge", lambda *arguments: Result(Outcome.IN_DOUBT))
    story.run_to("02-01 12:29")
    assert health() == []
    story.run_to("02-01 12:30")
    assert health() == ["attempts_in_doubt"]


def test_a_gateway_that_takes_no_charges_shows_until_it_takes_one(story, health):
    story.subscriber("card", paid_until="02-01", card=["gateway_down"] * 4 + ["insufficient_funds"])
    story.run_to("02-01 12:40")
    assert health() == ["gateway_refusing"]
    story.run_to("02-01 13:15")
    assert health() == []


def test_a_gateway_that_keeps_refusing_to_open_pages_shows(story, health, monkeypatch):
    payer = story.subscriber("link", paid_until=None)
    monkeypatch.setattr(SandboxGateway, "open_page", lambda *arguments: Result(Outcome.NOT_SENT))
    for _ in range(3):
        assert health() == []
        with suppress(pages.GatewayUnavailable):
            pages.open_page(payer.id, now=clock.now(), return_url="", invoice_id=payer.invoices[0].id)
    assert health() == ["gateway_refusing"]


def test_cards_and_charges_left_on_a_removed_gateway_show(story, health, settings):
    story.subscriber("card", paid_until="02-01", card=["ok"])
    tick.work_on_customers()
    settings.BILLING_GATEWAYS = {}
    assert health() == ["cards_without_gateway", "attempts_without_gateway"]


def test_a_parked_customer_and_a_failing_job_show_with_their_errors(
    story, health, finding, monkeypatch, settings
):
    story.subscriber("link")
    settings.BILLING_CHORES = {"fail": f"{__name__}.fail"}
    monkeypatch.setattr(step, "step", fail)
    tick.run()
    assert health() == ["job_failing", "customers_parked"]
    assert finding("customers_parked").detail == "c1: ConnectionRefusedError: out of order"
    assert finding("job_failing").detail == "fail: ConnectionRefusedError: out of order"


def test_a_check_that_breaks_counts_as_failing(story, health, monkeypatch):
    monkeypatch.setattr(watchdog, "WATCHES", [*watchdog.WATCHES, checks.watch("Broken")(fail)])
    assert health() == ["fail"]


def test_every_check_is_listed_once():
    modules = [
        import_module(one.name) for one in pkgutil.iter_modules(watchdog.__path__, "monitoring.watchdog.")
    ]
    defined = {one for module in modules for one in vars(module).values() if type(one) is checks.Check}
    listed = [*watchdog.WATCHES, *watchdog.AUDITS]
    assert sorted(check.name for check in defined) == sorted({check.name for check in listed})
    assert len(listed) == len(defined)


def test_with_the_database_down_health_says_so_and_the_web_is_still_live(
    health, client, monkeypatch, tmp_path
):
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "HOST", str(tmp_path))
    assert health() == ["database"]
    assert client.get("/health/live").status_code == 200
    with pytest.raises(CommandError, match="The database does not answer"):
        call_command("check_billing")
