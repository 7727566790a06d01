"""What keeps a refund from leaving from a copy of the database, after a restore, or for a gateway that is down."""

import logging

import pytest

from core import clock
from core.models import Controls
from payments import registry
from payments.models import GatewayState
from payments.reconciliation import restored_backup
from payments.refunds import requests
from tests.support.refunds import refund, refunds_of


def test_a_copy_of_the_database_refunds_nothing(sell, settings):
    sale = sell("yookassa")
    Controls.objects.update(home="another server")
    settings.SANDBOX = False
    with pytest.raises(requests.NotAtHome):
        refund(sale.payer, 300)
    assert (sale.books(), refunds_of(sale.payer)) == ((0, 0), [])


def test_no_refund_is_taken_until_a_restored_backup_has_caught_up(sell):
    sale = sell("yookassa")
    restored_backup.hold_billing(clock.now())
    with pytest.raises(restored_backup.Unfinished):
        refund(sale.payer, 300)
    restored_backup.mark_checked("yookassa", clock.now())
    assert refund(sale.payer, 300).state == "succeeded"


def test_a_gateway_that_is_down_is_sent_no_refund(story, sell):
    sale = sell("yookassa")
    GatewayState.objects.update_or_create(
        name="yookassa", defaults={"down_since": clock.now(), "probe_at": clock.now()}
    )
    with pytest.raises(requests.GatewayDown):
        refund(sale.payer, 300)
    story.tick()
    refund(sale.payer, 300)
    assert (sale.books(), refunds_of(sale.payer)) == ((300, 300), ["300.00 gateway succeeded"])


def test_a_refund_holds_its_slot_for_its_share_of_the_rate_limit(sell, monkeypatch):
    sale, waits = sell("yookassa", limits={"concurrent_calls": 1, "calls_per_second": 1000}), []
    monkeypatch.setattr("payments.attempts.throttle.time.sleep", waits.append)
    monkeypatch.setattr("payments.attempts.throttle.pace", lambda limits: 3600)
    refund(sale.payer, 300)
    assert [wait > 3000 for wait in waits] == [True]


@pytest.mark.parametrize("method", ["refund", "list_refunds"])
def test_an_adapters_crash_is_logged_without_the_id_that_it_quotes(story, sell, monkeypatch, caplog, method):
    sale = sell("yookassa")

    def crash(*arguments):
        raise RuntimeError(sale.id)

    monkeypatch.setattr(type(registry.gateway("yookassa")), method, crash)
    with caplog.at_level(logging.ERROR):
        refund(sale.payer, 300)
        sale.prompt()
        story.tick()
    assert ("RuntimeError" in caplog.text, sale.id in caplog.text) == (True, False)
