"""The real engine, with one gateway's fake on loopback calling back through the real view."""

import threading
from contextlib import ExitStack

import pytest
from django.conf import settings as django_settings
from django.db import connections
from django.test import RequestFactory

from api.callbacks import receive
from core import clock
from payments.attempts import pages
from payments.gateways.base import SavedCard
from payments.methods import cards
from payments.models import Attempt, Consent, Payment
from tests.support.factories import PlanFactory
from tests.support.gateways import FAKES


class Till:
    def __init__(self, name, story):
        self.name, self.story = name, story
        self.fake = FAKES[name](_own_connection(clock.now), _own_connection(self.call_back))

    def options(self, **changes):
        return {"class": self.fake.adapter, **self.fake.options(), **changes}

    def turn_on_receipts(self, **choices):
        self.fake.requires_receipts = True
        options = self.options(receipts={"tax_system": "osn", **choices})
        django_settings.BILLING_GATEWAYS = {**django_settings.BILLING_GATEWAYS, self.name: options}

    def call_back(self, delivery):
        headers = dict(delivery.headers)
        content_type = headers.pop("content-type", "application/json")
        request = RequestFactory().generic(
            "POST", "/", delivery.body, content_type, headers=headers, REMOTE_ADDR=delivery.sender
        )
        assert receive(request, name=self.name, topic=delivery.topic).status_code == 200

    def subscriber(self, collection="card", **fields):
        """Renews on 1 March for 1,000. Paying by card, they have one saved at this gateway."""
        plan = "pro" if self.fake.currency == "RUB" else "pro-usd"
        subscriber = self.story.customer(currency=self.fake.currency, **fields)
        if collection == "card":
            self.save_card(subscriber)
        subscriber.subscribe(plan, collection, paid_until="03-01")
        return subscriber

    def save_card(self, subscriber, card=None):
        card = card or self.fake.save_card(f"cus_{subscriber.external_id}")
        with subscriber.acting() as account:
            consent = account.add(Consent(source="sandbox", given_at=account.now))
            face = {"kind": "sbp", "bank": "Т-Банк"} if card.is_account else {"last4": "0004"}
            cards.save(account, self.name, SavedCard(card.token, card.customer, **face), consent)
        return card

    def open_page(self, subscriber, *, pay=True, save=False, by_sbp=None):
        """For SBP, the link that our own page would show."""
        address = pages.open_page(
            subscriber.id,
            now=clock.now(),
            return_url="https://billing.example/back/{attempt}",
            by_sbp=self.fake.saves_accounts if by_sbp is None else by_sbp,
            invoice_id=subscriber.invoices[-1].id if pay else None,
            consent=Consent(source="page", given_at=clock.now(), wording="I agree") if save else None,
        )
        is_ours = address.startswith("https://billing.example/back/")
        return Attempt.objects.get(pk=address.rpartition("/")[2]).url if is_ours else address

    def hear(self, **delivery):
        """Deliver the callbacks that are held, and let the engine act on them."""
        self.fake.deliver_callbacks(**delivery)
        self.story.tick()

    def agreed_charges(self):
        """How many charges there are, once the gateway's books and ours are found to be the same."""
        ours = Payment.objects.filter(gateway=self.name).values_list("external_id", "amount")
        assert sorted(ours) == sorted((charge.id, charge.amount) for charge in self.fake.charges())
        return len(ours)


def _own_connection(function):
    """The fake serves each request in a new thread, which must not leave a database connection behind."""

    def call(*arguments):
        try:
            return function(*arguments)
        finally:
            if threading.current_thread() is not threading.main_thread():
                connections.close_all()

    return call


@pytest.fixture
def open_till(story, settings):
    """Put a gateway's fake into the settings, after any opened before it."""
    settings.BILLING_GATEWAYS = {}
    PlanFactory(code="pro-usd", name="Pro", price=100_000, currency="USD")
    with ExitStack() as stack:

        def open_one(name):
            till = Till(name, story)
            stack.enter_context(till.fake)
            settings.BILLING_GATEWAYS = {**settings.BILLING_GATEWAYS, name: till.options()}
            return till

        yield open_one


@pytest.fixture(params=FAKES)
def till(request, open_till):
    return open_till(request.param)


@pytest.fixture(params=["yookassa", "cloudpayments", "stripe"])
def listing_till(request, open_till):
    return open_till(request.param)


@pytest.fixture(params=["yookassa", "tbank", "cloudpayments"])
def sbp_till(request, open_till):
    """Its subscribers have accounts, and its pages are links for SBP."""
    till = open_till(request.param)
    till.fake.saves_accounts = True
    return till
