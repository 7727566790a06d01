"""Paying by SBP as a customer does, at the test gateway."""

import pytest

from core import clock
from payments.models import Attempt
from portal import links
from sandbox import gateway
from sandbox.models import TestPage
from subscriptions.models import Plan
from tests.support.browser import PHONE, serious_findings


def checkout_url(subscriber, plan):
    return links.checkout_url(subscriber.id, Plan.objects.get(code=plan), 1, clock.now())


def confirm_in_bank(outcome="ok", **more):
    gateway.complete_page(TestPage.objects.get(outcome="").token, outcome, **more)


@pytest.mark.long_run
def test_a_phone_gets_a_button_and_a_desktop_a_code_that_notices_the_payment(story, open_window):
    anna, boris = story.customer(), story.subscriber("link")
    phone = open_window(viewport=PHONE, java_script_enabled=False)
    phone.goto(checkout_url(anna, "pro"))
    phone.get_by_role("checkbox").check()
    phone.get_by_role("button", name="Pay by SBP").click()
    assert not phone.get_by_role("img", name="QR code for SBP").is_visible()
    phone.get_by_role("link", name="Open your bank's app").click()
    phone.get_by_role("button", name="Confirm in the test bank").click()
    phone.get_by_text("Your account in Test Bank is linked").wait_for()
    assert (anna.status, anna.subscription.collection) == ("active", "card")
    assert "the same goes for my bank account" in anna.customer.cards.get().consent.wording

    story.run_to("02-27")
    desktop = open_window(viewport={"width": 1280, "height": 800})
    desktop.goto(boris.invoices[0].pay_url)
    desktop.get_by_role("button", name="Pay by SBP").click()
    desktop.get_by_role("img", name="QR code for SBP").wait_for()
    assert not desktop.get_by_role("link", name="Open your bank's app").is_visible()
    shown = desktop.url
    desktop.wait_for_event("requestfinished", lambda request: request.resource_type == "fetch")
    assert (desktop.url, serious_findings(desktop)) == (shown, [])
    confirm_in_bank("lost_reply")
    desktop.get_by_role("heading", name="Payment received").wait_for()
    assert (boris.invoices[0].status, boris.customer.cards.count()) == ("paid", 0)


def test_an_account_is_linked_in_the_portal_named_there_and_removed(story, signed_in, api):
    anna = story.subscriber("link")
    portal, form = signed_in(anna), f"/portal/card?customer={anna.id.hex}&sbp=1"
    assert "Link my bank account through SBP" in portal.get(form).text
    waiting = portal.post(form, {"consent": "on", "customer": anna.id.hex}).url
    assert "QR code for SBP" in portal.get(waiting).text
    confirm_in_bank()
    assert "Account linked" in portal.get(waiting).text
    home = portal.get("/portal/").text
    assert ("Account in Test Bank" in home, "to your bank account" in home, "to your card" in home) == (
        True,
        True,
        False,
    )
    assert (
        api.get(f"/customers/{anna.external_id}")["card"].items()
        >= {"kind": "sbp", "bank": "Test Bank"}.items()
    )
    assert "Remove the account?" in portal.get(f"/portal/card/remove?customer={anna.id.hex}").text


def test_a_trial_links_an_account_only_with_consent(story, client):
    story.plan("trial", 1000, trial_days=7)
    anna = story.customer()
    url = checkout_url(anna, "trial")
    assert "Link an account through SBP" in client.get(url).text
    assert (client.post(url, {"sbp": "1"}).status_code, Attempt.objects.count()) == (400, 0)
    waiting = client.post(url, {"sbp": "1", "consent": "on"}).url
    confirm_in_bank()
    assert "Your trial has started" in client.get(waiting).text
    assert anna.customer.cards.get().kind == "sbp"


def test_the_payer_is_told_before_and_after_that_an_account_may_not_be_linked(story, client):
    anna = story.subscriber("link")
    story.jump_to("02-27")
    story.tick(whole_beat=False)
    url = anna.invoices[0].pay_url
    assert "Not every bank lets an account be linked" in client.get(url).text
    waiting = client.post(url, {"sbp": "1", "consent": "on"}).url
    confirm_in_bank(gives_token=False)
    assert "could not be saved" in client.get(waiting).text


def test_a_link_that_cannot_be_shut_is_led_back_to_and_hidden_once_it_is_not_needed(story, open_till, client):
    anna = open_till("yookassa").subscriber("link")
    story.jump_to("02-27")
    story.tick(whole_beat=False)
    url = anna.invoices[0].pay_url
    page = client.get(url).text
    assert ("Pay on the bank" in page, "Pay by card" in page) == (True, False)
    waiting = client.post(url, {"sbp": "1"}).url
    assert client.post(url).url == waiting
    assert "cannot be called off" in client.get(waiting).text
    anna.pay()
    assert "no longer needed" in client.get(waiting).text


def test_the_api_saves_a_test_account(story, api):
    anna = story.customer()
    saved = api.call(
        "PUT", f"/sandbox/customers/{anna.external_id}/card", {"kind": "sbp", "outcomes": ["slow_ok"]}
    )
    assert (saved["kind"], str(anna.customer.cards.get().bank)) == ("sbp", "Test Bank")
