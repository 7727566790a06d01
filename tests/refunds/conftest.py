import threading
from contextlib import ExitStack

import pytest
from django.db import connection
from django.test import Client

from core import clock
from payments.attempts.followups import look_again
from payments.gateways.base import SavedCard, Subject
from payments.methods import cards
from payments.models import Consent
from sandbox import refunds as sandbox_refunds
from sandbox.models import TestCharge, TestRefund
from tests.story import roubles
from tests.support.gateways import FAKES
from tests.support.refunds import payments_of


class Sandbox:
    """The controls of a fake that these stories need, for the sandbox gateway."""

    name = "sandbox"

    def fail_next(self, fault, on):
        TestCharge.objects.update(refund_outcomes=[{"429": "refused"}.get(fault, fault)])

    def stall_next_refund(self):
        self.fail_next("pending", on="refund")

    def finish_refunds(self, *, succeed=True):
        TestRefund.objects.filter(state="pending").update(state="succeeded" if succeed else "failed")

    refund_in_cabinet = staticmethod(sandbox_refunds.refund_in_cabinet)

    def refunded(self, payment_id):
        return sum(each.amount for each in TestRefund.objects.filter(charge=payment_id, state="succeeded"))


class Sale:
    """A subscriber whose card paid 1,000 at this gateway on 1 March."""

    def __init__(self, story, gateway):
        self.gateway, self.payer = gateway, story.customer()
        if gateway.name == "sandbox":
            self.payer.save_card("ok")
        else:
            card = gateway.save_card()
            with self.payer.acting() as account:
                consent = account.add(Consent(source="page", given_at=account.now, wording="I agree"))
                cards.save(
                    account, gateway.name, SavedCard(card.token, card.customer, "MIR", card.last4), consent
                )
        self.payer.subscribe("pro", "card", paid_until="03-01")
        story.jump_to("03-01")
        story.tick()
        [self.payment] = payments_of(self.payer)
        self.id = self.payment.external_id

    def books(self):
        """What was refunded, in roubles: by the gateway's books, and by ours."""
        return self.gateway.refunded(self.id) / 100, payments_of(self.payer)[0].returned / 100

    def refund_in_cabinet(self, amount):
        self.gateway.refund_in_cabinet(self.id, roubles(amount))

    def prompt(self, subject=Subject.REFUND):
        assert look_again(self.gateway.name, [self.id, "unknown"], subject, clock.now()) == {self.id}


def billing_time():
    try:
        return clock.now()
    finally:
        if threading.current_thread() is not threading.main_thread():
            connection.close()


@pytest.fixture
def sell(story, settings):
    """Each real adapter is pointed at its fake on loopback."""
    with ExitStack() as stack:

        def sell_at(name, **options):
            if name == "sandbox":
                return Sale(story, Sandbox())

            def deliver(each):
                url = "/".join(filter(None, ("/callbacks", name, each.topic)))
                kind = each.headers.get("content-type", "application/json")
                reply = Client().post(url, each.body, kind, headers=each.headers, REMOTE_ADDR=each.sender)
                assert reply.status_code == 200

            fake = stack.enter_context(FAKES[name](billing_time, deliver))
            fake.currency = "RUB"
            adapter = {"class": fake.adapter, **fake.options(), "minimums": {"RUB": 100}, **options}
            settings.BILLING_GATEWAYS = {name: adapter}
            return Sale(story, fake)

        yield sell_at


@pytest.fixture(params=["sandbox", *FAKES])
def sale(request, sell):
    return sell(request.param)


@pytest.fixture
def sandbox_sale(sell):
    return sell("sandbox")
