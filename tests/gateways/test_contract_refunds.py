import pytest

from payments.gateways.records import RefundState
from tests.gateways.shop import PRICE, START, with_refund


def test_a_payment_is_refunded_in_parts_up_to_its_amount(shop):
    payment = shop.payment()
    for amount in (30_000, 30_000, PRICE - 60_000):
        result = shop.refund(shop.refund_order(payment, amount))
        assert (result.state, result.amount) == (RefundState.SUCCEEDED, amount)
        payment = with_refund(payment, result)
    assert shop.refund(shop.refund_order(payment, 100)).state is RefundState.NOT_SENT
    assert shop.fake.refunded(payment.payment_id) == sum(payment.refunds.values()) == PRICE
    listed = shop.gateway.list_refunds(payment, shop.now)
    assert {refund.refund_id: refund.amount for refund in listed} == payment.refunds


@pytest.mark.parametrize("amount", [30_000, PRICE])
@pytest.mark.parametrize("hours", [0, 25])
def test_a_refund_whose_reply_was_lost_is_made_once(shop, hours, amount):
    refund = shop.refund_order(shop.payment(), amount)
    shop.fake.fail_next("lost_reply", on="refund")
    assert shop.refund(refund).state is RefundState.IN_DOUBT
    shop.wait(hours=hours)
    result = shop.settle_refund(refund)
    assert (result.state, result.amount) == (RefundState.SUCCEEDED, amount)
    assert shop.fake.refunded(refund.payment.payment_id) == amount


@pytest.mark.parametrize("hours", [0, 25])
def test_a_refund_that_never_arrived_is_not_mistaken_for_an_earlier_one_of_the_same_amount(shop, hours):
    payment = shop.payment()
    payment = with_refund(payment, shop.refund(shop.refund_order(payment, 30_000)))
    refund = shop.refund_order(payment, 30_000)
    shop.fake.fail_next("lost_request", on="refund")
    shop.refund(refund)
    shop.wait(hours=hours)
    books = shop.settle_refund(refund).state, shop.fake.refunded(payment.payment_id)
    assert books in ((RefundState.SUCCEEDED, 60_000), (RefundState.NOT_SENT, 30_000))


def test_refunds_made_in_the_cabinet_are_listed_once_beside_ours(shop):
    payment, other = shop.payment(), shop.payment()
    payment = with_refund(payment, shop.refund(shop.refund_order(payment, 30_000)))
    shop.fake.refund_in_cabinet(other.payment_id, 500)
    for amount in (20_000, 20_000):
        shop.wait(days=200)
        shop.fake.refund_in_cabinet(payment.payment_id, amount)
        listed = shop.gateway.list_refunds(payment, shop.now)
        [new] = [refund for refund in listed if refund.refund_id not in payment.refunds]
        assert (new.state, new.amount, new.key) == (RefundState.SUCCEEDED, amount, "")
        payment = with_refund(payment, new)
    assert len(shop.gateway.list_refunds(payment, shop.now)) == 3


def test_reconciliation_sees_money_taken_and_nothing_else(shop):
    paid, declined = shop.order(), shop.order()
    payment_id = shop.charge(paid).payment_id
    shop.fake.decline_next()
    shop.charge(declined)
    unpaid, _ = shop.page()
    shop.wait(minutes=1)
    if shop.gateway.lists_payments:
        found = shop.gateway.list_payments(START, shop.now)
    else:
        found = [each for order in (paid, declined, unpaid) for each in shop.gateway.find_payments(order.key)]
    assert [(each.payment_id, each.key, each.amount) for each in found] == [(payment_id, paid.key, PRICE)]
