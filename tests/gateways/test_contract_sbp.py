"""The contract suite once more, by SBP; then what only SBP does."""

import pytest

from payments.gateways.base import BINDING, STAYS_OPEN, GatewayError, Method, Outcome, Purpose
from payments.gateways.records import RefundState
from tests.gateways.shop import PRICE, WITH_SBP, SbpShop, Shop
from tests.gateways.test_contract_charges import *  # noqa: F403
from tests.gateways.test_contract_pages import *  # noqa: F403
from tests.gateways.test_contract_refunds import *  # noqa: F403

pytestmark = pytest.mark.gateways_take_turns


@pytest.fixture(params=[*WITH_SBP, "sandbox"])
def shop(request, open_shop):
    if request.param == "sandbox":
        request.getfixturevalue("db")
    return open_shop(request.param, SbpShop)


@pytest.fixture(params=WITH_SBP)
def remote_shop(request, open_shop):
    return open_shop(request.param, SbpShop)


@pytest.mark.also_at(*WITH_SBP)
def test_an_accepted_charge_is_in_doubt_and_is_never_cancelled(remote_shop):
    shop, order = remote_shop, remote_shop.order()
    shop.fake.stall_next_charge()
    assert shop.charge(order).outcome is Outcome.IN_DOUBT
    shop.wait(hours=3)
    assert shop.resolve(order).outcome is Outcome.IN_DOUBT
    assert [request.path for request in shop.fake.requests if request.operation == "cancel"] == []
    shop.fake.finish_charges()
    assert shop.resolve(order).outcome is Outcome.SUCCEEDED


@pytest.mark.also_at(*WITH_SBP)
@pytest.mark.parametrize("ending", [RefundState.SUCCEEDED, RefundState.FAILED])
def test_an_accepted_refund_is_pending_until_it_ends(remote_shop, ending):
    shop = remote_shop
    refund = shop.refund_order(shop.payment(), 30_000)
    shop.fake.stall_next_refund()
    assert shop.refund(refund).state is RefundState.PENDING
    shop.wait(hours=25)
    shop.fake.finish_refunds(succeed=ending is RefundState.SUCCEEDED)
    assert shop.resolve_refund(refund).state is ending


@pytest.mark.also_at(*WITH_SBP)
def test_a_link_that_cannot_be_shut_says_so_and_binds_an_account_in_a_named_bank(remote_shop):
    shop = remote_shop
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    left = Shop.look(shop, order, Purpose.PAY_AND_SAVE, close=True)
    assert (left.outcome, left.code) == (Outcome.OPEN, STAYS_OPEN)
    assert shop.fake.pay_page(url)
    result = shop.look(order, Purpose.PAY_AND_SAVE)
    assert (result.amount, result.method, result.card.kind, result.card.bank) == (
        PRICE,
        "sbp",
        "sbp",
        "Т-Банк",
    )


@pytest.mark.parametrize("name", ["yookassa", "tbank"])
def test_money_does_not_wait_for_a_slow_binding(open_shop, name):
    shop = open_shop(name, SbpShop)
    shop.fake.is_binding_slowly = True
    order, url = shop.page(Purpose.PAY_AND_SAVE)
    shop.fake.pay_page(url)
    result = shop.look(order, Purpose.PAY_AND_SAVE)
    assert (result.outcome, result.code, result.card) == (Outcome.SUCCEEDED, BINDING, None)
    shop.fake.is_binding_slowly = False
    assert shop.look(order, Purpose.PAY_AND_SAVE).card.kind == Method.SBP


def test_the_connection_check_finds_that_sbp_is_off(remote_shop):
    remote_shop.fake.has_sbp = False
    with pytest.raises(GatewayError, match=r"SBP|СБП"):  # noqa: PT012
        remote_shop.gateway.check_connection()
        remote_shop.gateway.rehearse(remote_shop.order(), remote_shop.now)


def test_sbp_is_offered_only_when_turned_on_and_for_sums_that_it_takes(open_shop):
    shop = open_shop("tbank")
    assert [shop.gateway.takes_by_sbp(amount, "RUB") for amount in (0, 999, 1000, 10**8)] == [
        True,
        False,
        True,
        False,
    ]
    shop.configure(sbp=False)
    assert not shop.gateway.takes_by_sbp(1000, "RUB")
    assert not open_shop("cloudpayments").gateway.takes_by_sbp(0, "RUB")
