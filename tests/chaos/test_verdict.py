"""The verdict must be able to fail: a clean run in this process, whose evidence is then spoiled piece by piece."""

from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection

from billing.engine import tick
from billing_project.local.processes import LOOPBACK
from core import clock
from dunning import kinds
from notifications.models import Message
from sandbox import travel
from tests.chaos import population, verdict
from tests.story import moment
from tests.support.outside import MailServer, World


@pytest.fixture
def world(db, settings):
    world = World(moment("03-01 09:00"))
    with ExitStack() as stack:
        settings.BILLING_GATEWAYS = {
            name: stack.enter_context(gateway).configuration("worker")
            for name, gateway in world.gateways.items()
        }
        stack.callback((mail := MailServer(world, "worker", 0)).stop)
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = LOOPBACK, mail.server_address[1]
        travel.move(world.now, run=False)
        yield world


def bill_until(world, end):
    def tick_once():
        world.now = clock.now()
        return tick.run()

    travel.move(moment(end), tick_once=tick_once)


def received(world, kind):
    ids = {str(pk) for pk in Message.objects.filter(kind=kind).values_list("pk", flat=True)}
    return next(letter for letter in world.letters if letter.id in ids)


@pytest.mark.long_run
def test_each_requirement_notices_its_breach(world):
    subscribers = population.create(len(population.SCRIPTS), world.gateways)
    bill_until(world, "03-09")
    reported = set()

    def newly_broken():
        found = {name for name, cases in verdict.breaches(world, subscribers).items() if cases}
        new = found - reported
        reported.update(new)
        return new

    assert (newly_broken(), verdict.repeats(world)) == (set(), 0)

    warning = received(world, kinds.FINAL_WARNING)
    world.letters[world.letters.index(warning)] = replace(warning, text="Your access will close some day.")
    assert newly_broken() == {"suspended without a warning"}

    payer = subscribers[0]
    world.letters.append(replace(warning, to=payer.email, received_at=world.now))
    assert (newly_broken(), verdict.repeats(world)) == ({"threatened after paying"}, 1)

    world.letters.remove(received(world, "receipt"))
    assert newly_broken() == {"work left unfinished"}

    with connection.cursor() as cursor:
        cursor.execute(
            "SET session_replication_role = replica; "
            "UPDATE invoices_invoice SET number = '99999' WHERE number = '10007'; "
            "RESET session_replication_role"
        )
    assert newly_broken() == {"gaps or repeats in invoice numbers"}

    gateway = world.gateways[payer.gateway]
    gateway.charges()[0].amount += 1
    assert newly_broken() == {"payments lost or invented"}

    gateway.tries[payer.token].append(gateway.tries[payer.token][0] + timedelta(hours=1))
    assert newly_broken() == {"card tried twice in a day"}

    gateway.authorise(gateway.new_payment("", population.PRICE, "RUB"), gateway.cards[payer.token])
    assert newly_broken() == {"charged twice"}
    assert reported == set(verdict.breaches(world, subscribers))
