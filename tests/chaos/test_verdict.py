"""The verdict must be able to fail: a clean run in this process, whose evidence is then spoiled piece by piece."""

from dataclasses import replace
from datetime import timedelta
from io import StringIO

import httpx2
import pytest
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection

from api import keys
from billing.engine import tick
from billing_project.local.processes import LOOPBACK
from core import clock
from dunning import kinds
from notifications.models import Message
from notifications.webhooks import endpoints
from sandbox import travel
from tests.chaos import verdict
from tests.chaos.blows import BLOWS
from tests.chaos.errands import REFUND, SPENT, Errands
from tests.chaos.health import Answer, Health
from tests.chaos.instants import Work
from tests.chaos.outside import World
from tests.chaos.population import SCRIPTS, Population
from tests.story import moment

pytestmark = pytest.mark.long_run


class Doors:
    """The web application and the commands, in this process."""

    def __init__(self):
        transport = httpx2.WSGITransport(get_wsgi_application())
        self.client = httpx2.Client(transport=transport, base_url="http://testserver")

    def request(self, gateway, method, path, **options):
        return self.client.request(method, path, **options)

    def command(self, *arguments):
        call_command(*arguments, stdout=StringIO(), stderr=StringIO())
        return True


@pytest.fixture
def world(db, settings):
    with World(moment("02-27 23:00")) as world:
        settings.BILLING_GATEWAYS = {name: one.configuration() for name, one in world.gateways.items()}
        settings.BILLING_PROXIES = 1
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = LOOPBACK, world.mail.port
        travel.move(world.now, run=False)
        endpoints.add(f"http://{LOOPBACK}:{world.endpoint.port}/events")
        yield world


@pytest.fixture
def clean_run(world, tmp_path):
    """Every kind of errand once, and billing until dunning is over."""
    doors, population = Doors(), Population(world.gateways)
    population.found(len(SCRIPTS))
    population.stock_up(8)
    errands = Errands(doors, world, population, keys.issue("test")[1], tmp_path)

    def tick_once():
        world.now = clock.now()
        errands.deliver_callbacks()
        return tick.run()

    travel.move(moment("03-01 11:00"), tick_once=tick_once)
    for work in Work:
        for _wait in errands.leading_to(work):
            travel.move(world.now + timedelta(minutes=6), tick_once=tick_once)
    travel.move(moment("03-13"), tick_once=tick_once)
    health = Health(doors, world.gateways)
    assert health.ask().status == 200
    return population.people, health


def spoilers(world, people, health):
    """Each step spoils some evidence, and yields the requirement that must notice it and what it must say."""

    def letter_of(kind):
        ids = {str(pk) for pk in Message.objects.filter(kind=kind).values_list("pk", flat=True)}
        return next(letter for letter in world.letters if letter.id in ids)

    def first(records, test):
        found = (
            (gateway, one)
            for gateway in world.gateways.values()
            for one in getattr(gateway, records).values()
        )
        return next(pair for pair in found if test(pair[1]))

    warning = letter_of(kinds.FINAL_WARNING)
    world.letters[world.letters.index(warning)] = replace(warning, text="Your access will close some day.")
    yield "suspended without a warning", warning.to
    payer = next(one for one in people if one.renews_on and one.charges and len(one.script) == 1)
    world.letters.append(replace(warning, to=payer.email, received_at=world.now))
    yield "threatened after paying", payer.email
    world.letters.remove(letter_of("receipt"))
    yield "work left unfinished", "never arrived"

    metered = [one for one in people if one.is_metered]
    metered[0].usage["never billed"] = 1
    yield "usage lost or billed twice", metered[0].email
    metered[1].usage.popitem()
    yield "usage lost or billed twice", metered[1].email

    upgraded = next(one for one in people if one.plan == "max")
    upgraded.plan = "pro"
    yield "invoices and plan changes repeated or lost", "is on 'max'"
    upgraded.invoices.clear()
    yield "invoices and plan changes repeated or lost", "for 0 renewals and []"

    world.events.remove(next(event for event in world.events if event["type"] == "invoice.paid"))
    yield "events not delivered, or made twice", "never came"
    world.events.append(next(e for e in world.events if e["type"] == "payment.received") | {"id": "another"})
    yield "events not delivered, or made twice", "extra ('payment.received'"

    gateway, offset = first("receipts", lambda receipt: receipt.kind == "offset")
    gateway.new_receipt("offset", SPENT, offset.body, offset.payment, key=offset.key)
    yield "fiscal receipts repeated or missing", f"extra ('offset', {SPENT})"
    gateway, sale = first("receipts", lambda receipt: receipt.kind == "payment")
    del gateway.receipts[sale.id]
    yield "fiscal receipts repeated or missing", "missing ('payment'"

    gateway, refund = first("refunds", lambda refund: True)
    gateway.new_refund(refund.payment, REFUND)
    yield "refunds repeated, lost or invented", f"got [{REFUND}, {REFUND}]"
    gateway.refunds.clear()
    yield "refunds repeated, lost or invented", f"got [], booked [{REFUND}]"

    next(one for one in people if one.transfers).transfers.clear()
    yield "payments lost or invented", "extra"
    gateway, charge = first("payments", lambda payment: payment.card and payment.card.token == payer.token)
    charge.amount += 1
    yield "payments lost or invented", f"missing ('{payer.email}'"
    gateway.tries[payer.token].append(gateway.tries[payer.token][0] + timedelta(hours=1))
    yield "card tried twice in a day", payer.email
    gateway.authorise(gateway.new_payment("", charge.amount, "RUB", receipt=charge.receipt), charge.card)
    yield "charged twice", payer.email

    with connection.cursor() as cursor:
        cursor.execute(
            "SET session_replication_role = replica; "
            "UPDATE invoices_invoice SET number = '99999' WHERE number = '10007'; "
            "RESET session_replication_role"
        )
    yield "gaps or repeats in invoice numbers", "missing 10007"

    green, [hang, kill] = health.answers[0], [blow for blow in BLOWS if blow.alarms][-2:]
    health.outages.append((hang, green))
    yield "work stopped and /health did not say so", hang.name
    health.outages.append((kill, Answer(503, ("something_else",), 0.1)))
    yield "work stopped and /health did not say so", kill.name
    health.answers.insert(0, Answer(None, (), 30))
    yield "/health did not answer", "status=None"


def test_each_requirement_notices_its_breach(world, clean_run):
    found, noticed = verdict.breaches(world, *clean_run), set()
    assert {name: cases for name, cases in found.items() if cases} == {}

    for requirement, words in spoilers(world, *clean_run):
        before, found = found, verdict.breaches(world, *clean_run)
        assert words not in str(before[requirement])
        assert words in str(found[requirement])
        noticed.add(requirement)
    assert noticed == set(found)
