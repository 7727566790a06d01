import logging

import pytest
from django.apps import apps
from django.contrib import admin

from backoffice.display import list_url, url_of
from billing import changes
from customers.models import Seller, StaffTask
from dunning import charges
from payments.gateways.yookassa import YooKassa
from payments.methods import card_deletions, cards
from payments.models import Attempt, CardDeletion, Payment
from subscriptions.models import Plan
from tests.support.b2b import on_invoice

pytestmark = pytest.mark.gateways_take_turns


@pytest.fixture
def anna(till, story):
    """Pays by link, and has an invoice."""
    subscriber = till.subscriber("link")
    story.jump_to("02-27")
    story.tick()
    return subscriber


def remove_card(subscriber):
    with subscriber.acting() as account:
        cards.remove(account)


def test_a_page_pays_the_invoice_though_no_callback_comes(till, story, anna):
    till.fake.pay_page(till.open_page(anna))
    story.run_to("02-27 12:03")
    assert (till.agreed_charges(), anna.invoices[0].status, anna.customer.cards.count()) == (1, "paid", 0)


def test_a_card_saved_while_paying_is_charged_next_month_and_shown_nowhere(till, story, anna, boss, caplog):
    caplog.set_level(logging.DEBUG)
    till.fake.pay_page(till.open_page(anna, save=True))
    till.hear()
    story.jump_to("04-01")
    story.tick()
    till.hear()
    assert (till.agreed_charges(), [invoice.status for invoice in anna.invoices]) == (2, ["paid", "paid"])

    shown = [caplog.text, boss.read("/admin/gateways/")]
    for model in filter(admin.site.is_registered, apps.get_models()):
        if model._meta.app_label in ("payments", "customers", "invoices"):
            shown += map(boss.read, [list_url(model), *map(url_of, model.objects.all())])
    secrets = [till.fake.secret, anna.customer.cards.get().for_gateway().token]
    assert [secret for secret in secrets for text in shown if secret in text] == []


def test_a_card_saved_without_paying_takes_nothing_until_the_renewal(till, story):
    anna = till.subscriber("card")
    remove_card(anna)
    till.fake.pay_page(till.open_page(anna, pay=False, save=True))
    story.run_to("02-01 12:03")
    assert (till.agreed_charges(), till.fake.holds()) == (0, [])
    story.jump_to("03-01")
    story.tick()
    assert (till.agreed_charges(), anna.invoices[0].status) == (1, "paid")


def test_a_payment_that_gives_no_token_is_booked_and_everyone_is_told(till, anna):
    till.fake.pay_page(till.open_page(anna, save=True), token=False)
    till.hear()
    assert (till.agreed_charges(), anna.customer.cards.count(), anna.subscription.collection) == (
        1,
        0,
        "link",
    )
    assert "Your card could not be saved" in anna.messages[-1].text
    assert StaffTask.objects.get().kind == "gateway.no_tokens"


@pytest.mark.parametrize("name", ["tbank", "stripe"])
def test_a_replaced_or_removed_card_is_deleted_at_the_gateway(open_till, story, name):
    till = open_till(name)
    anna = till.subscriber()
    [first] = till.fake.cards.values()
    till.save_card(anna, first)
    story.tick()
    assert first.active, "the same card, imported again"
    second = till.save_card(anna)
    story.tick()
    assert (first.active, second.active) == (False, True)
    till.fake.go_down()
    remove_card(anna)
    story.tick()
    till.fake.come_up()
    story.run_to("02-01 12:05")
    assert (second.active, CardDeletion.objects.count(), anna.tasks) == (False, 0, [])


def test_a_card_that_the_gateway_will_not_delete_goes_to_staff(open_till, story, monkeypatch):
    monkeypatch.setattr(card_deletions, "MOST_TRIES", 2)
    till = open_till("stripe")
    anna = till.subscriber()
    till.fake.go_down()
    remove_card(anna)
    story.run_to("02-01 12:05")
    assert (CardDeletion.objects.count(), anna.tasks) == (0, ["card.not_deleted"])


def test_a_card_saved_after_consent_was_withdrawn_is_deleted_at_the_gateway(open_till):
    till = open_till("stripe")
    anna = till.subscriber("link")
    url = till.open_page(anna, pay=False, save=True)
    remove_card(anna)
    till.fake.pay_page(url)
    till.hear()
    assert ([card.active for card in till.fake.cards.values()], anna.customer.cards.count()) == ([False], 0)


def test_an_adapters_crash_is_logged_without_the_token_that_it_quotes(open_till, story, monkeypatch, caplog):
    def crash(self, order, card, reference):
        raise KeyError(card.token)

    monkeypatch.setattr(YooKassa, "charge", crash)
    till = open_till("yookassa")
    till.subscriber()
    story.jump_to("03-01")
    story.tick()
    assert (Attempt.objects.get().state, "KeyError" in caplog.text) == ("in_doubt", True)
    assert next(iter(till.fake.cards)) not in caplog.text


def test_long_names_give_way_to_the_period_in_an_upgrades_description(open_till, story):
    Seller.objects.update(
        name="Общество с ограниченной ответственностью «Научно-производственное объединение»"
    )
    till = open_till("yookassa")
    anna = till.subscriber()
    story.plan("max", 3000)
    anna.do(changes.change, plan=Plan.objects.get(code="max"))
    story.tick()
    assert Payment.objects.count() == 1
    assert till.fake.charges()[0].description == (
        "Общество с ограниченной ответственностью «Научно-производств…: "
        "Change of subscription: “Max”, 1 February 2027 – 28 February 2027"
    )


def test_a_lost_charge_is_not_replayed_while_a_page_that_cannot_be_shut_is_open(story, open_till):
    till = open_till("yookassa")
    anna = till.subscriber()
    till.fake.decline_next()
    story.run_to("03-01 12:00")
    page = till.open_page(anna)
    story.run_to("03-01 12:20")
    till.fake.fail_next("lost_request")
    on_invoice(anna, charges.retry, anna.invoices[0])
    story.run_to("03-01 12:21:30")
    till.fake.pay_page(page)
    story.run_to("03-01 13:00")
    assert (len(till.fake.charges()), anna.status, anna.credit) == (1, "active", 0)


@pytest.mark.parametrize("name", ["yookassa", "cloudpayments", "stripe"])
def test_a_card_imported_as_a_bare_token_gets_its_digits_and_expiry_from_a_charge(open_till, story, name):
    anna = open_till(name).subscriber()
    anna.customer.cards.update(last4="")
    story.jump_to("03-01")
    story.tick()
    card = anna.customer.cards.get()
    assert (card.last4, str(card.expires_on)) == ("0004", "2031-08-31")


def test_a_page_that_tbank_will_not_cancel_stays_the_one_way_to_pay_and_troubles_nobody(open_till, story):
    till = open_till("tbank")
    anna = till.subscriber("link")
    story.jump_to("02-27")
    story.tick()
    url = till.open_page(anna)
    till.fake.visit_page(url)
    assert till.open_page(anna, save=True) == url
    anna.pay()
    story.run_to("02-27 12:45")
    assert anna.tasks == []
    story.run_to("02-27 13:00")
    assert Attempt.objects.get().state == "expired"
