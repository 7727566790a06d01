"""Using the customer pages as a person does: by the links and forms that they show."""

import re
from html import unescape
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.core import mail
from django.test import Client

from core import clock
from customers.links import letter_url, portal_url
from sandbox import gateway
from sandbox import models as gateway_books


class _Controls(HTMLParser):
    """Each link and button, as [label, address, the fields that it posts or None for a link]."""

    def __init__(self, html):
        super().__init__()
        self.found, self.labelling, self.action, self.fields = [], False, "", {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        given = dict(attrs)
        if tag == "form":
            self.action, self.fields = given.get("action", ""), {}
        elif tag == "input" and (given["type"] not in ("checkbox", "radio") or "checked" in given):
            self.fields[given["name"]] = given.get("value", "on" if "checked" in given else "")
        elif tag == "select":
            self.select = given["name"]
        elif tag == "option" and "selected" in given:
            self.fields[self.select] = given["value"]
        elif tag == "a":
            self.found.append(["", given["href"], None])
        elif tag == "button":
            own = {given["name"]: given["value"]} if "name" in given else {}
            self.found.append(["", given.get("formaction", self.action), self.fields | own])
        self.labelling = tag in ("a", "button")

    def handle_data(self, data):
        if self.labelling:
            self.found[-1][0] += data

    def handle_endtag(self, tag):
        self.labelling = False


class Tab:
    """A page as it was shown. Tabs that share `browser` share cookies."""

    def __init__(self, address, browser=None, fields=None):
        self.browser = browser or Client(enforce_csrf_checks=True, headers={"Accept-Language": "en"})
        response = self.browser.get(address) if fields is None else self.browser.post(address, fields)
        while response.status_code == 302:
            address = urljoin(address, response.url)
            response = self.browser.get(address)
        self.address, self.status, self.text = address, response.status_code, response.text

    def offers(self, label):
        return any(label in text for text, _address, _fields in _Controls(self.text).found)

    def press(self, label, **typed):
        assert self.offers(label), self.text
        _text, address, fields = next(one for one in _Controls(self.text).found if label in one[0])
        return Tab(urljoin(self.address, address), self.browser, None if fields is None else fields | typed)

    @property
    def words(self):
        """The text as it is read, on one line."""
        return " ".join(unescape(re.sub("<[^>]*>", " ", self.text)).split())

    def says(self, *phrases):
        assert [phrase for phrase in phrases if phrase not in self.words] == [], self.words
        return self

    def finish_at_gateway(self, outcome="ok", later=None):
        page = gateway.complete_page(self.address.rpartition("/")[2], outcome, later_outcomes=later)
        return Tab(page.order["return_url"], self.browser)


def portal_of(subscriber):
    return Tab(portal_url(subscriber.id, clock.now()))


def by_a_letters_link(subscriber):
    return Tab(letter_url(subscriber.customer, clock.now()))


def agreed(subscriber):
    return subscriber.customer.cards.get(removed_at=None).consent


def charged(subscriber):
    """In roubles, from the gateway's own books."""
    charges = gateway_books.TestCharge.objects.filter(customer_key=subscriber.id, decline="").order_by("pk")
    return [charge.amount / 100 for charge in charges]


def letters_to(address):
    return [letter for letter in mail.outbox if address in letter.to]


def link_sent_to(address):
    """In the latest letter."""
    assert letters_to(address)
    return re.search(r"http\S+", letters_to(address)[-1].body)[0]
