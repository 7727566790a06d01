"""A customer has one card, so consent to keep it must name everything that it will be charged for."""

import pytest

from billing import changes, concessions, prices
from payments.methods import cards
from payments.models import Consent
from tests.portal.browsing import Tab, agreed, portal_of
from tests.portal.test_pages import checkout_of, finish_at_gateway
from tests.story import day, roubles


@pytest.fixture
def anna(story):
    """She removed her card, and owes 50,000 on a subscription that is paid by card."""
    story.plan("big", 50_000)
    anna = story.subscriber("card", card=["ok"], plan="big", paid_until="02-02")
    with anna.acting() as account:
        cards.remove(account)
    story.run_to("02-03")
    return anna


@pytest.mark.parametrize("trial_days", [0, 14])
def test_checkout_names_the_other_subscriptions_and_their_debt(story, client, anna, trial_days):
    story.plan("small", 500, trial_days=trial_days)
    beside_it = checkout_of(anna, "small") + "?replaces=nothing"
    page = client.get(beside_it).text
    assert "50,000.00 that is due will be charged to the new card straight away" in page

    finish_at_gateway(client, client.post(beside_it, {"consent": "on"}))
    consent = anna.customer.cards.get(removed_at=None).consent
    assert consent.wording in page
    assert "50,000.00 a month for “Big”" in consent.wording
    assert "500.00 a month for “Small”" in consent.wording
    assert consent.amount == roubles(50_500)


def test_a_payment_page_keeps_no_card_that_another_subscription_would_charge(story, client, anna):
    anna.subscribe("start", "link")
    address = anna.invoices[-1].pay_url
    page = client.get(address).text
    assert ('name="consent"' in page, "Big" in page, "this payment only" in page) == (False, False, True)

    finish_at_gateway(client, client.post(address, {"consent": "on"}))
    story.tick()
    assert [invoice.status for invoice in anna.invoices] == ["open", "paid"]
    assert not Consent.objects.filter(source=Consent.Source.PAGE, wording__contains="Start").exists()
    assert not anna.customer.cards.filter(removed_at=None).exists()


def test_it_does_keep_one_for_the_only_subscription_paid_by_card(client, anna):
    anna.subscribe("start", "link")
    finish_at_gateway(client, client.post(anna.invoices[0].pay_url, {"consent": "on"}))
    assert anna.customer.cards.get(removed_at=None).consent.amount == roubles(50_000)


def collections(subscriber):
    return list(subscriber.customer.subscriptions.order_by("pk").values_list("collection", flat=True))


@pytest.mark.parametrize(
    ("interval", "named", "renewal"),
    [("month", "10,000.00 a month", "1 March 2027"), ("year", "10,000.00 a year", "1 February 2028")],
)
def test_on_an_upgrades_page_it_names_the_price_after_the_upgrade(story, interval, named, renewal):
    anna = story.subscriber("link")
    anna.do(changes.change, plan=story.plan("max", 10_000, interval=interval))
    page = Tab(anna.invoices[0].pay_url)
    page.press("Pay by card", consent="on").finish_at_gateway()
    assert f"{named} for “Max”" in agreed(anna).wording
    assert (agreed(anna).amount, agreed(anna).interval) == (roubles(10_000), f"1 {interval}")
    assert agreed(anna).wording in page.text
    assert f"The next payment is on {renewal}" in page.text


def test_in_the_portal_it_names_an_unpaid_upgrade_that_the_card_will_pay(story):
    anna = story.subscriber("card")
    anna.do(changes.change, plan=story.plan("max", 10_000))
    portal_of(anna).press("Add a card").press("Go to", consent="on").finish_at_gateway()
    assert "10,000.00 a month for “Max”" in agreed(anna).wording
    assert "9,000.00 that is due will be charged" in agreed(anna).wording
    assert (anna.charges, anna.subscription.plan.code) == (["02-01 ok"], "max")


def test_it_names_a_discount_and_a_rise_that_is_already_announced(story):
    anna = story.subscriber("card")
    anna.do(concessions.give_discount, percent=10, periods=1, reason="Loyal")
    anna.do(prices.agree_price, roubles(3000), reason="List price", from_date=day("05-01"))
    portal_of(anna).press("Add a card").press("Go to", consent="on").finish_at_gateway()
    assert (
        "RUB 900.00 a month for “Pro”, RUB 1,000.00 a month once the discount ends, "
        "from 1 May 2027 RUB 3,000.00 a month for “Pro”"
    ) in agreed(anna).wording.replace("\N{NBSP}", " ")


