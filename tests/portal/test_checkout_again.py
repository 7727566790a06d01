"""A checkout link for other seats than those of a sign-up that is not paid yet."""

import pytest

from core import clock
from dunning import brakes
from subscriptions.models import Subscription
from tests.portal.test_pages import checkout_of, finish_at_gateway
from tests.story import everything_stored, roubles


def signed_up(story, collection, **options):
    return story.subscriber(collection, paid_until=None, quantity=10, kind="company", **options)


def owed(subscriber):
    return [(invoice.balance, invoice.by_transfer) for invoice in subscriber.invoices if invoice.is_open]


@pytest.mark.parametrize("collection", ["link", "transfer", "card"])
def test_it_shows_the_form_and_changes_the_seats_once_confirmed(story, client, collection):
    firm = signed_up(story, collection)
    before = everything_stored()
    assert "Pay RUB\N{NBSP}1,000.00" in client.get(checkout_of(firm)).text
    assert everything_stored() == before

    response = client.post(checkout_of(firm))
    assert owed(firm) == [(roubles(1000), False)]
    finish_at_gateway(client, response)
    only = Subscription.objects.get()
    assert (only.status, only.quantity, only.collection, firm.credit) == ("active", 1, "link", 0)


def test_transfer_can_be_chosen_this_time(story, client):
    firm = signed_up(story, "link")
    page = client.post(checkout_of(firm), {"other": "1"}, follow=True)
    assert (owed(firm), "40702810200000000001" in page.text) == ([(roubles(1000), True)], True)


def test_consent_names_the_new_seats_alone(story, client):
    firm = signed_up(story, "card")
    assert "straight away" not in client.get(checkout_of(firm)).text
    finish_at_gateway(client, client.post(checkout_of(firm), {"consent": "on"}))
    assert (firm.customer.cards.get().consent.amount, firm.subscription.collection) == (roubles(1000), "card")


def test_nothing_changes_while_the_first_charge_is_in_doubt(story, client):
    firm = signed_up(story, "card", card=["lost_reply"])
    story.tick()
    assert client.post(checkout_of(firm)).status_code == 409
    assert (owed(firm), firm.subscription.quantity) == ([(roubles(10_000), False)], 10)


def test_a_running_subscription_keeps_its_seats(story, client):
    firm = story.subscriber("link", quantity=10)
    assert "You are subscribed" in client.post(checkout_of(firm)).text
    assert (firm.subscription.quantity, firm.customer.invoices.count()) == (10, 0)


def test_a_sign_up_that_waits_for_its_invoice_is_not_called_a_subscription(story, client):
    brakes.pause("Moving servers", now=clock.now(), actor="test")
    text = client.post(checkout_of(story.customer())).text
    assert ("as soon as its invoice is paid" in text, "You are subscribed" in text) == (True, False)
