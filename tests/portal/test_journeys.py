"""In a real browser at phone width, with JavaScript off."""

import re

import pytest
from playwright.sync_api import expect

from core import clock
from customers.links import portal_url
from portal.links import checkout_url
from subscriptions.models import Plan, PromoCode
from tests.portal.browsing import charged
from tests.story import day, roubles


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()
    assert page.locator("html").bounding_box()["width"] <= page.viewport_size["width"]


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def link_in(message):
    return next(word for word in message.text.split() if word.startswith("http"))


@pytest.mark.long_run
def test_checkout_failed_renewal_new_card_upgrade_cancel_and_resume(story, phone):
    story.plan("max", 2000)
    anna = story.customer()
    phone.goto(checkout_url(anna.id, Plan.objects.get(code="pro"), 1, clock.now()))
    says(phone, "1 March 2027")
    expect(phone.get_by_role("checkbox")).not_to_be_checked()
    phone.keyboard.press("Tab")
    phone.keyboard.press("Tab")
    phone.keyboard.press("Space")
    press(phone, "Pay RUB")
    phone.select_option("#later", "insufficient_funds")
    press(phone, "Pay with the test card")
    says(phone, "Payment received")
    consent = anna.customer.cards.get().consent
    assert (consent.amount, consent.interval, consent.ip_address) == (roubles(1000), "1 month", "127.0.0.1")
    assert "1,000.00 a month for “Pro”" in consent.wording

    story.run_to("03-01")
    assert anna.letters == ["02-01 receipt", "02-26 upcoming", "03-01 overdue"]
    phone.goto(link_in(anna.messages[-1]))
    says(phone, "there was not enough money on the card")
    says(phone, "access will close on 8 March 2027")
    press(phone, "Pay with MIR")
    says(phone, "The card was declined")

    phone.goto(link_in(anna.messages[1]))
    press(phone, "Replace the card")
    phone.get_by_role("checkbox").check()
    press(phone, "Go to the bank's page")
    press(phone, "Save the test card")
    says(phone, "Card saved")
    assert (anna.status, anna.subscription.paid_until) == ("active", day("04-01"))

    press(phone, "Manage the subscription")
    press(phone, "Change plan or seats")
    press(phone, "Email me a link")
    story.tick()
    phone.goto(link_in(anna.messages[-1]))
    phone.get_by_label("Max").check()
    press(phone, "See what it costs")
    says(phone, "To pay todayRUB\N{NBSP}1,000.00")
    press(phone, "Confirm the change")
    says(phone, "This invoice is paid")
    assert anna.subscription.plan.code == "max"

    phone.goto("/portal/")
    press(phone, "Cancel the subscription")
    press(phone, "Cancel the subscription")
    assert anna.subscription.cancel_on == day("04-01")
    phone.get_by_label("It costs too much").check()
    press(phone, "Send")
    assert anna.subscription.leaving_reason == "too_expensive"
    press(phone, "Back")
    press(phone, "Resume the subscription")
    says(phone, "On 1 April 2027 we will charge RUB\N{NBSP}2,000.00")


def test_paying_with_another_card_and_keeping_it_in_russian(story, phone):
    anna = story.subscriber("card", card=["card_expired"], language="ru", paid_until="02-01")
    story.tick()
    phone.goto(anna.invoices[0].pay_url)
    says(phone, "срок действия карты истёк")
    phone.get_by_role("checkbox").check()
    press(phone, "Оплатить другой картой")
    press(phone, "Оплатить тестовой картой")
    says(phone, "Оплата получена")
    assert (anna.status, anna.customer.cards.get(removed_at=None).is_chargeable) == ("active", True)


def amount_after(words, text):
    return float(re.search(rf"{words}\s*RUB\s([\d,]+\.\d\d)", text)[1].replace(",", ""))


@pytest.mark.long_run
def test_every_charge_equals_the_preview_or_reminder_before_it(story, phone):
    plan = story.metered_plan("api", 1000, included=100, tiers=[(200, "1"), (None, "0.5")], can_pause=True)
    story.add_on("disk", 200)
    PromoCode.objects.create(code="SPRING", percent=10, periods=3)
    anna, told = story.customer(), []

    def page_says(words):
        told.append(amount_after(words, phone.locator("main").inner_text()))

    def letter_says(kind):
        assert anna.messages[-1].kind == kind
        told.append(amount_after("we will charge", anna.messages[-1].text))

    def pause_until(last_day):
        phone.goto(portal_url(anna.id, clock.now()))
        press(phone, "Cancel the subscription")
        press(phone, "Pause it instead")
        phone.get_by_label("Resume on").fill(str(day(last_day)))
        press(phone, "Continue")
        press(phone, "Confirm the pause")

    phone.goto(checkout_url(anna.id, plan, 1, clock.now(), return_url="https://app.example.com/welcome"))
    phone.get_by_label("Disk: ").fill("2")
    phone.get_by_label("Promo code", exact=True).fill("spring")
    phone.keyboard.press("Enter")
    says(phone, "10% off by promo code SPRING")
    page_says("To pay today")
    phone.get_by_role("checkbox").check()
    press(phone, "Pay RUB")
    press(phone, "Pay with the test card")
    expect(phone.get_by_text("Return to the service")).to_have_attribute(
        "href", "https://app.example.com/welcome"
    )
    assert charged(anna) == told

    story.run_to("02-10")
    anna.use(300)
    phone.goto(portal_url(anna.id, clock.now()))
    press(phone, "Usage so far")
    says(phone, "300 used, 100 included")
    press(phone, "Back")
    press(phone, "Top up")
    phone.get_by_label("Amount").fill("500")
    press(phone, "Top up")
    page_says("Open")
    press(phone, "Pay with MIR")
    says(phone, "Balance topped up")
    story.run_to("02-28")
    letter_says("upcoming")
    story.run_to("03-02")
    assert charged(anna) == told

    pause_until("05-01")
    story.run_to("04-10")
    assert (anna.status, anna.subscription.access) == ("paused", "none")
    phone.goto(portal_url(anna.id, clock.now()))
    press(phone, "Resume now")
    page_says("To pay today")
    press(phone, "Resume now")
    story.tick(whole_beat=False)
    assert charged(anna) == told

    pause_until("05-20")
    story.run_to("05-19")
    letter_says("pause_ending")
    story.run_to("05-21")
    # With the code; the top-up; with usage, less the balance; the code's last period; the full price.
    assert charged(anna) == told == [1260, 500, 910, 1260, 1400]
    assert anna.status == "active"
