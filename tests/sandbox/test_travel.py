from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.db import connections
from django.utils import timezone

from billing.engine import tick
from core import clock
from notifications.models import Message
from payments.attempts import dispatch
from sandbox import travel
from sandbox.gateway import SandboxGateway
from tests.story import moment


@pytest.fixture
def impatient(settings, monkeypatch):
    settings.BILLING_LEASE_SECONDS = 0
    monkeypatch.setattr(travel, "SPARE_SECONDS", 0.3)


def in_another_process(work):
    def run():
        try:
            return work()
        finally:
            connections.close_all()

    return ThreadPoolExecutor(1).submit(run)


def test_going_back_on_an_empty_system_leaves_no_card_stranded_in_the_future(story):
    subscriber = story.customer()
    subscriber.save_card("ok")
    story.jump_to("2026-06-01")
    assert subscriber.customer.next_action_at == moment("2026-06-01")

    subscriber.subscribe("pro", "card", paid_until="2026-06-02")
    story.run_to("2026-06-02")
    assert subscriber.charges == ["06-02 ok"]


def test_the_clock_waits_for_a_charge_that_a_worker_has_in_flight(story, monkeypatch):
    subscriber = story.subscriber("card", card=["insufficient_funds"])
    story.jump_to("03-01 10:00")
    tick.work_on_customers()
    in_flight, clock_is_waiting = Event(), Event()

    def slow_charge(*arguments, charge=SandboxGateway.charge):
        in_flight.set()
        assert clock_is_waiting.wait(60)
        return charge(*arguments)

    monkeypatch.setattr(SandboxGateway, "charge", slow_charge)
    worker = in_another_process(dispatch.work_on_gateways)
    assert in_flight.wait(60)
    monkeypatch.setattr(travel.time, "sleep", lambda seconds: clock_is_waiting.set())
    travel.move(moment("03-02"))

    assert worker.result()["attempt.declined"] == 1
    assert subscriber.charges == ["03-01 insufficient_funds", "03-02 insufficient_funds"]
    assert subscriber.messages[0].sent_at == moment("03-01 10:00")


def test_a_lease_that_never_ends_stops_the_clock_with_an_error(story, impatient):
    story.subscriber("link", paid_until=None)
    tick.run(messages=False)
    Message.objects.update(leased_until=timezone.now() + timedelta(days=1))

    with pytest.raises(travel.Stuck, match="2027-02-01T12:00:00"):
        travel.move(moment("02-05"))
    assert clock.now() == moment("02-01")


def test_a_lock_that_is_never_released_stops_the_clock_with_an_error(story, impatient):
    subscriber = story.subscriber("link", paid_until=None)
    tick.run(messages=False)

    with subscriber.acting(), pytest.raises(travel.Stuck):
        in_another_process(lambda: travel.move(moment("02-05"))).result(60)
    travel.move(moment("02-02"))
    assert subscriber.letters == ["02-01 invoice"]
