"""Stripe's own client as a second opinion on the fake and on our signature check."""

import time
from datetime import UTC, datetime, timedelta

import pytest
import stripe

from payments.gateways.base import Callback, ForgedCallback, Purpose
from payments.gateways.stripe import API_VERSION
from tests.gateways.shop import callback

EVENT = '{"object": "event", "data": {"object": {"object": "payment_intent", "id": "pi_1"}}}'


@pytest.fixture
def shop(open_shop):
    return open_shop("stripe")


@pytest.fixture
def sdk(shop, monkeypatch):
    monkeypatch.setattr(stripe, "enable_telemetry", False)
    addresses = dict.fromkeys(("api", "connect", "files", "meter_events"), shop.fake.url)
    return stripe.StripeClient(shop.fake.secret, base_addresses=addresses, stripe_version=API_VERSION).v1


def test_the_sdk_charges_refunds_and_lists_on_the_fake(shop, sdk):
    card = shop.fake.save_card(sdk.customers.create({"email": "payer@example.com"}).id)
    fields = {"amount": 1900, "currency": "usd", "customer": card.customer, "metadata": {"attempt": "a-1"}}
    intent = sdk.payment_intents.create(fields, {"idempotency_key": "one"})
    assert sdk.payment_intents.create(fields, {"idempotency_key": "one"}).id == intent.id
    with pytest.raises(stripe.IdempotencyError):
        sdk.payment_intents.create(fields | {"amount": 2000}, {"idempotency_key": "one"})

    confirmation = {"payment_method": card.token, "off_session": True}
    shop.fake.decline_next()
    with pytest.raises(stripe.CardError) as declined:
        sdk.payment_intents.confirm(intent.id, confirmation)
    assert declined.value.error.decline_code == "insufficient_funds"
    assert sdk.payment_intents.confirm(intent.id, confirmation).amount_received == 1900
    assert sdk.refunds.create({"payment_intent": intent.id, "amount": 500}).status == "succeeded"

    shop.wait(hours=25)
    later = sdk.payment_intents.create(fields, {"idempotency_key": "one"})
    assert [each.id for each in sdk.payment_intents.list({"limit": 1}).auto_paging_iter()] == [
        later.id,
        intent.id,
    ]


def test_the_sdk_reads_a_page_that_we_opened_and_its_events(shop, sdk):
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    result = shop.look(order, Purpose.PAY_AND_SAVE)
    session = sdk.checkout.sessions.retrieve(result.reference, {"expand": ["payment_intent.payment_method"]})
    assert (session.payment_status, session.payment_intent.payment_method.id) == ("paid", result.card.token)
    events = [
        stripe.Webhook.construct_event(each.body, each.headers["stripe-signature"], shop.fake.webhook_secret)
        for each in shop.fake.deliver_callbacks()
    ]
    assert [event.type for event in events] == ["payment_intent.succeeded", "checkout.session.completed"]


@pytest.mark.parametrize(
    ("secret", "age", "alteration", "is_genuine"),
    [
        ("whsec_fake", 0, ("", ""), True),
        ("whsec_fake", 0, (",v1=", ",v1=00,v0=11,v1="), True),
        ("whsec_fake", 0, ("v1=", "v0="), False),
        ("whsec_fake", 0, ("t=1", "t=2"), False),
        ("whsec_fake", 600, ("", ""), False),
        ("whsec_other", 0, ("", ""), False),
    ],
)
def test_the_sdk_and_the_adapter_agree_on_signatures(shop, secret, age, alteration, is_genuine):
    header = stripe.WebhookSignature.generate_signature_header(
        EVENT, secret, timestamp=int(time.time()) - age
    )
    header = header.replace(*alteration)
    received = Callback(EVENT.encode(), {"stripe-signature": header}, "", "")
    if is_genuine:
        assert stripe.WebhookSignature.verify_header(EVENT, header, "whsec_fake", 300)
        assert shop.gateway.read_callback(received).reference == "pi_1"
    else:
        with pytest.raises(stripe.SignatureVerificationError):
            stripe.WebhookSignature.verify_header(EVENT, header, "whsec_fake", 300)
        with pytest.raises(ForgedCallback):
            shop.gateway.read_callback(received)


def test_a_signatures_age_is_judged_at_arrival_and_by_any_listed_secret(shop):
    shop.configure(webhook_secret=["whsec_new", shop.fake.webhook_secret])
    payment = shop.payment()
    [delivery] = shop.fake.deliver_callbacks()
    assert shop.gateway.read_callback(callback(delivery)).payment_id == payment.payment_id
    with pytest.raises(ForgedCallback):
        shop.gateway.read_callback(callback(delivery, received_at=datetime.now(UTC) + timedelta(minutes=6)))
