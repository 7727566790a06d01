"""Behaviour that one gateway alone has, or that its documentation leaves open."""

from dataclasses import replace
from datetime import timedelta

import pytest

from payments.gateways.base import Decline, GatewayError, Outcome, Purpose
from payments.gateways.records import BookedPayment, RefundState
from tests.gateways.shop import PRICE, with_refund


@pytest.mark.parametrize(("name", "hours"), [("yookassa", 24), ("cloudpayments", 1)])
def test_the_replay_window_shuts_before_a_replay_would_charge_again(open_shop, name, hours):
    shop = open_shop(name)
    order, card = shop.order(), shop.card()
    shop.charge(order, card)
    shop.now += shop.gateway.replay_window
    shop.charge(order, card)
    assert len(shop.fake.charges()) == 1
    shop.now += timedelta(hours=hours) - shop.gateway.replay_window
    shop.charge(order, card)
    assert len(shop.fake.charges()) == 2


@pytest.mark.parametrize("name", ["yookassa", "stripe"])
def test_a_key_reused_for_another_amount_is_in_doubt(open_shop, name):
    shop = open_shop(name)
    refund = shop.refund_order(shop.payment(), 500)
    shop.refund(refund)
    assert shop.refund(replace(refund, amount=600)).state is RefundState.IN_DOUBT


@pytest.mark.parametrize(
    ("name", "code"), [("yookassa", "internal_timeout"), ("tbank", "10"), ("cloudpayments", "5303")]
)
def test_the_merchants_own_problem_is_not_a_decline(open_shop, name, code):
    shop = open_shop(name)
    shop.fake.decline_next(code)
    result = shop.charge(shop.order())
    assert (result.outcome, result.decline, result.code) == (Outcome.NOT_SENT, None, code)


def test_cloudpayments_silence_means_more_as_time_passes(open_shop):
    shop = open_shop("cloudpayments")
    order = shop.order()
    shop.fake.fail_next("lost_request")
    shop.charge(order)
    for minutes, outcome in ((5, Outcome.IN_DOUBT), (2, Outcome.NOT_FOUND), (50, Outcome.NOT_SENT)):
        shop.wait(minutes=minutes)
        assert shop.resolve(order).outcome is outcome


def test_cloudpayments_ban_on_retrying_comes_with_its_callback(open_shop):
    shop = open_shop("cloudpayments")
    shop.fake.decline_next()
    shop.charge(shop.order())
    assert [hint.retry_at for hint in shop.hints()] == [shop.now + timedelta(hours=12)]


def test_cloudpayments_rouble_is_refunded_if_the_terminal_confirmed_the_hold(open_shop):
    shop = open_shop("cloudpayments")
    shop.fake.confirms_holds = True
    order, url = shop.page(Purpose.SAVE)
    shop.fake.pay_page(url)
    for _ in range(2):
        assert shop.look(order, Purpose.SAVE).card
        shop.wait(hours=2)
    [taken] = shop.fake.charges()
    assert shop.fake.refunded(taken.id) == taken.amount == 100


@pytest.mark.parametrize(("hours", "state"), [(0, RefundState.SUCCEEDED), (25, RefundState.IN_DOUBT)])
def test_cloudpayments_refund_is_not_repeated_when_its_list_hides_our_key(open_shop, hours, state):
    shop = open_shop("cloudpayments")
    shop.fake.refunds_show_json_data = shop.fake.refunds_name_their_payment = False
    refund = shop.refund_order(shop.payment(), 500)
    shop.fake.fail_next("lost_reply", on="refund")
    shop.refund(refund)
    shop.wait(hours=hours)
    assert shop.settle_refund(refund).state is state
    assert shop.fake.refunded(refund.payment.payment_id) == 500


@pytest.mark.parametrize(
    ("codes", "outcome", "decline"),
    [
        ("105 1235 401 7999 5 604 703 1201", Outcome.NOT_SENT, None),
        ("1018", Outcome.IN_DOUBT, None),
        ("1071", Outcome.DECLINED, Decline.CARD_EXPIRED),
    ],
)
def test_tbank_blames_the_payer_only_for_what_is_theirs(open_shop, codes, outcome, decline):
    shop = open_shop("tbank")
    for code in codes.split():
        order = shop.order()
        shop.fake.decline_next(code)
        for result in (shop.charge(order), shop.resolve(order)):
            assert (code, result.outcome, result.decline) == (code, outcome, decline)


@pytest.mark.parametrize("cancels", [False, True])
@pytest.mark.parametrize("status", ["FORM_SHOWED", "AUTH_FAIL"])
def test_tbank_page_that_was_opened_counts_as_shut_only_if_it_is(open_shop, status, cancels):
    shop = open_shop("tbank")
    shop.fake.cancels_opened_pages = cancels
    order, url = shop.page()
    shop.fake.visit_page(url, status=status)
    assert shop.look(order, close=True).outcome is (Outcome.EXPIRED if cancels else Outcome.OPEN)
    assert shop.fake.pay_page(url) is not cancels