def test_a_tick_beside_other_figures_is_asked_for_again(story):
    anna = story.subscriber("link")
    anna.do(changes.change, quantity=2)
    forms = {"Pay by card": Tab(anna.invoices[0].pay_url), "Go to": portal_of(anna).press("Add a card")}
    anna.do(prices.agree_price, roubles(3000), reason="List price")
    for button, form in forms.items():
        again = form.press(button, consent="on")
        assert ("figures have changed" in again.text, "checked" in again.text) == (True, False)
    assert not Consent.objects.exists()
    again.press("Go to", consent="on").finish_at_gateway()
    assert agreed(anna).amount == roubles(6000)


def test_a_gateway_page_that_is_used_again_keeps_the_latest_consent(story):
    anna = story.subscriber("card")
    portal_of(anna).press("Add a card").press("Go to", consent="on")
    anna.subscribe("start", "card", paid_until="03-01")
    portal_of(anna).press("Add a card").press("Go to", consent="on").finish_at_gateway()
    assert agreed(anna).amount == roubles(1500)


def test_a_first_card_pays_for_the_trial_and_the_link_subscription_that_it_names(story):
    story.plan("trial", 700, trial_days=28)
    anna = story.subscriber("link")
    anna.subscribe("trial", "link")
    anna.subscribe("start", "transfer", paid_until="06-01")
    form = portal_of(anna).press("Add a card")
    at_gateway = form.press("Go to", consent="on")
    assert collections(anna) == ["link", "link", "transfer"]
    at_gateway.finish_at_gateway()
    assert collections(anna) == ["card", "card", "transfer"]
    assert (agreed(anna).amount, "not be charged for “Start”" in form.text) == (roubles(1700), True)
    story.jump_to("03-01")
    story.tick()
    assert anna.charges == ["03-01 ok", "03-01 ok"]


def test_replacing_a_card_leaves_alone_what_the_customer_chose_to_pay_by_link(story):
    anna = story.subscriber("card", card=["ok"])
    anna.subscribe("start", "link", paid_until="03-01")
    portal_of(anna).press("Replace the card").press("Go to", consent="on").finish_at_gateway()
    assert (collections(anna), "Start" in agreed(anna).wording) == (["card", "link"], False)


def test_checkout_paid_from_credit_still_saves_the_card(story):
    anna = story.subscriber("transfer", plan="start", paid_until=None)
    anna.pay(1500)
    at_gateway = Tab(checkout_of(anna)).press("keep what I have").press("Pay RUB", consent="on")
    assert "/sandbox/pay/" in at_gateway.address
    assert "Card saved" in at_gateway.finish_at_gateway().text
    assert (anna.status, anna.subscription.collection, anna.charges) == ("active", "card", [])


def test_a_card_saved_for_a_trial_that_another_tab_started_pays_for_it(story):
    story.plan("trial", 700, trial_days=14)
    anna = story.customer()
    form = Tab(checkout_of(anna, "trial"))
    at_gateway = form.press("Start the free trial", consent="on")
    form.press("Start the free trial")
    at_gateway.finish_at_gateway()
    assert collections(anna) == ["card"]


def test_signed_in_a_payment_page_keeps_a_card_and_names_every_subscription(anna):
    anna.subscribe("start", "link")
    pay_url = anna.invoices[-1].pay_url
    assert Tab(pay_url).offers("Sign in to save a card")
    Tab(pay_url, portal_of(anna).browser).press("Pay by card", consent="on").finish_at_gateway()
    assert (agreed(anna).amount, collections(anna)) == (roubles(50_500), ["card", "card"])
    assert "50,000.00 that is due" in agreed(anna).wording


def test_agreeing_for_a_saved_card_promises_only_the_charges_that_follow(story):
    anna, boris = (story.subscriber("link", card=["ok"], paid_until="02-02") for _ in range(2))
    story.jump_to("02-01 13:00")
    story.run_to("02-03")
    portal_of(anna).press("Way of paying").says("is due will be charged too").press(
        "Save", collection="card", consent="on"
    )
    story.run_to("02-10")
    page = portal_of(boris).press("Way of paying")
    assert "will be charged" not in page.words
    page.press("Save", collection="card", consent="on")
    story.tick()
    assert (anna.charges, boris.status, boris.charges) == (["02-03 ok"], "suspended", [])
