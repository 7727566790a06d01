"""What only a gateway across a network can do wrong."""

import logging
from dataclasses import replace

import pytest

from payments.gateways.base import GatewayError, Outcome, Purpose, SavedCard
from payments.gateways.records import RefundState
from tests.gateways.shop import START
from tests.support.gateways.server import FAULTS, FAULTS_AFTER_WORK

QUICK_FAULTS = [fault for fault in FAULTS if fault != "timeout"]


@pytest.fixture
def shop(remote_shop):
    return remote_shop


@pytest.mark.parametrize("hours", [0, 25])
@pytest.mark.parametrize("fault", QUICK_FAULTS)
def test_under_any_fault_the_answer_agrees_with_the_gateways_books(shop, fault, hours):
    order, card = shop.order(), shop.card()
    shop.fake.fail_next(fault)
    result = shop.charge(order, card)
    assert result.outcome is (Outcome.NOT_SENT if fault == "429" else Outcome.IN_DOUBT)
    if fault == "late" and hours:
        shop.fake.land_late_requests()
    shop.wait(hours=hours)
    if result.outcome is Outcome.IN_DOUBT:
        result = shop.settle(order, card)
    shop.fake.land_late_requests()
    if shop.fake.name == "yookassa" and hours and fault in ("lost_request", "500"):
        # It has forgotten the key, and an empty list proves nothing, so a person decides.
        assert (result.outcome, shop.fake.charges()) == (Outcome.IN_DOUBT, [])
        return
    if result.outcome is Outcome.NOT_SENT:
        assert fault not in FAULTS_AFTER_WORK
        result = shop.charge(shop.order(), card)
    assert [taken.id for taken in shop.fake.charges()] == [result.payment_id]


@pytest.mark.parametrize("hours", [0, 25])
@pytest.mark.parametrize("fault", ["500", "500_after", "429", "empty_200"])
def test_under_any_fault_a_refund_is_made_at_most_once(shop, fault, hours):
    refund = shop.refund_order(shop.payment(), 30_000)
    shop.fake.fail_next(fault, on="refund")
    result = shop.refund(refund)
    shop.wait(hours=hours)
    if result.state is RefundState.IN_DOUBT:
        result = shop.settle_refund(refund)
    if result.state is RefundState.IN_DOUBT:
        assert (shop.fake.name, fault) == ("stripe", "500")  # it repeats its 500 while it remembers the key
        shop.wait(hours=24)
        result = shop.settle_refund(refund)
    books = result.state, shop.fake.refunded(refund.payment.payment_id)
    assert books in ((RefundState.SUCCEEDED, 30_000), (RefundState.NOT_SENT, 0))


def test_a_reply_that_never_comes_is_given_up_on(shop):
    order, card = shop.order(), shop.card()
    reference = shop.gateway.prepare_charge(order, card).reference
    shop.configure(timeout=0.05)
    shop.fake.fail_next("timeout")
    assert shop.gateway.charge(order, card, reference).outcome is Outcome.IN_DOUBT


def test_a_decline_whose_reply_was_lost_is_found_with_its_reason(shop):
    order, card = shop.order(), shop.card()
    shop.fake.decline_next("stolen")
    shop.fake.fail_next("lost_reply")
    shop.charge(order, card)
    shop.wait(hours=25)
    result = shop.settle(order, card)
    assert (result.outcome, result.decline) == (Outcome.DECLINED, "card_refused")


def test_a_decline_code_nobody_has_seen_is_unexplained(shop):
    shop.fake.decline_next("7777")
    result = shop.charge(shop.order())
    assert (result.outcome, result.decline, result.code) == (Outcome.DECLINED, "unexplained", "7777")


