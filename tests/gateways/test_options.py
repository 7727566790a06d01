from decimal import Decimal

import pytest

from core.money import MAX_AMOUNT, VAT_RATES
from payments.gateways.base import Outcome, Purpose, ReceiptLine
from payments.gateways.receipts import json_number
from payments.gateways.records import RefundState
from tests.gateways.shop import PRICE
from tests.support.certificates import self_signed

RUSSIAN = ["yookassa", "tbank", "cloudpayments"]
VAT_FIELDS = {"yookassa": ("items", "vat_code"), "tbank": ("Items", "Tax"), "cloudpayments": ("Items", "vat")}


def vat_codes(name, receipt):
    items, code = VAT_FIELDS[name]
    return [item[code] for item in receipt[items]]


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("yookassa", {}, [1, 2, 7, 8, 3, 11]),
        ("yookassa", {"payment_mode": "full_prepayment"}, [1, 2, 9, 10, 5, 12]),
        ("tbank", {"ffd": "1.2"}, ["none", "vat0", "vat5", "vat7", "vat10", "vat22"]),
        (
            "tbank",
            {"payment_mode": "full_prepayment"},
            ["none", "vat0", "vat105", "vat107", "vat110", "vat122"],
        ),
        ("cloudpayments", {}, [None, 0, 5, 7, 10, 22]),
        ("cloudpayments", {"vat_codes": {"22": 20}}, [None, 0, 5, 7, 10, 20]),
    ],
)
def test_a_receipt_carries_every_vat_rate_in_the_gateways_code(open_shop, name, settings, expected):
    shop = open_shop(name)
    shop.configure(receipts={"tax_system": "osn", **settings})
    lines = tuple(ReceiptLine("Тариф " * 40, 1001, rate) for rate in VAT_RATES)
    assert shop.charge(shop.order(6006, lines=lines, description="Тариф " * 40)).outcome is Outcome.SUCCEEDED
    assert vat_codes(name, shop.fake.charges()[0].receipt) == expected


@pytest.mark.parametrize("name", RUSSIAN)
def test_pages_and_refunds_work_in_a_shop_that_requires_receipts(open_shop, name):
    shop = open_shop(name)
    shop.fake.requires_receipts = True
    shop.configure(receipts={"tax_system": "usn_income"})
    for purpose in Purpose:
        order, url = shop.page(purpose)
        shop.fake.pay_page(url)
        assert shop.look(order, purpose).outcome is Outcome.SUCCEEDED
    for amount in (500, PRICE):
        assert shop.refund(shop.refund_order(shop.payment(), amount)).state is RefundState.SUCCEEDED
    assert all(payment.receipt for payment in shop.fake.charges())
    has_receipt = [bool(refund.details["receipt"]) for refund in shop.fake.refunds.values()]
    assert has_receipt == [True, name == "cloudpayments"]


@pytest.mark.parametrize("name", ["yookassa", "tbank"])
def test_a_missing_receipt_is_the_shops_fault(open_shop, name):
    shop = open_shop(name)
    shop.fake.requires_receipts = True
    assert shop.charge(shop.order()).outcome is Outcome.NOT_SENT


def test_amounts_survive_being_json_numbers():
    for minor in (*range(1, 3000), *range(MAX_AMOUNT - 3000, MAX_AMOUNT + 1)):
        assert Decimal(repr(json_number(minor))) * 100 == minor


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"secret_key": ""}, "secret"),
        ({"secret_key": "pasted with a line break\n"}, "secret"),
        ({"live": "false"}, "true or false"),
        ({"base_url": "http://gateway.invalid"}, "https"),
        ({"minimums": {"JPY": 50}}, "JPY"),
        ({"receipts": {"tax_system": "usn"}}, "usn_income"),
        ({"extra_ca_file": "no-such-file.pem"}, "no-such-file.pem"),
    ],
)
def test_a_bad_option_is_named_before_any_call(open_shop, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        open_shop("yookassa").configure(**options)


def test_limits_and_currencies_can_be_changed_one_by_one(open_shop):
    shop = open_shop("stripe")
    shop.configure(limits={"concurrent_calls": 3}, minimums={"aed": 200})
    assert (shop.gateway.limits.concurrent_calls, shop.gateway.limits.calls_per_second) == (3, 20)
    assert (shop.gateway.minimum("AED"), shop.gateway.takes("USD")) == (200, False)


def test_cloudpayments_test_terminal_gets_fewer_than_its_five_calls(open_shop):
    assert open_shop("cloudpayments", live=False).gateway.limits.concurrent_calls < 5


def test_a_private_authority_is_trusted_only_when_named(open_shop, tmp_path):
    tls, certificate_file = self_signed(tmp_path)
    shop = open_shop("yookassa", tls=tls)
    refused = shop.charge(shop.order())
    assert (refused.outcome, refused.code) == (Outcome.NOT_SENT, "no_connection")
    assert "certificate" in refused.detail.lower()
    shop.configure(extra_ca_file=str(certificate_file))
    assert shop.charge(shop.order()).outcome is Outcome.SUCCEEDED
