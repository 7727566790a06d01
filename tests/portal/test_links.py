"""A link does what its holder expects, and no more."""

from datetime import timedelta

import pytest
from django.core import signing
from django.urls import reverse

from billing import cancellation, changes
from core import clock
from customers.links import portal_url
from dunning import brakes
from tests.portal.browsing import Tab, letters_to, link_sent_to
from tests.story import day, everything_stored

ANNA = "c1@example.com"


@pytest.fixture
def reminded(story):
    """Eight days after a reminder, with the renewal paid."""
    anna = story.subscriber("card", card=["ok"], paid_until="02-04")
    story.tick()
    anna.link = link_sent_to(ANNA)
    story.jump_to("02-04")
    story.tick()
    story.jump_to("02-09")
    return anna


@pytest.fixture
def debtor(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"], paid_until="02-01")
    story.tick()
    return anna


def two_part_link(subscriber, lifetime):
    """As version 0.1.0 mailed them."""
    token = [subscriber.id.hex, int((clock.now() + lifetime).timestamp())]
    return f"/portal/enter/{signing.Signer(salt='portal').sign_object(token)}"


@pytest.mark.parametrize("kind", ["reminder", "two parts", "two parts, about to expire"])
def test_a_letters_link_commits_the_customer_to_nothing(client, reminded, kind):
    lifetime = timedelta(days=2) if kind == "two parts" else timedelta(minutes=5)
    link = reminded.link if kind == "reminder" else two_part_link(reminded, lifetime)
    reminded.do(changes.change, plan=None, quantity=2, next_period=True)
    reminded.do(cancellation.cancel)
    assert "Subscription and billing" in client.get(link, follow=True).text
    before = everything_stored()
    fields = {"name": "X", "email": "x@example.com", "language": "en", "plan": "pro", "quantity": 100}
    addresses = [
        reverse(f"portal:{name}", args=[reminded.subscription.id])
        for name in ("change", "undo_change", "method", "resume", "return")
    ]
    for address in ["/portal/details", *addresses]:
        assert client.post(address, {**fields, "collection": "card", "consent": "on"}).status_code == 403
    assert everything_stored() == before


def test_a_letters_link_replaces_and_removes_the_card_and_cancels_for_ten_days(story, reminded):
    home = Tab(reminded.link)
    assert (
        "Card saved" in home.press("Replace the card").press("Go to", consent="on").finish_at_gateway().text
    )
    home.press("Remove the card").press("Remove the card")
    home.press("Cancel the subscription").press("Cancel the subscription")
    assert not reminded.customer.cards.filter(removed_at=None).exists()
    assert reminded.subscription.cancel_on == day("03-04")
    story.jump_to("02-11")
    assert "has expired" in Tab(reminded.link).text


def test_more_seats_take_a_fresh_sign_in_which_leads_back_to_the_form(story, reminded):
    asked = Tab(reminded.link).press("Change plan or seats").press("Email me a link")
    story.tick()
    form = Tab(link_sent_to(ANNA), asked.browser)
    form.press("See what it costs", quantity=2).press("Confirm the change")
    assert reminded.subscription.quantity == 2


def test_a_letter_opened_later_keeps_the_power_of_a_sign_in_only_while_that_is_fresh(story, reminded):
    browser = Tab(portal_url(reminded.id, clock.now())).browser
    assert Tab(reminded.link, browser).press("Change the details").offers("Save")
    story.jump_to("02-10")
    assert not Tab(reminded.link, browser).press("Change the details").offers("Save")


def test_a_read_only_key_gets_no_link_that_cancels(reader, debtor):
    (letter,) = reader.items("/customers/c1/messages")
    pay_url = reader.get("/customers/c1/access")["pay_url"]
    assert [word for word in letter["text"].split() if word.startswith("http")] == [pay_url]
    before, page = everything_stored(), Tab(pay_url)
    Tab(f"{pay_url}/cancel", page.browser, fields={})
    assert everything_stored() == before


def test_staff_who_may_not_act_for_customers_see_no_key_in_a_letter(staff, debtor, settings):
    page = reverse("admin:notifications_message_change", args=[debtor.messages[0].pk])
    key = link_sent_to(ANNA).partition("?key=")[2]
    assert key in staff("manager").read(page)
    assert key not in staff("accountant").read(page)
    settings.BILLING_URL = "https://moved.example.com"
    assert debtor.invoices[0].token not in staff("read-only").read(page)


def test_cancelling_from_a_payment_link_takes_a_sign_in_one_click_away(story, debtor):
    asked = Tab(debtor.invoices[0].pay_url).press("Cancel the subscription").press("Email me a link")
    story.tick()
    assert debtor.status != "cancelled"
    Tab(link_sent_to(ANNA), asked.browser).press("Cancel the subscription")
    assert debtor.status == "cancelled"


def test_an_overdue_letters_link_cancels_for_ten_days_and_pays_for_ever(story, debtor):
    link = link_sent_to(ANNA)
    page = Tab(link)
    assert page.address == debtor.invoices[0].pay_url
    assert Tab(f"{page.address}/cancel", page.browser, fields={}).status == 403, "a forged request"
    assert "It ends at once" in page.press("Cancel the subscription").text
    for spoilt in (link[:-3], link):
        story.jump_to("02-11")
        page = Tab(spoilt)
        assert page.offers("Pay with another card")
        assert page.press("Cancel the subscription").offers("Email me a link")


def test_another_customers_key_or_visit_adds_nothing_to_a_payment_link(story, debtor):
    other = portal_url(story.customer().id, clock.now())
    page = Tab(f"{debtor.invoices[0].pay_url}?key={other.rpartition('/')[2]}", Tab(other).browser)
    assert page.press("Cancel the subscription").offers("Email me a link")


def test_a_letter_for_an_accounts_department_only_pays(story):
    firm = story.subscriber("transfer", paid_until="02-05")
    story.tick()
    assert link_sent_to(ANNA) == firm.invoices[0].pay_url


def test_a_payment_link_does_not_spend_the_saved_card_on_what_is_paid_by_link(story):
    anna = story.subscriber("link", card=["ok"], paid_until="02-01")
    story.tick()
    pay_url = anna.invoices[0].pay_url
    for link in (pay_url, link_sent_to(ANNA)):
        page = Tab(link)
        Tab(pay_url, page.browser, fields={"retry": "1"})
        assert (anna.charges, "••••" in page.text) == ([], False)

    asked = page.press("Sign in to pay with the saved card").press("Email me a link")
    story.tick()
    page = Tab(link_sent_to(ANNA), asked.browser)
    assert Tab(pay_url, page.browser, fields={"retry": "1"}).status == 403, "a forged request"
    page.press("Pay with MIR")
    assert anna.charges == ["02-01 ok"]


def test_any_billing_contact_gets_a_sign_in_link_of_their_own(story):
    story.customer(extra_emails=["Books@example.com", "o'neil@example.com"])
    story.customer(extra_emails=["books@example.com.au"])
    for minute in range(6):
        story.jump_to(f"02-01 12:0{minute}")
        Tab("/portal/").press("Email me a link", email="o'neil@example.com")
    Tab("/portal/").press("Email me a link", email="books@EXAMPLE.com")
    story.tick()
    assert [letter.to for letter in letters_to("Books@example.com")] == [["Books@example.com"]]
    assert [len(letters_to(one)) for one in (ANNA, "books@example.com.au", "o'neil@example.com")] == [0, 0, 5]
    assert Tab(link_sent_to("Books@example.com")).press("Change the details").offers("Save")


def test_a_contact_who_is_removed_loses_their_links_and_their_visit(story, api):
    anna = story.subscriber("card", card=["ok"], paid_until="02-04", extra_emails=["left@example.com"])
    story.tick()
    link = link_sent_to("left@example.com")
    api.call("PATCH", "/customers/c1", {"extra_emails": ["left@example.com", "new@example.com"]})
    form = Tab(link).press("Remove the card")

    api.call("PATCH", "/customers/c1", {"extra_emails": ["new@example.com"]})
    assert "Nothing was changed" in form.press("Remove the card").text
    assert "has expired" in Tab(link).text
    assert anna.customer.cards.get().is_chargeable


def test_a_payment_link_does_not_replace_a_card_that_works(story):
    anna = story.subscriber("link", card=["ok"], paid_until="02-01")
    story.tick()
    card, pay_url = anna.customer.cards.get(), anna.invoices[0].pay_url
    Tab(pay_url).press("Pay by card", consent="on").finish_at_gateway()
    assert list(anna.customer.cards.filter(removed_at=None)) == [card]
    assert (anna.invoices[0].status, anna.subscription.collection) == ("paid", "link")


def test_a_payment_link_keeps_a_card_in_place_of_one_that_was_declined(debtor):
    card = debtor.customer.cards.get()
    Tab(debtor.invoices[0].pay_url).press("Pay with another card", consent="on").finish_at_gateway()
    assert debtor.customer.cards.get(removed_at=None) != card


def test_after_a_suspension_only_a_letters_link_tries_the_card_again(story):
    anna = story.subscriber("card", card=["insufficient_funds"], paid_until="02-01", policy="three-strikes")
    story.run_to("02-03")
    before = anna.charges
    Tab(anna.invoices[0].pay_url, fields={"retry": "1"})
    assert (anna.status, anna.charges) == ("suspended", before)
    Tab(link_sent_to(ANNA)).press("Pay with MIR")
    assert len(anna.charges) == len(before) + 1


def test_a_customer_signs_in_and_cancels_while_billing_is_paused(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-02")
    story.subscriber("transfer", paid_until=None)
    brakes.pause("Checking the books", now=clock.now(), actor="test")
    Tab("/portal/").press("Email me a link", email=ANNA)
    story.jump_to("02-01 12:01")
    story.tick()
    assert (anna.letters, letters_to("c2@example.com")) == (["02-01 portal_link"], [])
    Tab(link_sent_to(ANNA)).press("Cancel the subscription").press("Cancel the subscription")
    story.jump_to("02-02")
    brakes.resume()
    story.tick()
    assert (anna.status, anna.charges) == ("cancelled", [])