def test_a_charge_still_processing_stays_in_doubt_until_it_ends(shop):
    order, card = shop.order(), shop.card()
    shop.fake.stall_next_charge()
    assert shop.charge(order, card).outcome is Outcome.IN_DOUBT
    shop.wait(hours=25)
    assert shop.settle(order, card).outcome is Outcome.IN_DOUBT
    shop.fake.finish_charges()
    assert shop.resolve(order).outcome is Outcome.SUCCEEDED


@pytest.mark.parametrize("fault", ["429", "500", "empty_200"])
def test_a_failed_inquiry_settles_nothing(shop, fault):
    refund, order = shop.refund_order(shop.payment(), 500), shop.order()
    for operation in ("charge", "refund"):
        shop.fake.fail_next("lost_reply", on=operation)
    shop.charge(order)
    shop.refund(refund)
    shop.wait(hours=25)
    shop.fake.fail_next(fault, on="read", times=3)
    assert shop.resolve(order).outcome is Outcome.IN_DOUBT
    assert shop.resolve_refund(refund).state is RefundState.IN_DOUBT
    with pytest.raises(GatewayError):
        shop.gateway.list_refunds(refund.payment, shop.now)


def test_a_replay_is_the_same_request_and_charges_once(shop):
    order, card = shop.order(), shop.card()
    first = shop.charge(order, card)
    shop.wait(minutes=10)
    shop.configure()
    again = shop.gateway.charge(order, card, first.reference if shop.gateway.charges_in_two_steps else "")
    sent, resent = (request for request in shop.fake.requests if request.operation == "charge")
    assert sent == resent
    assert again.outcome in (Outcome.SUCCEEDED, Outcome.IN_DOUBT)
    assert len(shop.fake.charges()) == 1


def test_another_orders_payment_is_never_taken_for_ours(shop):
    paid, other = shop.order(), shop.order()
    shop.charge(paid)
    assert shop.gateway.resolve_charge(other, shop.trace(paid)).outcome is Outcome.IN_DOUBT


def test_a_page_whose_creation_failed_is_not_sent(shop):
    shop.fake.fail_next("lost_reply", on="page")
    order = shop.order()
    assert shop.open_page(order, Purpose.PAY).outcome is Outcome.NOT_SENT
    assert shop.look(order, close=True).outcome is Outcome.EXPIRED


def test_a_page_is_not_called_expired_while_the_bank_is_deciding(shop):
    order, url = shop.page()
    shop.fake.stall_next_charge()
    shop.fake.pay_page(url)
    shop.wait(hours=1)
    assert shop.look(order, close=True).outcome in (Outcome.IN_DOUBT, Outcome.OPEN)
    shop.fake.finish_charges()
    assert shop.look(order, close=True).outcome is Outcome.SUCCEEDED


def test_a_test_payment_never_succeeds_in_a_live_shop(shop, open_shop):
    shop = open_shop(shop.fake.name, live=False)
    charged = shop.order()
    assert shop.charge(charged).outcome is Outcome.SUCCEEDED
    paid, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    shop.wait(minutes=1)
    shop.configure(live=True)
    for result in (shop.charge(shop.order()), shop.resolve(charged), shop.look(paid, Purpose.PAY_AND_SAVE)):
        assert result.outcome in (Outcome.NOT_SENT, Outcome.IN_DOUBT)
        assert (result.code, result.card) == ("wrong_mode", None)
    if shop.gateway.lists_payments:
        assert shop.gateway.list_payments(START, shop.now) == []
    if shop.fake.name != "cloudpayments":  # only its transactions show the mode
        with pytest.raises(GatewayError, match="in test mode"):
            shop.gateway.check_connection()


def test_wrong_credentials_blame_no_payer_and_are_not_repeated_back(shop):
    shop.configure(**{shop.fake.secret_option: "mistypedSecret"})
    result = shop.charge(shop.order())
    assert (result.outcome, result.decline) == (Outcome.NOT_SENT, None)
    with pytest.raises(GatewayError) as failure:
        shop.gateway.check_connection()
    assert "mistypedSecret" not in repr(result) + repr(failure.value)