def test_yookassa_saves_a_card_with_no_payment_and_no_receipt(open_shop):
    shop = open_shop("yookassa")
    shop.configure(receipts={"tax_system": "osn"})
    order, url = shop.page(Purpose.SAVE)
    shop.fake.pay_page(url)
    assert (shop.look(order, Purpose.SAVE).card.last4, shop.fake.payments) == ("0004", {})
    shop.fake.binds_without_money = False
    refused = shop.open_page(shop.order(0), Purpose.SAVE)
    assert (refused.outcome, refused.outage, shop.fake.payments) == (Outcome.NOT_SENT, False, {})
    assert "manager" in refused.detail


@pytest.mark.parametrize(("ffd", "unit"), [("1.05", "measurementUnit"), ("1.2", "unitCode")])
def test_cloudpayments_receipt_says_that_the_sale_was_online_and_where(open_shop, ffd, unit):
    shop = open_shop("cloudpayments")
    shop.configure(receipts={"tax_system": "osn", "ffd": ffd})
    receipt = shop.fake.payments[shop.payment().payment_id].receipt
    assert (receipt["isInternetPayment"], receipt["calculationPlace"]) == (True, "billing.example")
    assert receipt["Items"][0].keys() & {"measurementUnit", "unitCode"} == {unit}


def test_tbank_takes_no_dollars_as_roubles(open_shop):
    shop = open_shop("tbank")
    assert shop.charge(shop.order(currency="USD")).outcome is Outcome.NOT_SENT
    assert shop.fake.payments == {}


def test_tbank_books_agree_even_if_closing_a_page_refunds_it(open_shop):
    shop = open_shop("tbank")
    shop.fake.cancel_refunds_despite_excess = True
    order, url = shop.page()
    shop.fake.before_next("cancel", lambda: shop.fake.pay_page(url))
    result = shop.look(order, close=True)
    [refund] = shop.gateway.list_refunds(BookedPayment(result.payment_id, PRICE, "RUB", shop.now), shop.now)
    assert result.amount == refund.amount == PRICE


def test_tbank_refund_stays_in_doubt_if_the_bank_hides_what_is_left(open_shop):
    shop = open_shop("tbank")
    shop.fake.state_shows_what_is_left = False
    refund = shop.refund_order(shop.payment(), 500)
    shop.fake.fail_next("lost_reply", on="refund")
    shop.refund(refund)
    assert shop.settle_refund(refund).state is RefundState.IN_DOUBT
    with pytest.raises(GatewayError, match="how much was refunded"):
        shop.gateway.list_refunds(refund.payment, shop.now)


def test_tbank_token_is_taken_from_the_payment_when_the_card_list_lacks_it(open_shop):
    shop = open_shop("tbank")
    shop.fake.state_shows_token = True
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    shop.fake.customers.clear()
    assert shop.look(order, Purpose.PAY_AND_SAVE).card.token in shop.fake.cards


@pytest.mark.parametrize(
    ("code", "advice", "decline"),
    [
        ("insufficient_funds", "do_not_try_again", Decline.CARD_REFUSED),
        ("generic_decline", "confirm_card_data", Decline.CARD_INVALID),
        ("stolen_card", "try_again_later", Decline.CARD_REFUSED),
        ("authentication_required", None, Decline.AUTHENTICATION_REQUIRED),
    ],
)
def test_stripe_advice_can_only_make_a_decline_harder(open_shop, code, advice, decline):
    shop = open_shop("stripe")
    shop.fake.advice_code = advice
    shop.fake.decline_next(code)
    assert shop.charge(shop.order()).decline is decline


def test_stripe_charge_waiting_for_an_absent_payer_is_cancelled(open_shop):
    shop = open_shop("stripe")
    order = shop.order()
    shop.fake.stall_next_charge()
    intent = shop.fake.payments[shop.charge(order).reference]
    intent.status = "challenged"
    assert shop.resolve(order).decline is Decline.AUTHENTICATION_REQUIRED
    assert intent.status == "cancelled"


def test_stripe_refund_can_fail_weeks_after_it_succeeded(open_shop):
    shop = open_shop("stripe")
    refund = shop.refund_order(shop.payment(), 500)
    result = shop.refund(refund)
    shop.wait(days=20)
    shop.fake.return_refund(result.refund_id)
    [listed] = shop.gateway.list_refunds(with_refund(refund.payment, result), shop.now)
    assert (listed.refund_id, listed.state) == (result.refund_id, RefundState.FAILED)
    assert shop.resolve_refund(refund) == listed


@pytest.mark.parametrize("name", ["yookassa", "cloudpayments", "stripe"])
def test_a_charge_tells_its_whole_fee_and_which_card_it_took(open_shop, name):
    shop = open_shop(name)
    result = shop.charge(shop.order())
    card = result.charged
    assert (result.fee, card.last4, card.expiry_year, card.expiry_month) == (2970, "0004", 2031, 8)
    assert (result.card, card.token) == (None, "")


@pytest.mark.parametrize(
    ("name", "wallet", "brand"), [("yookassa", "sberbank", "SberPay"), ("tbank", "SberPay", None)]
)
def test_a_page_lets_the_payer_choose_a_wallet_and_saves_it_if_it_can(open_shop, name, wallet, brand):
    shop = open_shop(name)
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    assert "payment_method_data" not in shop.fake.requests[-1].json
    shop.fake.pay_page(url, wallet=wallet)
    result = shop.look(order, Purpose.PAY_AND_SAVE)
    assert (result.amount, result.method, result.card and result.card.brand) == (PRICE, "wallet", brand)
