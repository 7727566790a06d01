from datetime import timedelta

import pytest

from payments.gateways.base import Outcome, Subject
from payments.gateways.records import DisputeState
from tests.gateways.shop import PRICE, START

LISTING = ["yookassa", "cloudpayments", "stripe"]


@pytest.mark.parametrize("name", LISTING)
def test_a_days_payments_are_listed_past_the_first_page_without_the_next_days(open_shop, name):
    shop = open_shop(name)
    shop.wait(seconds=-1)
    shop.fake.take_payment(1000)
    shop.wait(seconds=1)
    expected = {shop.fake.take_payment(1000).id for _ in range(205)}
    shop.wait(days=1)
    shop.fake.take_payment(1000)
    listed = shop.gateway.list_payments(START, shop.now)
    assert sorted(each.payment_id for each in listed) == sorted(expected)
    assert {(each.key, each.amount, each.fee, each.paid_at) for each in listed} == {("", 1000, 30, START)}


@pytest.mark.parametrize("name", LISTING)
def test_a_days_refunds_lead_to_payments_of_any_age(open_shop, name):
    shop = open_shop(name)
    old, other = shop.payment(), shop.payment()
    shop.fake.refund_in_cabinet(other.payment_id, 500)
    shop.wait(days=90)
    shop.fake.refund_in_cabinet(old.payment_id, 500)
    assert shop.gateway.list_refunded_payments(shop.now, shop.now + timedelta(days=1)) == {old.payment_id}


@pytest.mark.parametrize("name", ["yookassa", "cloudpayments"])
def test_a_lost_charge_is_found_in_a_crowded_list(open_shop, name):
    shop = open_shop(name)
    shop.fake.find_is_blind = True
    order = shop.order()
    for _ in range(120):
        shop.fake.take_payment(PRICE)
    shop.fake.fail_next("lost_reply")
    shop.charge(order)
    for _ in range(120):
        shop.fake.take_payment(PRICE)
    shop.wait(hours=25)
    result = shop.resolve(order)
    assert result.outcome is Outcome.SUCCEEDED
    assert shop.fake.payments[result.payment_id].key == order.key


@pytest.mark.parametrize("name", ["cloudpayments", "stripe"])
def test_a_dispute_is_followed_from_opening_to_victory(open_shop, name):
    shop = open_shop(name)
    payment = shop.payment()
    dispute = shop.fake.open_dispute(payment.payment_id)
    shop.wait(days=400)
    [opened] = shop.gateway.list_disputes(START, shop.now)
    assert (opened.payment_id, opened.amount, opened.fee, opened.opened_at) == (
        payment.payment_id,
        PRICE,
        1500,
        START,
    )
    assert (opened.state, opened.funds_withdrawn) == (DisputeState.OPEN, True)
    shop.fake.close_dispute(dispute.id, won=True)
    shop.wait(days=1)
    [won] = shop.gateway.list_disputes(START, shop.now)
    assert (won.dispute_id, won.state, won.funds_withdrawn) == (opened.dispute_id, DisputeState.WON, False)
    assert shop.gateway.list_disputes(START + timedelta(days=1), shop.now) == []


def test_stripe_announces_a_dispute_with_a_deadline_and_says_when_it_is_lost(open_shop):
    shop = open_shop("stripe")
    payment = shop.payment()
    shop.hints()
    shop.fake.close_dispute(shop.fake.open_dispute(payment.payment_id).id, won=False)
    assert {(hint.subject, hint.payment_id) for hint in shop.hints()} == {
        (Subject.DISPUTE, payment.payment_id)
    }
    [lost] = shop.gateway.list_disputes(START, START + timedelta(days=1))
    assert (lost.state, lost.funds_withdrawn, lost.respond_by) == ("lost", True, START + timedelta(days=14))


def test_yookassa_reports_a_receipt_that_was_not_registered(open_shop):
    shop = open_shop("yookassa")
    shop.fake.take_payment(1000).extra["receipt_registration"] = "canceled"
    [listed] = shop.gateway.list_payments(START, START + timedelta(days=1))
    assert listed.receipt_failed
