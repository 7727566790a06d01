"""A customer has one card, so consent to keep it must name everything that it will be charged for."""

import pytest

from payments import cards
from payments.models import Consent
from tests.portal.test_pages import checkout_of, finish_at_gateway
from tests.story import roubles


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
    page = client.get(checkout_of(anna, "small")).text
    assert "50,000.00 that is due will be charged to the new card straight away" in page

    finish_at_gateway(client, client.post(checkout_of(anna, "small"), {"consent": "on"}))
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
