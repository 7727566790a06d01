"""What a real dump gives away, and that what it hides can still be used."""

import base64
import re

import pytest
from cryptography.fernet import Fernet
from django.db import IntegrityError
from django.test import Client
from django_otp.oath import totp

from core import clock
from payments import settlement
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Consent, Difference, Payment
from payments.reconciliation import daily
from tests.story import day
from tests.support.commands import run
from tests.support.dumps import dump


@pytest.fixture
def yookassa(open_till):
    return open_till("yookassa")


@pytest.fixture
def anna(yookassa, story):
    """She saved a card while paying, which made that payment's id its token. It was renewed once since."""
    anna = story.customer("anna", name="Anna {sealed:that-is-only-her-own-text}")
    anna.subscribe("pro", "link")
    story.tick()
    yookassa.fake.pay_page(yookassa.open_page(anna, save=True))
    yookassa.hear()
    story.jump_to("03-01")
    story.tick()
    assert yookassa.agreed_charges() == 2
    return anna


def token_of(customer):
    return customer.customer.cards.get(removed_at=None).for_gateway().token


def reconcile():
    daily.compare("yookassa", day("02-01"), day("03-02"), clock.now())


def enter_code(browser, key, drift=0):
    return browser.post("/admin/second-step/", {"code": f"{totp(key, drift=drift):06}"}).status_code == 302


def enrol(browser):
    key = base64.b32decode(browser.get("/admin/second-step/").context["secret"])
    assert enter_code(browser, key)
    return key


def test_a_dump_holds_no_id_that_can_be_a_cards_token(yookassa, story, anna, api, boss):
    token, first = token_of(anna), anna.customer.payments.earliest("pk")
    assert token == first.external_id
    api.create(f"/payments/{first.id}/refunds", {"amount": "100"})
    yookassa.fake.refund_in_cabinet(token, 5000)
    boss.do("enter-dispute", first, respond_by="2027-03-20", reason="Not me")
    yookassa.fake.take_payment(70_000)
    yookassa.hear()
    reconcile()
    with anna.acting() as account:
        cards.remove(account)
    story.tick()
    assert Difference.objects.count() == 1
    stored = dump()
    assert [payment_id for payment_id in yookassa.fake.payments if payment_id in stored] == []


def test_a_dump_holds_no_authenticator_key_and_no_session(boss):
    key = enrol(boss)
    assert boss.get("/admin/").status_code == 200
    secrets = {
        "hex": key.hex(),
        "base32": base64.b32encode(key).decode(),
        "cookie": boss.cookies["sessionid"].value,
    }
    stored = dump()
    assert [name for name, secret in secrets.items() if secret in stored] == []


def test_a_dump_holds_no_link_that_signs_a_customer_in(story, api, mailoutbox):
    anna = story.subscriber("card", card=["ok"], external_id="anna")
    Client().post("/portal/sign-in", {"email": anna.customer.email})
    story.tick()
    story.jump_to("02-26")
    story.tick()
    links = [re.search(r"/portal/enter/(\S+)", letter.body)[1] for letter in mailoutbox]
    links.append(api.post("/customers/anna/portal", headers={"Idempotency-Key": "1"})["url"][-40:])
    stored = dump()
    assert (len(links), [link for link in links if link in stored]) == (3, [])
    assert [message.text for message in anna.messages] == [letter.body for letter in mailoutbox]


def test_all_of_it_is_used_as_before_while_and_after_the_key_is_changed(
    yookassa, story, anna, boss, settings
):
    def check_in_use():
        for screen in ("payment", "attempt"):
            assert boss.get(f"/admin/payments/{screen}/?q={token}").context["cl"].result_count == 1
        again = {"gateway": "yookassa", "external_id": token, "received_on": day("03-01")}
        with pytest.raises(IntegrityError, match="booked_once"), anna.acting() as account:
            settlement.book(account, amount=100, source=Payment.Source.CARD, **again)
        reconcile()
        assert list(Difference.objects.values_list("external_id", "state")) == [(foreign.id, "waiting")]
        assert [message.text for message in anna.messages] == letters

    token, key, letters = token_of(anna), enrol(boss), [message.text for message in anna.messages]
    foreign = yookassa.fake.take_payment(70_000)
    check_in_use()
    new = Fernet.generate_key().decode()
    settings.BILLING_ENCRYPTION_KEYS = [new, *settings.BILLING_ENCRYPTION_KEYS]
    check_in_use()
    run("rotate_encryption_key")
    settings.BILLING_ENCRYPTION_KEYS = [new]
    check_in_use()
    assert token not in dump()

    boss.logout()
    boss.force_login(boss.user)
    assert enter_code(boss, key, drift=1)
    story.jump_to("04-01")
    story.tick()
    assert [invoice.status for invoice in anna.invoices] == ["paid"] * 3


def test_a_real_token_that_was_tried_in_the_sandbox_is_not_in_its_dump(story):
    anna = story.subscriber("card")
    with anna.acting() as account:
        consent = account.add(Consent(source="import", given_at=account.now))
        cards.save(account, "sandbox", SavedCard("a-real-token"), consent)
    story.jump_to("03-01")
    story.tick()
    assert (anna.charges, "a-real-token" in dump()) == (["03-01 ok"], False)


def test_a_dump_holds_no_checkout_link_though_the_gateway_leads_back_to_it(yookassa, story, api):
    story.customer("anna")
    story.plan("tried", 900, trial_days=14)
    link = api.post("/customers/anna/checkout", {"plan": "tried"})["url"]
    browser = Client()
    form = browser.get(link).context["form"]
    browser.post(link, {field.name: field.value() or "on" for field in form})
    [sent] = [request for request in yookassa.fake.requests if request.method == "POST"]
    assert sent.json["confirmation"]["return_url"].startswith(link)
    assert dump().count(link) == 0
