"""In a real browser at phone width, with JavaScript off."""

from playwright.sync_api import expect

from core import clock
from portal.links import checkout_url
from subscriptions.models import Plan
from tests.story import day, roubles


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()
    assert page.locator("html").bounding_box()["width"] <= page.viewport_size["width"]


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def link_in(message):
    return next(word for word in message.text.split() if word.startswith("http"))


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

    press(phone, "Back")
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
