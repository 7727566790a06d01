"""A new address is confirmed from that address, and announced to the old one."""

from datetime import timedelta

import pytest
from django.core import mail

from backfills.personal_data import anonymising
from core import clock
from customers.links import portal_url
from tests.portal.browsing import Tab, letters_to, link_sent_to
from tests.story import everything_stored

OLD, NEW = "c1@example.com", "new@example.com"


@pytest.fixture
def anna(story):
    return story.customer(extra_emails=["books@example.com"])


def ask_for(story, subscriber, email, **more):
    form = Tab(portal_url(subscriber.id, clock.now())).press("Change the details")
    page = form.press("Save", email=email, **more)
    story.tick()
    return page


def test_the_address_changes_only_once_its_owner_presses_the_button(story, anna):
    home = ask_for(story, anna, NEW, address="Tver")
    assert (anna.customer.email, anna.customer.address, NEW in home.text) == (OLD, "Tver", True)
    assert [letter.to for letter in mail.outbox] == [[NEW], [OLD, "books@example.com"]]
    assert NEW in letters_to(OLD)[0].body

    form = Tab(link_sent_to(NEW))
    assert anna.customer.email == OLD
    for _press in range(2):
        assert "is confirmed" in form.press("Confirm the address").text
    story.tick()
    assert anna.customer.email == NEW
    assert [letter.subject for letter in letters_to(OLD)[1:]] == ["Your email address was changed"]
    assert Tab("/portal/", form.browser).offers("Email me a link")


@pytest.mark.parametrize(
    "why", ["a day passed", "replaced", "called off", "changed by API", "contact removed"]
)
def test_a_confirmation_that_was_overtaken_changes_nothing(story, api, anna, why):
    ask_for(story, anna, NEW)
    form = Tab(link_sent_to(NEW))
    if why == "a day passed":
        story.jump_to("02-02")
    elif why == "replaced":
        ask_for(story, anna, "other@example.com")
    elif why == "called off":
        Tab(link_sent_to(OLD)).press("Keep the present address")
    else:
        change = {"email": "api@example.com"} if why == "changed by API" else {"extra_emails": []}
        api.call("PATCH", "/customers/c1", change)
    assert form.press("Confirm the address").status == 410
    assert anna.customer.email != NEW


def test_the_form_cannot_flood_a_stranger(story, anna):
    pages = [ask_for(story, anna, NEW, address=f"House {n}") for n in range(6)]
    assert len(letters_to(NEW)) == 5
    assert ("Too many tries" in pages[-1].text, "House 5" in pages[-1].text) == (True, True)


def test_a_read_only_key_cannot_confirm(story, reader, anna):
    ask_for(story, anna, NEW)
    token = link_sent_to(NEW).rpartition(":")[2]
    assert token not in str(reader.items("/customers/c1/messages"))


def test_the_new_address_takes_over_signing_in_at_once(story, anna):
    overtaken = portal_url(anna.id, clock.now() - timedelta(hours=1))
    Tab(overtaken).press("Email me a link")
    story.tick()
    old_link = link_sent_to(OLD)
    ask_for(story, anna, NEW)
    Tab(link_sent_to(NEW)).press("Confirm the address")
    Tab(old_link).press("Email me a link")
    story.tick()
    assert Tab(link_sent_to(NEW)).offers("Change the details")


def test_anonymising_erases_an_address_that_was_only_asked_for(story, anna):
    ask_for(story, anna, NEW)
    anonymising.anonymise(anna.id, now=clock.now(), actor="test")
    assert [table for table, row in everything_stored() if NEW in row or OLD in row] == []
