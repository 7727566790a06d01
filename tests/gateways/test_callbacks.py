import pytest

from payments.gateways.base import Callback, ForgedCallback, Outcome, Purpose, Subject, Trace
from payments.gateways.cloudpayments import CloudPayments
from payments.gateways.tbank_terminal import sign
from tests.gateways.shop import callback
from tests.support.gateways.tbank import token_of


@pytest.fixture
def shop(remote_shop):
    return remote_shop


@pytest.mark.parametrize("purpose", Purpose)
def test_callbacks_name_their_order_even_twice_and_out_of_order(shop, purpose):
    order, url = shop.page(purpose)
    shop.fake.pay_page(url)
    hints = shop.hints(times=2, reverse=True)
    assert {(hint.key, hint.subject) for hint in hints} == {(order.key, Subject.ORDER)}


def test_a_callback_that_beats_the_reply_can_already_be_resolved(shop):
    order, card, seen = shop.order(), shop.card(), []

    def deliver(delivery):
        hint = shop.gateway.read_callback(callback(delivery))
        trace = Trace(hint.reference, "", shop.now, shop.now, shop.now)
        seen.append(shop.gateway.resolve_charge(order, trace))

    shop.fake.deliver, shop.fake.callbacks = deliver, "early"
    result = shop.charge(order, card)
    assert result.outcome is Outcome.SUCCEEDED
    assert set(seen) == {result}


def test_a_payment_is_found_when_no_callback_comes(shop):
    shop.fake.callbacks = "never"
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    assert shop.hints() == []
    assert shop.look(order, Purpose.PAY_AND_SAVE).card


def test_a_refund_in_the_cabinet_is_announced_with_its_payment(shop):
    payment = shop.payment()
    shop.hints()
    shop.fake.refund_in_cabinet(payment.payment_id, 500)
    assert [(hint.subject, hint.payment_id) for hint in shop.hints()] == [
        (Subject.REFUND, payment.payment_id)
    ]


def test_a_callback_altered_and_sent_by_a_stranger_is_refused(shop):
    order = shop.order()
    shop.charge(order)
    delivery = shop.fake.deliver_callbacks()[0]
    body = delivery.body.replace(order.key.encode(), shop.order().key.encode())
    with pytest.raises(ForgedCallback):
        shop.gateway.read_callback(callback(delivery, body=body, sender="203.0.113.9"))


def test_an_unreadable_callback_is_refused(shop):
    shop.payment()
    delivery = shop.fake.deliver_callbacks()[0]
    for body in (b"", b"[]", b"null", b"{}", b"\xff\xfe\x00", b"[" * 100_000, rb'{"Token": "\ud800"}'):
        for headers in (delivery.headers, {}, dict.fromkeys(delivery.headers, "t=ё,v1=ё")):
            with pytest.raises(ForgedCallback):
                shop.gateway.read_callback(callback(delivery, body=body, headers=headers))


@pytest.mark.parametrize("purpose", [Purpose.PAY_AND_SAVE, Purpose.SAVE])
def test_redaction_hides_the_token_and_keeps_the_order(shop, purpose):
    order, url = shop.page(purpose)
    shop.fake.pay_page(url)
    token = shop.look(order, purpose).card.token
    bodies = b"\n".join(delivery.body for delivery in shop.fake.deliver_callbacks())
    assert token.encode() in bodies
    shown = shop.gateway.redact_callback(bodies + b"\xff")
    assert token not in shown
    assert order.key in shown


GIFT = {
    "TerminalKey": "MerchantTerminalKey",
    "Amount": 19200,
    "Description": "Подарочная карта на 1000 рублей",
}
UNSIGNED = {
    "DATA": {"Email": "a@example.com"},
    "Receipt": {"Items": []},
    "Shops": [],
    "IP": None,
    "Token": "x",
}
NOTICE = {
    **{"TerminalKey": "1321054611234DEMO", "OrderId": "201709", "Success": True, "Status": "AUTHORIZED"},
    **{"PaymentId": 8742591, "ErrorCode": "0", "Amount": 9855, "CardId": 322264, "Pan": "430000******0777"},
    **{"ExpDate": "1122", "RebillId": 101709},
}


@pytest.mark.parametrize("signer", [sign, token_of])
@pytest.mark.parametrize(
    ("fields", "password", "token"),
    [
        (
            GIFT | UNSIGNED | {"OrderId": "21090"},
            "usaf8fw8fsw21g",
            "0024a00af7c350a3a67ca168ce06502aa72772456662e38696d48b56ee9c97d9",
        ),
        (
            GIFT | {"OrderId": "00000"},
            "11111111111111",
            "72dd466f8ace0a37a1f740ce5fb78101712bc0665d91a8108c7c8a0ccd426db2",
        ),
        (NOTICE, "Dfsfh56dgKl", "b906d28e76c6428e37b25fcf86c0adc52c63d503013fdd632e300593d165766b"),
    ],
)
def test_tbanks_published_signatures_are_reproduced(signer, fields, password, token):
    assert signer(fields, password) == token


def test_cloudpayments_signature_is_over_the_body_as_sent(open_shop):
    gateway = CloudPayments(**open_shop("cloudpayments").fake.options() | {"api_secret": "example-secret"})
    body = b"TransactionId=700001&Amount=990.00&InvoiceId=att-42"
    body += b"&DateTime=2026-03-01+09%3A00%3A00&Status=Completed"
    as_sent, decoded = (
        "xq/0CZ8/+XuslE2HHgcsENs/nZCfCR28dC4rIHS0KOs=",
        "AQ6da8NGXYdU8vSsNMiURRzkWl5uwrsFtr1IjirfXok=",
    )
    assert gateway.read_callback(Callback(body, {"content-hmac": as_sent}, "pay", "")).key == "att-42"
    with pytest.raises(ForgedCallback):
        gateway.read_callback(Callback(body, {"content-hmac": decoded}, "pay", ""))


def test_yookassa_is_recognised_over_ipv6(open_shop):
    shop = open_shop("yookassa")
    order = shop.order()
    shop.charge(order)
    [delivery] = shop.fake.deliver_callbacks()
    for sender in ("2a02:5180:0:1509::7", "2a02:5180:77::7", "::ffff:77.75.156.11"):
        assert shop.gateway.read_callback(callback(delivery, sender=sender)).key == order.key