def test_tokens_and_secrets_stay_out_of_logs_and_results(shop, caplog):
    caplog.set_level(logging.DEBUG)
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    saved = shop.look(order, Purpose.PAY_AND_SAVE)
    shop.gateway.forget_card(saved.card)
    shop.fake.cards.clear()
    refused = shop.charge(shop.order(), saved.card)
    assert "[hidden]" in refused.detail
    shown = caplog.text + repr((saved, refused, shop.trace(order), shop.hints(), shop.gateway))
    assert saved.card.token not in shown
    assert shop.fake.secret not in shown


@pytest.mark.parametrize("name", ["yookassa", "tbank", "stripe"])
def test_a_token_the_gateway_does_not_know_asks_for_another_card(open_shop, name):
    shop = open_shop(name)
    assert shop.charge(shop.order(), SavedCard("404404", "customer-1")).decline == "card_invalid"


@pytest.mark.parametrize("name", ["tbank", "stripe"])
def test_a_forgotten_card_cannot_be_charged(open_shop, name):
    shop = open_shop(name)
    card, kept = shop.card(), shop.card()
    assert shop.gateway.forget_card(card)
    assert shop.gateway.forget_card(card)
    assert shop.charge(shop.order(), card).outcome is Outcome.DECLINED
    assert shop.charge(shop.order(), kept).outcome is Outcome.SUCCEEDED


@pytest.mark.parametrize("name", ["tbank", "stripe"])
def test_a_charge_that_lands_just_as_it_is_cancelled_is_kept(open_shop, name):
    shop = open_shop(name)
    order = shop.order()
    shop.fake.fail_next("late")
    shop.charge(order)
    shop.wait(minutes=5)
    shop.fake.before_next("cancel", shop.fake.land_late_requests)
    result = shop.resolve(order)
    assert result.outcome is Outcome.SUCCEEDED
    assert shop.fake.refunded(result.payment_id) == 0
    assert shop.gateway.resolve_charge(order, replace(shop.trace(order), reference="")) == result


@pytest.mark.parametrize("name", ["tbank", "cloudpayments", "stripe"])
def test_a_page_paid_just_as_it_is_closed_is_kept(open_shop, name):
    shop = open_shop(name)
    order, url = shop.page()
    shop.fake.before_next("cancel", lambda: shop.fake.pay_page(url))
    result = shop.look(order, close=True)
    assert result.outcome is Outcome.SUCCEEDED
    assert shop.fake.refunded(result.payment_id) == 0


@pytest.mark.parametrize("fault", ["500", "lost_reply"])
@pytest.mark.parametrize("name", ["yookassa", "cloudpayments"])
def test_a_card_is_not_saved_until_its_hold_is_known_to_be_released(open_shop, name, fault):
    shop = open_shop(name)
    shop.fake.binds_without_money = False
    order, url = shop.page(Purpose.SAVE)
    shop.fake.pay_page(url)
    shop.fake.fail_next(fault, on="cancel")
    assert shop.look(order, Purpose.SAVE).outcome is Outcome.IN_DOUBT
    assert shop.look(order, Purpose.SAVE).card
    assert shop.fake.holds() == []


@pytest.mark.parametrize("ending", [RefundState.SUCCEEDED, RefundState.FAILED])
@pytest.mark.parametrize("name", ["yookassa", "tbank", "cloudpayments", "stripe"])
def test_a_pending_refund_is_followed_to_its_end(open_shop, name, ending):
    shop = open_shop(name)
    refund = shop.refund_order(shop.payment(), 30_000)
    shop.fake.stall_next_refund()
    assert shop.refund(refund).state is RefundState.PENDING
    shop.wait(hours=25)
    assert shop.resolve_refund(refund).state is RefundState.PENDING
    shop.fake.finish_refunds(succeed=ending is RefundState.SUCCEEDED)
    assert shop.resolve_refund(refund).state is ending
