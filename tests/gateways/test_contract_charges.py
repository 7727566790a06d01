from concurrent.futures import ThreadPoolExecutor

import pytest

from payments.gateways.base import Decline, Outcome
from tests.gateways.shop import DESCRIPTION, PRICE


def test_a_saved_card_is_charged_once_for_the_exact_amount(shop):
    order = shop.order()
    result = shop.charge(order)
    [taken] = shop.fake.charges()
    assert (result.outcome, result.amount, result.currency) == (Outcome.SUCCEEDED, PRICE, order.currency)
    assert (taken.id, taken.key, taken.amount, taken.description) == (
        result.payment_id,
        order.key,
        PRICE,
        DESCRIPTION,
    )
    assert shop.resolve(order) == result


@pytest.mark.parametrize(
    ("reason", "decline"),
    [
        ("insufficient_funds", Decline.INSUFFICIENT_FUNDS),
        ("card_expired", Decline.CARD_EXPIRED),
        ("permission_revoked", Decline.PERMISSION_REVOKED),
    ],
)
def test_a_decline_is_translated_and_keeps_its_raw_code(shop, reason, decline):
    order = shop.order()
    shop.fake.decline_next(reason)
    for result in (shop.charge(order), shop.resolve(order)):
        assert (result.outcome, result.decline) == (Outcome.DECLINED, decline)
        assert result.code == shop.fake.decline_codes[reason]
    assert shop.fake.charges() == []


@pytest.mark.parametrize("hours", [0, 2, 25, 24 * 40])
def test_a_lost_reply_is_found_however_long_nobody_looked(shop, hours):
    order, card = shop.order(), shop.card()
    shop.fake.fail_next("lost_reply")
    assert shop.charge(order, card).outcome is Outcome.IN_DOUBT
    shop.wait(hours=hours)
    result = shop.settle(order, card)
    [taken] = shop.fake.charges()
    assert (result.outcome, result.payment_id, result.amount) == (Outcome.SUCCEEDED, taken.id, PRICE)


def test_asking_about_a_charge_that_never_arrived_takes_no_money(shop):
    order = shop.order()
    shop.fake.fail_next("lost_request")
    shop.charge(order)
    for minutes in (0, 10, 120, 25 * 60):
        shop.wait(minutes=minutes)
        assert shop.resolve(order).outcome in (Outcome.NOT_FOUND, Outcome.NOT_SENT, Outcome.IN_DOUBT)
    assert shop.fake.charges() == []


def test_a_gateway_that_is_down_blames_nobody(shop):
    card = shop.card()
    shop.fake.go_down()
    result = shop.charge(shop.order(), card)
    assert (result.outcome, result.decline) == (Outcome.NOT_SENT, None)
    shop.fake.come_up()
    assert shop.charge(shop.order(), card).outcome is Outcome.SUCCEEDED
    assert len(shop.fake.charges()) == 1


def test_a_charge_stays_in_doubt_while_the_gateway_cannot_be_asked(remote_shop):
    shop = remote_shop
    order = shop.order()
    shop.fake.fail_next("lost_reply")
    shop.charge(order)
    shop.wait(days=3)
    shop.fake.go_down()
    assert shop.resolve(order).outcome is Outcome.IN_DOUBT


def test_one_adapter_serves_many_threads(shop):
    orders, card = [shop.order(1000 + number) for number in range(12)], shop.card()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda order: shop.charge(order, card), orders))
    assert [result.amount for result in results] == [order.amount for order in orders]
    assert len(shop.fake.charges()) == 12


def test_the_connection_check_moves_no_money(shop):
    shop.gateway.check_connection()
    assert shop.fake.payments == {}
