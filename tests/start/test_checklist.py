from django.contrib.auth.models import User
from standardwebhooks import Webhook as Signer

from backoffice import first_hour
from notifications.models import Endpoint
from tests.story import everything_stored
from tests.support.commands import run
from tests.support.factories import PlanFactory, SellerFactory
from tests.support.import_files import load, row


def left():
    return [step.key for step in first_hour.left_to_do()]


def opens_on_the_checklist(person):
    return "lines" in person.get("/admin/").context


def test_it_follows_the_facts_and_gives_way_to_the_desk(boss, staff, settings, smtp):
    settings.SANDBOX, settings.BILLING_GATEWAYS = False, {}
    before = everything_stored()
    assert left() == [step.key for step in first_hour.STEPS]
    assert "BILLING_GATEWAYS={" in boss.read("/admin/")
    said = run("check", "--deploy")
    assert ("12 of 12 steps left" in said, "BILLING_ALERT_URLS=" in said) == (True, True)
    assert ("Setting up" in run("check"), everything_stored()) == (False, before)
    assert not opens_on_the_checklist(staff("manager"))

    SellerFactory(account=None), PlanFactory()
    for step in ("account", "gateway", "key", "webhook", "import"):
        boss.do("decline-step", step=step)
    # A live system must be able to write, to customers and to staff.
    assert boss.do("decline-step", step="letter").context["form"].errors
    assert left() == ["letter", "alerts"]

    smtp.refusal = "550 5.1.0 Sender address rejected"
    assert "Sender address rejected" in boss.do("test-letter", to="owner@example.com").text
    assert left() == ["letter", "alerts"]
    smtp.refusal = None
    boss.do("test-letter", to="owner@example.com")
    assert "Пример" in smtp.inbox[0].get_body(["html"]).get_content()
    User.objects.update(email="owner@example.com")
    assert opens_on_the_checklist(boss)
    boss.do("test-alert")
    assert (left(), opens_on_the_checklist(boss)) == ([], False)
    assert "nothing is left" in run("check", "--deploy")

    settings.EMAIL_HOST = "localhost"
    boss.do("take-up-step", step="import")
    load(row(collection="transfer"))
    # Another mail server is untested, and somebody does pay by transfer.
    assert left() == ["account", "transfers", "letter", "forecast", "release"]
    boss.do("accept-forecast")
    assert "forecast" not in left()
    load(row("b"))
    assert ("forecast" in left(), opens_on_the_checklist(boss)) == (True, True)
    boss.do("release-all")
    assert not opens_on_the_checklist(boss)
    assert "Setting up is not finished: A bank account" in boss.read("/admin/")


def test_an_installation_that_already_bills_is_never_sent_to_it(story, boss):
    story.subscriber("link")
    assert left()
    assert "First steps" not in boss.read("/admin/")


def test_a_webhook_is_ticked_from_a_list_and_tested(boss, start_receiver):
    product = start_receiver()
    assert (
        "There is no event type “invoice.payed”"
        in boss.do("add-endpoint", url=product.url, event_types=["invoice.payed"]).text
    )
    boss.do("add-endpoint", url=product.url, event_types=["invoice.paid", "card.saved"], requests_at_once=4)
    endpoint = Endpoint.objects.get()
    assert (endpoint.event_types, endpoint.requests_at_once) == (["invoice.paid", "card.saved"], 4)
    product.answer = lambda event: 401
    assert "HTTP 401" in boss.do("test-endpoint", endpoint).text
    assert "webhook" in left()
    product.answer = lambda event: 204
    boss.do("test-endpoint", endpoint)
    headers, body = product.requests[-1]
    assert Signer(endpoint.secret).verify(body, headers)["type"] == "webhook.test"
    assert "webhook" not in left()
