"""An invoice is not replaced while the gateway may have taken its money."""

import re

import pytest
from django.urls import reverse

from billing import changes
from sandbox import gateway
from subscriptions.models import Plan
from tests.support.fakes import IN_DOUBT

REFUSAL = "card payment for this subscription is being processed"


@pytest.fixture
def anna(story, monkeypatch):
    monkeypatch.setattr(gateway.SandboxGateway, "resolve_charge", lambda *arguments, **options: IN_DOUBT)
    return story.subscriber("card", card=["lost_reply", "ok"])


@pytest.fixture
def upgrading(story, anna):
    # The day's reconciliation comes first, or it would find the charge.
    story.tick()
    anna.do(changes.change, quantity=2)
    story.run_to("02-01 12:05")
    return anna


def statuses(subscriber):
    return [invoice.status for invoice in subscriber.invoices]


def test_the_api_refuses_until_the_gateway_answers(story, api, upgrading, monkeypatch):
    address = f"/subscriptions/{upgrading.subscription.id}/change"
    assert api.refusal("POST", address, {"quantity": 3}) == "409 charge_under_way"
    assert api.refusal("DELETE", address) == "409 charge_under_way"

    monkeypatch.undo()
    story.run_to("02-01 15:00")
    assert (upgrading.charges, upgrading.subscription.quantity, upgrading.credit) == (["02-01 ok"], 2, 0)
    assert api.post(address, {"quantity": 3})["total"] == "1000.00"


def test_the_portal_refuses(upgrading, signed_in):
    client, wish = signed_in(upgrading), {"plan": "pro", "quantity": 3}
    change, undo = (
        reverse(f"portal:{n}", args=[upgrading.subscription.id]) for n in ("change", "undo_change")
    )
    seen = re.search('name="seen" value="(.*?)"', client.post(change, wish).text)[1]
    assert REFUSAL in client.post(change, {**wish, "seen": seen}).text
    assert REFUSAL in client.post(undo).text
    assert statuses(upgrading) == ["open"]


def test_the_admin_refuses(upgrading, boss):
    assert REFUSAL in boss.do("change-plan", upgrading.subscription, quantity=3).text
    assert REFUSAL in boss.do("undo-change", upgrading.subscription).text
    assert statuses(upgrading) == ["open"]


def test_a_renewal_in_doubt_stops_its_own_change_but_not_cancelling(story, api, anna, signed_in):
    # So that the gateway's list is read before the charge, and does not settle the doubt after it.
    story.thorough = True
    renewing = anna.subscription
    story.run_to("03-01 10:30")
    address = f"/subscriptions/{renewing.id}/change"
    assert api.refusal("POST", address, {"plan": "start"}) == "409 charge_under_way"
    assert statuses(anna) == ["open"]

    other = anna.subscribe("start", "link", paid_until="04-01")
    api.post(f"/subscriptions/{other.id}/change", {"quantity": 2, "when": "next_period"})
    signed_in(anna).post(reverse("portal:cancel", args=[renewing.id]))
    assert Plan.objects.get(code="pro").subscription_set.get().status == "cancelled"
