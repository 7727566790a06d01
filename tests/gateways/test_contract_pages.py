import pytest

from payments.gateways.base import Outcome, Purpose
from tests.gateways.shop import PRICE


def test_a_page_is_open_until_it_is_paid_and_keeps_no_card_unasked(shop):
    order, url = shop.page()
    assert shop.look(order).outcome is Outcome.OPEN
    shop.fake.pay_page(url)
    result = shop.look(order)
    [taken] = shop.fake.charges()
    assert (result.outcome, result.payment_id, result.amount) == (Outcome.SUCCEEDED, taken.id, PRICE)
    assert result.card is None


@pytest.mark.parametrize("purpose", [Purpose.PAY_AND_SAVE, Purpose.SAVE])
def test_a_card_saved_on_a_page_can_be_charged(shop, purpose):
    order, url = shop.page(purpose)
    shop.fake.pay_page(url)
    card = shop.look(order, purpose).card
    assert (card.last4, card.expiry_year, card.expiry_month) == ("0004", 2031, 8)
    assert shop.charge(shop.order(), card).outcome is Outcome.SUCCEEDED


def test_saving_a_card_takes_and_holds_nothing(shop):
    order, url = shop.page(Purpose.SAVE)
    shop.fake.pay_page(url)
    result = shop.look(order, Purpose.SAVE)
    assert (result.outcome, result.amount, result.payment_id) == (Outcome.SUCCEEDED, None, "")
    assert shop.fake.charges() == shop.fake.holds() == []
    assert shop.look(order, Purpose.SAVE, close=True) == result


def test_a_payment_that_gives_no_token_succeeds_without_borrowing_an_older_card(shop):
    first, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    order = shop.order(customer_key=first.customer_key)
    shop.fake.pay_page(shop.open_page(order, Purpose.PAY_AND_SAVE).url, token=False)
    result = shop.look(order, Purpose.PAY_AND_SAVE)
    assert (result.outcome, result.amount, result.card) == (Outcome.SUCCEEDED, PRICE, None)


def test_saving_a_card_fails_when_the_gateway_gives_no_token(shop):
    order, url = shop.page(Purpose.SAVE)
    shop.fake.pay_page(url, token=False)
    assert shop.look(order, Purpose.SAVE).outcome is Outcome.DECLINED
    assert shop.fake.holds() == []


@pytest.mark.parametrize("purpose", Purpose)
def test_a_page_declined_for_good_yields_neither_money_nor_a_card(shop, purpose):
    order, url = shop.page(purpose)
    shop.fake.decline_next()
    shop.fake.pay_page(url)
    result = shop.look(order, purpose, close=True)
    assert result.outcome in (Outcome.DECLINED, Outcome.EXPIRED)
    assert result.card is None
    assert not shop.fake.pay_page(url)


def test_a_page_is_open_after_a_decline_exactly_when_it_can_still_be_paid(shop):
    order, url = shop.page()
    shop.fake.decline_next()
    shop.fake.pay_page(url)
    is_open = shop.look(order).outcome is Outcome.OPEN
    assert shop.fake.pay_page(url) == is_open
    assert shop.look(order).outcome is (Outcome.SUCCEEDED if is_open else Outcome.DECLINED)


def test_a_page_left_for_an_hour_expires_and_cannot_be_paid(shop):
    order, url = shop.page()
    shop.wait(hours=1)
    assert shop.look(order, close=True).outcome is Outcome.EXPIRED
    assert shop.look(order, close=True).outcome is Outcome.EXPIRED
    assert not shop.fake.pay_page(url)


def test_a_page_closed_early_is_called_expired_only_if_it_cannot_be_paid(shop):
    order, url = shop.page()
    outcome = shop.look(order, close=True).outcome
    assert outcome is (Outcome.OPEN if shop.fake.pay_page(url) else Outcome.EXPIRED)


def test_closing_a_paid_page_keeps_the_money(shop):
    order, url = shop.page()
    shop.fake.pay_page(url)
    shop.wait(hours=25)
    result = shop.look(order, close=True)
    assert result.outcome is Outcome.SUCCEEDED
    assert shop.fake.refunded(result.payment_id) == 0
