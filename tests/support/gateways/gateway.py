"""The books and the controls that all fakes share. Each fake adds only its gateway's wire format."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.support.gateways.server import FaultyServer


@dataclass
class Card:
    token: str
    customer: str
    last4: str = "0004"
    expiry: tuple = (2031, 8)
    active: bool = True
    is_account: bool = False


@dataclass
class Payment:
    id: str
    key: str  # the merchant's order id
    amount: int
    currency: str
    created_at: datetime
    live: bool
    status: str = "new"  # new, processing, held, paid, declined, cancelled or expired
    capture: bool = True
    by_sbp: bool = False
    wallet: str = ""
    description: str = ""
    customer: str = ""
    receipt: dict | None = None
    card: Card | None = None
    code: str = ""
    paid_at: datetime | None = None
    metadata: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)  # more that the gateway says of it

    @property
    def fee(self):
        return self.amount * 3 // 100


@dataclass
class Page:
    id: str
    url: str
    key: str
    saves_card: bool
    expires_at: datetime | None
    payment: Payment | None = None
    status: str = "open"  # open, done or closed
    details: dict = field(default_factory=dict)


@dataclass
class Refund:
    id: str
    payment: Payment
    amount: int
    created_at: datetime
    status: str  # pending, succeeded or failed
    details: dict


@dataclass
class Receipt:
    id: str
    key: str  # the merchant's order id
    kind: str  # payment, offset or refund
    amount: int
    body: dict
    payment: Payment | None
    refund: Refund | None
    status: str  # pending, issued or failed


@dataclass
class Dispute:
    id: str
    payment: Payment
    created_at: datetime
    status: str = "open"  # open, won or lost; at Stripe, an inquiry's too
    closed_at: datetime | None = None
    part: int = 0  # at CloudPayments, what is claimed if it is not the whole payment


@dataclass
class Delivery:
    body: bytes
    headers: dict  # names in lower case
    topic: str  # the last part of the callback URL, where the gateway needs one
    sender: str  # the address it would come from


class FakeGateway(FaultyServer):
    """Use it as a context manager. `clock()` gives the time; `deliver(delivery)` hands over a callback."""

    name = adapter = ""
    currency = "RUB"
    key_lifetime = timedelta(hours=24)
    # The gateway's codes for insufficient_funds, card_expired, permission_revoked and stolen.
    decline_codes: dict
    sbp_decline_codes = {}

    def __init__(self, clock=lambda: datetime.now(UTC), deliver=None, *, live=True, tls=None):
        self.clock, self.deliver, self.live = clock, deliver, live
        self.requires_receipts = False
        self.has_sbp = True
        # Whether `save_card` gives an account bound through SBP.
        self.saves_accounts = False
        # An SBP charge or refund is only accepted by its reply. Unless stalled, it finishes straight after that.
        self.sbp_is_late = True
        # An account that is bound while paying stays so until this is cleared.
        self.is_binding_slowly = False
        # A test has named a raw code, which the gateway's description need not list.
        self.has_own_codes = False
        # "held" until `deliver_callbacks`, "early" (before the reply to their call) or "never".
        self.callbacks = "held"
        self.outbox = []
        self.cards, self.payments, self.pages, self.refunds, self.disputes = {}, {}, {}, {}, {}
        self._numbers = count(7_000_001)
        self._declines = []
        self._answered_soon = []
        self.receipts, self._receipt_fates = {}, []
        self._replies = {}
        self._stall_charge = self._stall_refund = False
        super().__init__(tls)

    def options(self):
        """Keyword options for the class that `adapter` names."""
        return {"base_url": self.url, "live": self.live}

    # What payers, banks and the merchant's staff do.

    def save_card(self, customer="customer-1"):
        """A card saved earlier, with the `token` and the `customer` that charges must name."""
        card = Card(self.new_id("card"), customer, is_account=self.saves_accounts)
        self.cards[card.token] = card
        return card

    def decline_next(self, reason="insufficient_funds", times=1):
        """`reason` is a name in `decline_codes`, or a raw code."""
        self.has_own_codes |= reason not in self.decline_codes
        codes = self.decline_codes | (self.sbp_decline_codes if self.saves_accounts else {})
        self._declines += [codes.get(reason, reason)] * times

    def stall_next_charge(self):
        """Leave it processing until `finish_charges`."""
        self._stall_charge = True

    def finish_charges(self):
        for payment in list(self.payments.values()):
            if payment.status == "processing":
                self.authorise(payment, payment.card)
        self.after_work()

    def pay_page(self, url, *, token=True, wallet=""):
        """The payer submits a page, or opens an SBP link; returns False if it is shut. Without `token` nothing
        can be saved."""
        with self.lock:
            page = next(page for page in self.pages.values() if page.url == url)
            if not self.is_open(page):
                return False
            if wallet:
                page.payment.wallet = wallet
            self.submit(page, token and page.saves_card)
        self.after_work()
        return True

    def fail_receipt(self, payment_id):
        """The till could not register the payment's fiscal receipt."""
        payment = self.payments[payment_id]
        self.next_receipt("failed")
        self.new_receipt("payment", payment.amount, {}, payment)
        self.after_work()

    def next_receipt(self, status):
        """The till fails it, or leaves it pending until `finish_receipts`."""
        self._receipt_fates.append(status)

    def finish_receipts(self):
        for receipt in self.receipts.values():
            if receipt.status == "pending":
                receipt.status = "issued"
                self.announce_receipt(receipt)
        self.after_work()

    def take_payment(self, amount, key=""):
        """Money that was taken behind the merchant's back, such as by a link made in the cabinet."""
        payment = self.new_payment(key, amount, self.currency)
        self.authorise(payment, None)
        self.after_work()
        return payment

    def refund_in_cabinet(self, payment_id, amount):
        refund = self.new_refund(self.payments[payment_id], amount)
        self.after_work()
        return refund

    def stall_next_refund(self):
        """Leave it pending until `finish_refunds`."""
        self._stall_refund = True

    def finish_refunds(self, *, succeed=True):
        for refund in self.refunds.values():
            if refund.status == "pending":
                self.end_refund(refund, succeed=succeed)
        self.after_work()

    def open_dispute(self, payment_id):
        dispute = Dispute(self.new_id("dispute"), self.payments[payment_id], self.clock())
        self.disputes[dispute.id] = dispute
        self.announce_dispute(dispute)
        self.after_work()
        return dispute

    def close_dispute(self, dispute_id, *, won):
        dispute = self.disputes[dispute_id]
        dispute.status, dispute.closed_at = "won" if won else "lost", self.clock()
        self.announce_dispute(dispute)
        self.after_work()

    def deliver_callbacks(self, *, times=1, reverse=False):
        """Send what is held, and return it."""
        with self.lock:
            deliveries, self.outbox = self.outbox, []
        deliveries = (deliveries[::-1] if reverse else deliveries) * times
        for delivery in deliveries if self.deliver else ():
            self.deliver(delivery)
        return deliveries

    # The books.

    def charges(self):
        """Payments that took money, refunded or not."""
        return [payment for payment in self.payments.values() if payment.status == "paid"]

    def card_face(self, token):
        card = self.cards[token]
        return ("", None, None) if card.is_account else (card.last4, *card.expiry)

    def issued(self):
        """What the tax service has been told, like [("payment", 1000), ("refund", 300)]."""
        return [(each.kind, each.amount / 100) for each in self.receipts.values() if each.status == "issued"]

    def holds(self):
        return [payment for payment in self.payments.values() if payment.status == "held"]

    def refunded(self, payment_id, statuses=("succeeded",)):
        refunds = self.refunds.values()
        return sum(
            each.amount for each in refunds if each.payment.id == payment_id and each.status in statuses
        )

    # For the fakes themselves.

    def new_id(self, kind):
        return str(next(self._numbers))

    def new_payment(self, key, amount, currency, **details):
        payment = Payment(self.new_id("payment"), key, amount, currency, self.clock(), self.live, **details)
        self.payments[payment.id] = payment
        return payment

    def new_page(self, page_id, key, saves_card, expires_at, **details):
        self.pages[page_id] = Page(
            page_id, f"{self.url}/pay/{page_id}", key, saves_card, expires_at, **details
        )
        return self.pages[page_id]

    def is_open(self, page):
        return page.status == "open" and (page.expires_at is None or self.clock() < page.expires_at)

    def authorise(self, payment, card):
        """The issuer's decision."""
        payment.card = card
        if self._stall_charge:
            payment.status, self._stall_charge = "processing", False
            return
        if self._declines:
            payment.status, payment.code = "declined", self._declines.pop(0)
        else:
            payment.status, payment.code = "paid" if payment.capture else "held", ""
            payment.paid_at = self.clock()
        self.announce_payment(payment)
        self.register_payment(payment)

    def register_payment(self, payment):
        if payment.status == "paid" and payment.receipt:
            self.new_receipt("payment", payment.amount, payment.receipt, payment)

    def register_refund(self, refund):
        """A full refund that brings no receipt undoes the payment's."""
        body = refund.details.get("receipt") or (
            refund.amount == refund.payment.amount and refund.payment.receipt
        )
        if body and refund.status == "succeeded":
            self.new_receipt("refund", refund.amount, body, refund.payment, refund)

    def new_receipt(self, kind, amount, body, payment, refund=None, key=""):
        status = self._receipt_fates.pop(0) if self._receipt_fates else "issued"
        receipt = Receipt(
            self.new_id("receipt"), key or payment.key, kind, amount, body, payment, refund, status
        )
        self.receipts[receipt.id] = receipt
        if status != "pending":
            self.announce_receipt(receipt)
        return receipt

    def charge_saved(self, payment, card):
        payment.by_sbp = card.is_account
        if card.is_account and self.sbp_is_late and not self._stall_charge:
            payment.card, payment.status = card, "processing"
            self._answered_soon.append(lambda: self.authorise(payment, card))
        else:
            self.authorise(payment, card)

    def new_card_unless_declined(self, payment, saves_card):
        if not saves_card or self._declines:
            return None
        card = self.save_card(payment.customer)
        card.is_account = payment.by_sbp
        return card

    def refundable(self, payment):
        taken = payment.amount if payment.status == "paid" else 0
        return taken - self.refunded(payment.id, ("succeeded", "pending"))

    def new_refund(self, payment, amount, **details):
        assert 0 < amount <= self.refundable(payment)
        status, self._stall_refund = "pending" if self._stall_refund else "succeeded", False
        refund = Refund(self.new_id("refund"), payment, amount, self.clock(), status, details)
        if payment.by_sbp and self.sbp_is_late and status == "succeeded":
            refund.status = "pending"
            self._answered_soon.append(lambda: self.end_refund(refund, succeed=True))
        self.refunds[refund.id] = refund
        self.announce_refund(refund)
        self.register_refund(refund)
        return refund

    def end_refund(self, refund, *, succeed):
        refund.status = "succeeded" if succeed else "failed"
        self.announce_refund(refund)
        self.register_refund(refund)

    def recall(self, key):
        """The request and the reply first seen under an idempotency key, unless it is forgotten by now."""
        seen_at, request, reply = self._replies.get(key, (None, None, None))
        return (request, reply) if seen_at and self.clock() - seen_at < self.key_lifetime else (None, None)

    def remember(self, key, request, reply):
        first_seen_at = self._replies[key][0] if self.recall(key)[0] else self.clock()
        self._replies[key] = (first_seen_at, request, reply)

    def post(self, delivery):
        if self.callbacks != "never":
            self.outbox.append(delivery)

    def after_work(self):
        with self.lock:
            while self._answered_soon:
                self._answered_soon.pop(0)()
        if self.callbacks == "early":
            self.deliver_callbacks()

    def announce_dispute(self, dispute):
        """Most gateways do not."""
