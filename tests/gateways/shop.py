"""The harness of the contract suite: an adapter, its gateway, and calls made as the engine makes them.

To put another gateway through the suite, add it to `HARNESSES`. Its entry takes a clock and is a context
manager with the controls of `FakeGateway`. Tests that reach for HTTP use the `remote_shop` fixture instead.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pkgutil import resolve_name
from uuid import uuid4

import pytest

from payments.gateways.base import (
    STAYS_OPEN,
    Callback,
    Method,
    Order,
    Outcome,
    Purpose,
    ReceiptLine,
    RefundOrder,
    SavedCard,
    Trace,
)
from payments.gateways.records import BookedPayment, RefundState
from tests.gateways.sandbox_harness import SandboxHarness
from tests.support.gateways import FAKES

WITH_SBP = ("yookassa", "tbank", "cloudpayments")
HARNESSES = {**FAKES, "sandbox": SandboxHarness}
START = datetime(2027, 3, 1, 7, 0, tzinfo=UTC)
PRICE = 99_010
DESCRIPTION = "ООО «Ромашка»: Team & Pro, 1–31 марта"


class Shop:
    def __init__(self, harness, **settings):
        self.now = START
        self.fake = harness(lambda: self.now, **settings)
        self._sent = {}
        self.configure()

    def configure(self, **options):
        self.gateway = resolve_name(self.fake.adapter)(**self.fake.options() | options)

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def order(self, amount=PRICE, **changes):
        lines = (ReceiptLine(DESCRIPTION, amount, "22"),) if amount else ()
        urls = "https://billing.example/callbacks/x", "https://billing.example/back"
        payer = str(uuid4()), "payer@example.com", "ru"
        return replace(
            Order(str(uuid4()), amount, self.fake.currency, DESCRIPTION, *payer, lines, *urls), **changes
        )

    def card(self):
        card = self.fake.save_card()
        return SavedCard(card.token, card.customer)

    def trace(self, request):
        return replace(self._sent[request.key], now=self.now)

    def charge(self, order, card=None):
        card, reference = card or self.card(), ""
        if self.gateway.charges_in_two_steps:
            prepared = self.gateway.prepare_charge(order, card)
            if prepared.outcome is not Outcome.PREPARED:
                return prepared
            reference = prepared.reference
        result = self.gateway.charge(order, card, reference)
        self._note(order, result.reference or reference)
        return result

    def resolve(self, order):
        return self.gateway.resolve_charge(order, self.trace(order))

    def settle(self, order, card):
        """Poll for an hour, replaying whenever the adapter says NOT_FOUND, however old the order."""
        for _ in range(8):
            result = self.resolve(order)
            if result.outcome is Outcome.NOT_FOUND:
                result = self.gateway.charge(order, card, self.trace(order).reference)
                self._note(order, result.reference)
            if result.outcome is not Outcome.IN_DOUBT:
                break
            self.wait(minutes=8)
        return result

    def open_page(self, order, purpose):
        page = self.gateway.open_page(order, purpose, self.now + timedelta(hours=1))
        self._note(order, page.reference)
        return page

    def page(self, purpose=Purpose.PAY):
        order = self.order(0 if purpose is Purpose.SAVE else PRICE)
        page = self.open_page(order, purpose)
        assert page.outcome is Outcome.OPEN, page
        return order, page.url

    def look(self, order, purpose=Purpose.PAY, *, close=False):
        return self.gateway.resolve_page(order, purpose, self.trace(order), close=close)

    def payment(self):
        result = self.charge(self.order())
        return BookedPayment(result.payment_id, result.amount, result.currency, self.now)

    def refund_order(self, payment, amount):
        return RefundOrder(
            str(uuid4()), payment, amount, "payer@example.com", (ReceiptLine("Team", amount, "22"),)
        )

    def refund(self, refund):
        result = self.gateway.refund(refund)
        self._note(refund, result.refund_id)
        return result

    def resolve_refund(self, refund):
        return self.gateway.resolve_refund(refund, self.trace(refund))

    def settle_refund(self, refund):
        for _ in range(8):
            result = self.resolve_refund(refund)
            if result.state is RefundState.NOT_FOUND:
                result = self.refund(refund)
            if result.state is not RefundState.IN_DOUBT:
                break
            self.wait(minutes=8)
        return result

    def hints(self, **delivery):
        return [
            self.gateway.read_callback(callback(each)) for each in self.fake.deliver_callbacks(**delivery)
        ]

    def _note(self, request, reference):
        first = self._sent.get(request.key) or Trace("", "", self.now, self.now, self.now)
        self._sent[request.key] = replace(
            first, reference=reference or first.reference, last_sent_at=self.now
        )


class SbpShop(Shop):
    """Pays by SBP, whose results come late: it asks once more about what was accepted, and waits out a link."""

    def __init__(self, harness, **settings):
        super().__init__(harness, **settings)
        self.fake.saves_accounts = True
        self.fake.decline_codes = self.fake.decline_codes | self.fake.sbp_decline_codes

    def order(self, amount=PRICE, **changes):
        return super().order(amount, method=Method.SBP, **changes)

    def card(self):
        return replace(super().card(), kind=Method.SBP)

    def charge(self, order, card=None):
        result = super().charge(order, card)
        return self.resolve(order) if result.code in ("pending", "FORM_SHOWED", "Pending") else result

    def page(self, purpose=Purpose.PAY):
        if purpose is Purpose.SAVE and not self.gateway.sbp.binds_without_paying:
            pytest.skip("this gateway binds an account only while paying")
        return super().page(purpose)

    def look(self, order, purpose=Purpose.PAY, *, close=False):
        if (result := super().look(order, purpose, close=close)).code != STAYS_OPEN:
            return result
        self.wait(minutes=75)
        return super().look(order, purpose, close=close)

    def refund(self, refund):
        result = super().refund(refund)
        return self.resolve_refund(refund) if result.state is RefundState.PENDING else result


def callback(delivery, **changes):
    return replace(Callback(delivery.body, delivery.headers, delivery.topic, delivery.sender), **changes)


def with_refund(payment, result):
    return replace(payment, refunds={**payment.refunds, result.refund_id: result.amount})
