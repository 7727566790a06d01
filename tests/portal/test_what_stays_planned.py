"""Previews and pages say which planned changes still stand."""

from django.urls import reverse

from billing import changes, prices
from core import clock
from subscriptions.models import Plan


def test_adding_a_seat_says_that_the_downgrade_stays(story, signed_in):
    anna = story.subscriber("card", card=["ok"])
    client, change = signed_in(anna), reverse("portal:change", args=[anna.subscription.id])
    more_seats = {"plan": "pro", "quantity": 2}
    assert "stays as planned" not in client.post(change, more_seats).text

    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    assert "on 1 March 2027 stays as planned" in client.post(change, more_seats).text
    assert "stays as planned" not in client.post(change, {"plan": "start", "quantity": 2}).text


def test_a_price_that_was_called_off_is_not_a_change_to_come(story, boss):
    anna = story.subscriber("card", card=["ok"], plan="start")
    page = reverse("admin:subscriptions_subscription_change", args=[anna.subscription.id])
    for price, is_listed in ((550_000, True), (50_000, False)):
        move = prices.Move(Plan.objects.get(code="start"), price, clock.now().date())
        prices.move_subscribers(move, reason="Costs", now=clock.now(), actor="test")
        assert ("Changes to come" in boss.get(page).text) == is_listed


def test_another_change_says_that_it_drops_an_unpaid_upgrade(story, signed_in):
    anna = story.subscriber("link", plan="start")
    anna.do(changes.change, plan=Plan.objects.get(code="pro"))
    client, change = signed_in(anna), reverse("portal:change", args=[anna.subscription.id])
    assert "unpaid change to “Pro”" in client.post(change, {"plan": "start", "quantity": 2}).text
    assert "unpaid change" not in client.post(change, {"plan": "pro", "quantity": 1}).text
