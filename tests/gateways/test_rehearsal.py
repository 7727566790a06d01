"""The connection check finds what would stop a real payment, as far as each gateway shows it."""

import pytest

from payments.gateways.base import GatewayError

RECEIPTS = {"receipts": {"tax_system": "osn"}}


def check(shop):
    shop.gateway.check_connection()
    shop.gateway.rehearse(shop.order(), shop.now)


def test_a_shop_in_order_passes_and_nothing_is_left_to_pay(remote_shop):
    check(remote_shop)
    assert remote_shop.fake.charges() == []
    # An SBP link cannot be shut, but nobody is shown it.
    pages = [page for page in remote_shop.fake.pages.values() if not (page.payment and page.payment.by_sbp)]
    assert not any(map(remote_shop.fake.is_open, pages))


@pytest.mark.parametrize(
    ("name", "there", "here", "complaint"),
    [
        ("yookassa", {"live": False}, {"live": True}, "in test mode"),
        ("yookassa", {"is_enabled": False}, {}, "not enabled"),
        ("yookassa", {"requires_receipts": True}, {}, "without a receipt"),
        ("yookassa", {}, RECEIPTS, "receipts off"),
        ("tbank", {"requires_receipts": True}, {}, "Receipt"),
        ("tbank", {"allows_recurring": False}, {}, "Рекуррентные"),
        ("cloudpayments", {"muted_topics": ["fail"]}, {}, "Fail notification"),
        ("stripe", {"charges_enabled": False}, {}, "not enabled charges"),
    ],
)
def test_what_would_stop_a_payment_fails_the_check(open_shop, name, there, here, complaint):
    shop = open_shop(name)
    vars(shop.fake).update(there)
    shop.configure(**here)
    with pytest.raises(GatewayError, match=complaint):
        check(shop)


def test_cloudpayments_mode_is_read_from_its_latest_payment(open_shop):
    shop = open_shop("cloudpayments", live=False)
    shop.payment()
    shop.wait(days=3)
    shop.configure(live=True)
    with pytest.raises(GatewayError, match="in test mode"):
        check(shop)
    shop.fake.live = True
    shop.payment()
    check(shop)


def test_a_yookassa_shop_that_does_not_show_its_settings_still_passes(open_shop):
    shop = open_shop("yookassa")
    shop.fake.shows_its_settings = False
    check(shop)
    assert [request.path for request in shop.fake.requests] == ["/payments", "/me"]
