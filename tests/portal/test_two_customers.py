"""One browser, two customers: every form acts on the one that it was shown for, and names them."""

import pytest

from core import clock
from customers.links import portal_url
from tests.portal.browsing import Tab
from tests.story import everything_stored


@pytest.fixture
def anna(story):
    return story.subscriber("card", card=["ok"], name="Anna")


@pytest.fixture
def boris(story):
    return story.subscriber("card", card=["ok"], name="Boris")


def enter(subscriber, browser=None):
    return Tab(portal_url(subscriber.id, clock.now()), browser)


def has_card(subscriber):
    return subscriber.customer.cards.filter(removed_at=None).exists()


def test_a_form_shown_before_the_second_sign_in_acts_on_the_first_customer(anna, boris):
    browser = enter(anna).browser
    removal, details = Tab("/portal/card/remove", browser), Tab("/portal/details", browser)
    enter(boris, browser)
    back = [removal.press("Remove the card"), details.press("Save", address="Tver")]
    assert (has_card(anna), has_card(boris)) == (False, True)
    assert (anna.customer.address, boris.customer.address, boris.customer.name) == ("Tver", "", "Boris")
    assert all("Anna" in page.text for page in back)


def test_every_link_of_the_first_tab_stays_with_its_customer(anna, boris):
    home = enter(anna)
    enter(boris, home.browser)
    for label in ("Change plan", "Way of paying", "Cancel the", "Replace the", "Remove the", "Change the"):
        page = home.press(label)
        back = page.press("Keep the" if label == "Cancel the" else "Back")
        for shown in (page, back):
            assert ("Anna" in shown.text, "Boris" in shown.text) == (True, False), label
    saved = home.press("Replace the card").press("Go to", consent="on").finish_at_gateway()
    assert ("Card saved" in saved.text, anna.customer.cards.count(), boris.customer.cards.count()) == (
        True,
        2,
        1,
    )
    assert "Anna" in home.press("Русский").text


def test_signing_out_ends_one_visit_and_its_forms_do_not_fall_to_the_other(anna, boris):
    home = enter(anna)
    removal = home.press("Remove the card")
    enter(boris, home.browser)
    assert home.press("Sign out").offers("Still signed in: Boris")
    assert "Nothing was changed" in removal.press("Remove the card").text
    assert (has_card(anna), has_card(boris)) == (True, True)


def test_a_form_that_names_nobody_or_a_stranger_changes_nothing(story, client, anna, boris):
    stranger = story.subscriber("card", card=["ok"])
    for subscriber in (anna, boris):
        enter(subscriber, client)
    before = everything_stored()
    for fields in ({}, {"customer": stranger.id.hex}, {"customer": "nonsense"}):
        assert client.post("/portal/card/remove", fields).status_code == 302
    assert everything_stored() == before


def test_the_forms_of_a_payment_page_name_the_payer(story):
    firm = story.subscriber("transfer", paid_until="02-01", name="Romashka")
    story.tick()
    page = Tab(firm.invoices[0].pay_url)
    assert all("Romashka" in page.press(label).text for label in ("We have paid", "We need a few days"))
