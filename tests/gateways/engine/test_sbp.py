"""Paying by SBP, binding an account, and keeping a link that cannot be shut the one way to pay."""

import pytest

from customers.models import StaffTask
from dunning import charges
from payments.attempts import pages
from payments.methods import cards
from payments.models import Attempt
from tests.support.b2b import on_invoice

pytestmark = pytest.mark.gateways_take_turns


def at(story, when):
    story.jump_to(when)
    story.tick(whole_beat=False)


def with_invoice(till):
    anna = till.subscriber("link")
    at(till.story, "02-27")
    return anna


def test_an_account_bound_while_paying_renews_until_it_is_removed(sbp_till, story):
    till, anna = sbp_till, with_invoice(sbp_till)
    till.fake.pay_page(till.open_page(anna, save=True))
    till.hear()
    assert (anna.subscription.collection, anna.customer.cards.get().bank) == ("card", "Т-Банк")
    at(story, "03-29")
    assert "to your account in Т-Банк" in anna.messages[-1].text
    till.fake.decline_next()
    at(story, "04-01")
    till.hear()
    assert "account in Т-Банк: there was not enough money in the account" in anna.messages[-1].text
    at(story, "04-02")
    till.hear()
    assert (till.agreed_charges(), anna.status) == (2, "active")
    with anna.acting() as account:
        cards.remove(account)
    at(story, "05-01")
    assert (till.agreed_charges(), anna.invoices[-1].status, anna.tasks) == (2, "open", [])


@pytest.mark.parametrize("name", ["yookassa", "tbank"])
def test_an_account_is_bound_without_paying(open_till, name):
    till = open_till(name)
    anna = till.subscriber("link")
    till.fake.pay_page(till.open_page(anna, pay=False, save=True, by_sbp=True))
    till.hear()
    assert (anna.customer.cards.get().kind, till.fake.payments) == ("sbp", {})


def test_cloudpayments_cannot_bind_without_paying_and_says_so(open_till):
    till = open_till("cloudpayments")
    with pytest.raises(pages.GatewayUnavailable, match=r"SBP|СБП"):
        till.open_page(till.subscriber("link"), pay=False, save=True, by_sbp=True)


@pytest.mark.parametrize("ending", ["bound", "withdrawn", "never"])
@pytest.mark.parametrize("name", ["yookassa", "tbank"])
def test_a_binding_that_lags_behind_its_payment(open_till, story, name, ending):
    till = open_till(name)
    anna, till.fake.is_binding_slowly = with_invoice(till), True
    till.fake.pay_page(till.open_page(anna, save=True, by_sbp=True))
    till.hear()
    assert (anna.invoices[0].status, anna.customer.cards.count()) == ("paid", 0)
    if ending == "withdrawn":
        with anna.acting() as account:
            cards.remove(account)
    till.fake.is_binding_slowly = ending == "never"
    at(story, "02-27 12:30")
    assert (anna.customer.cards.count(), Attempt.objects.get().due_at) == (ending == "bound", None)
    assert anna.messages[-1].kind == "receipt"
    assert ("could not be linked" in anna.messages[-1].text) == (ending == "never")
    assert not StaffTask.objects.exists()


@pytest.mark.parametrize("link_is_paid", [True, False])
def test_nothing_else_takes_money_while_a_link_can(sbp_till, story, health, link_is_paid):
    till = sbp_till
    till.fake.sbp_is_late = False
    anna = till.subscriber()
    till.fake.decline_next()
    at(story, "03-01 12:00")
    link = till.open_page(anna)
    assert till.open_page(anna, by_sbp=False) == link
    on_invoice(anna, charges.retry, anna.invoices[0])
    story.run_to("03-01 12:01")
    at(story, "03-01 12:45")
    assert (till.fake.charges(), health()) == ([], [])
    if link_is_paid:
        assert till.fake.pay_page(link)
    at(story, "03-01 13:15")
    at(story, "03-02 12:00")
    assert not till.fake.pay_page(link)
    assert (till.agreed_charges(), anna.status, anna.credit, anna.tasks) == (1, "active", 0, [])


def test_a_card_page_that_was_left_open_takes_nothing_once_a_link_is_shown(sbp_till):
    till, anna = sbp_till, with_invoice(sbp_till)
    page, link = till.open_page(anna, by_sbp=False), till.open_page(anna)
    for url in (page, link):
        till.fake.pay_page(url)
        till.hear()
    assert (till.agreed_charges(), till.fake.holds(), anna.customer.payments.get().by_sbp) == (1, [], True)


def test_a_sum_over_the_limit_of_sbp_is_asked_for_by_link(open_till, story):
    till = open_till("yookassa")
    till.fake.saves_accounts, anna = True, story.customer()
    till.save_card(anna)
    anna.subscribe("pro", "card", paid_until="03-01", quantity=701)
    at(story, "02-26")
    at(story, "03-01")
    assert (anna.letters, Attempt.objects.count()) == (["03-01 overdue"], 0)
    assert "outside the limits of SBP" in anna.messages[0].text
    till.fake.pay_page(till.open_page(anna, by_sbp=False))
    till.hear()
    assert (anna.invoices[0].status, anna.tasks) == ("paid", [])
