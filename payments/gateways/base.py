"""What the engine asks of a gateway, and the one vocabulary in which all gateways answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TYPE_CHECKING

from payments.gateways.records import (
    BookedPayment,
    ReceiptNotice,
    ReceiptResult,
    RefundResult,
    RefundState,
    ReportedDispute,
    TakenPayment,
)

if TYPE_CHECKING:
    from payments.gateways.receipts import Till

# Every page is opened for this long.
PAGE_LIFETIME = timedelta(hours=1)


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    DECLINED = "declined"
    # A definite refusal that is not the payer's fault. No money moved, and none will.
    NOT_SENT = "not_sent"
    # Money may have moved or may yet move.
    IN_DOUBT = "in_doubt"
    # The gateway shows no trace of the order. That alone does not prove that it never arrived.
    NOT_FOUND = "not_found"
    # The first of two calls is done and `reference` must be stored before the second.
    PREPARED = "prepared"
    # A hosted page is waiting for the payer.
    OPEN = "open"
    # A hosted page was paid, and the money waits on the payer's card for `capture` or `release`.
    HELD = "held"
    # A hosted page was left unpaid.
    EXPIRED = "expired"


# The code of an EXPIRED page that was paid, and whose money went back to the payer without being taken.
RELEASED = "released"
# The code of a charge in doubt that the gateway still does not know, long after it was last sent.
NO_TRACE = "no_trace"
# The code of an OPEN page that the gateway will not shut. It can take money until its lifetime ends.
STAYS_OPEN = "stays_open"
# The code of a page that SUCCEEDED in taking money, while the payer's bank has yet to bind the account.
BINDING = "binding"


class Advice(StrEnum):
    RETRY_LATER = "retry_later"
    NEEDS_CUSTOMER = "needs_customer"
    NEVER_AGAIN = "never_again"


class Decline(StrEnum):
    INSUFFICIENT_FUNDS = "insufficient_funds"
    LIMIT_EXCEEDED = "limit_exceeded"
    BANK_UNAVAILABLE = "bank_unavailable"
    UNEXPLAINED = "unexplained"
    CARD_EXPIRED = "card_expired"
    CARD_INVALID = "card_invalid"
    AUTHENTICATION_REQUIRED = "authentication_required"
    PERMISSION_REVOKED = "permission_revoked"
    # Lost, stolen, suspected of fraud or refused for good. The payer is never told which.
    CARD_REFUSED = "card_refused"

    @property
    def advice(self) -> Advice:
        if self in (Decline.PERMISSION_REVOKED, Decline.CARD_REFUSED):
            return Advice.NEVER_AGAIN
        if self in (Decline.CARD_EXPIRED, Decline.CARD_INVALID, Decline.AUTHENTICATION_REQUIRED):
            return Advice.NEEDS_CUSTOMER
        return Advice.RETRY_LATER


class Method(StrEnum):
    CARD = "card"
    # A bank account, through the Bank of Russia's faster payments. It knows no holds, and its results come late.
    SBP = "sbp"
    # SberPay, T-Pay and the like. Nobody asks for one: a payer may choose it on a page that was opened for a card.
    WALLET = "wallet"


class Purpose(StrEnum):
    """What a hosted page is opened for."""

    PAY = "pay"
    PAY_AND_SAVE = "pay_and_save"
    SAVE = "save"


class Mode(StrEnum):
    """How a line of a fiscal receipt is paid. All but the first call for an offset receipt later."""

    FULL_PAYMENT = "full_payment"
    FULL_PREPAYMENT = "full_prepayment"
    ADVANCE = "advance"


@dataclass(frozen=True)
class ReceiptLine:
    description: str
    amount: int
    vat_rate: str
    mode: str = ""  # empty where no receipt is kept track of: the settings' `payment_mode` then goes
    receivable_id: str = ""  # what it pays for; no gateway is told


@dataclass(frozen=True)
class Order:
    """One request for money, stored before it is sent so that a replay repeats it exactly."""

    key: str  # a UUID: the idempotency key, and the order id at the gateway
    amount: int  # minor units; zero when a card is only being saved
    currency: str
    description: str
    customer_key: str  # our UUID for the customer
    email: str
    language: str
    lines: tuple[ReceiptLine, ...]  # positive, and adding up to `amount`
    callback_url: str
    return_url: str = ""
    hold: bool = False  # its page only holds the money; asked of a gateway without `shuts_pages`
    method: str = Method.CARD


@dataclass(frozen=True)
class RefundOrder:
    """One request to give money back, stored before it is sent. A payment has one unresolved at a time."""

    key: str  # a UUID of its own: the idempotency key
    payment: BookedPayment  # as it stood before this refund
    amount: int
    email: str
    lines: tuple[ReceiptLine, ...]  # what is returned: positive, and adding up to `amount`
    callback_url: str = ""


@dataclass(frozen=True)
class SavedCard:
    """A card, or an account bound through SBP."""

    token: str = field(repr=False)
    gateway_customer: str = ""
    brand: str = ""
    last4: str = ""
    expiry_year: int | None = None
    expiry_month: int | None = None
    kind: str = Method.CARD
    bank: str = ""  # of an account


@dataclass(frozen=True)
class Trace:
    """All we know of an order whose result we are asking for."""

    reference: str = field(repr=False)  # the gateway's id for the order; empty if its reply never came
    gateway_customer: str
    first_sent_at: datetime
    last_sent_at: datetime
    now: datetime


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    # The id to ask about next time. Ids stay out of reprs: at YooKassa a payment's id can be a token.
    reference: str = field(default="", repr=False)
    # The id of the money taken: unique at the gateway, and what a refund names.
    payment_id: str = field(default="", repr=False)
    amount: int | None = None  # what the gateway says it took; booked only if it matches the order
    currency: str = ""
    fee: int = 0
    paid_at: datetime | None = None
    card: SavedCard | None = None  # one that a page has just saved
    charged: SavedCard | None = None  # what the answer to a charge shows of its card, without the token
    method: str = ""  # what the payer chose; empty is a card, or not known
    url: str = ""  # of a hosted page; for SBP, the link that a bank's app opens
    ready_at: datetime | None = None  # when a charge that is in doubt is expected to finish
    receipt: ReceiptResult | None = None  # of the order's fiscal receipt, if that is known already
    decline: Decline | None = None
    retry_at: datetime | None = None  # the gateway forbids another try before this
    code: str = ""  # the gateway's own code, unmapped
    detail: str = ""  # for staff; never holds a secret or a token
    outage: bool = False  # see `GatewayError.outage`


@dataclass(frozen=True)
class Callback:
    body: bytes = field(repr=False)
    headers: Mapping[str, str]  # names in lower case
    topic: str  # the last part of the URL, for gateways whose bodies do not name their type
    sender: str  # IP address
    received_at: datetime | None = None  # in real time, to judge a signature's age; None means just now


class Subject(StrEnum):
    """What a callback suggests asking the gateway about."""

    ORDER = "order"
    REFUND = "refund"
    DISPUTE = "dispute"
    RECEIPT = "receipt"


@dataclass(frozen=True)
class Hint:
    """Which order a callback is about. Nothing else in it is trusted: the gateway is asked afresh."""

    key: str = ""
    reference: str = field(default="", repr=False)
    payment_id: str = field(default="", repr=False)  # often all that a refund or a dispute names
    subject: Subject = Subject.ORDER
    retry_at: datetime | None = None  # a signed ban on retrying that the gateway states nowhere else
    receipt: ReceiptNotice | None = None  # signed too, and stated nowhere else


class ForgedCallback(Exception):
    """The callback is not from the gateway, or cannot be read."""


class GatewayError(Exception):
    """The gateway could not be asked, or would not answer. The message is fit to show to staff."""

    def __init__(self, message: str, code: str = "", *, outage: bool = False) -> None:
        super().__init__(message)
        self.code = code
        # Any other call would have fared the same: no connection, no answer, a 5xx, a 429, bad credentials.
        self.outage = outage
        # The gateway's id for the order, if it has the order in spite of the error.
        self.reference = ""


@dataclass(frozen=True)
class Limits:
    """Shared by all workers."""

    concurrent_calls: int = 16
    calls_per_second: float | None = None
    typical_call_seconds: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.concurrent_calls, int) or self.concurrent_calls < 1:
            raise ValueError("`concurrent_calls` must be a whole number, 1 or more.")
        rate = self.calls_per_second
        if rate is not None and not (isinstance(rate, int | float) and rate > 0):
            raise ValueError("`calls_per_second` must be a number above 0.")


@dataclass(frozen=True)
class SbpTerms:
    minimum: int = 100
    # The scheme's own limit is a million roubles.
    maximum: int = 100_000_000 - 1
    binds_without_paying: bool = True


class Gateway(ABC):
    """An adapter is built once per process from its options and is called from many threads.

    Methods that return a result report trouble in it. If one raises, the order counts as in doubt.
    The others raise `GatewayError`, and never pass off a part of a list as the whole.
    """

    limits = Limits()
    # Whether `prepare_charge` must run, and its reference be committed, before `charge`.
    charges_in_two_steps = False
    # How long `charge` may be repeated with the same order without charging twice; None if never.
    replay_window: timedelta | None = None
    # A gateway that cannot shut an unpaid page must honour `Order.hold`, and have `capture` and `release`.
    shuts_pages = True
    acknowledgement = ("text/plain", b"OK")
    # Without lists, reconciliation can only check known orders one by one, with `find_payments`.
    lists_payments = False
    finds_payments = False
    # Whether it has `knows_order`. Its orders' keys then come in a series, and one that ended unsent is used again.
    knows_orders = False
    lists_refunds = False
    # Without it, `list_refunds` works them out from what is left, and needs the sum that was first charged.
    itemises_refunds = True
    reports_disputes = False
    forgets_cards = False
    # Whether a payment's id can also be a card's token, and so must not be shown in full.
    ids_can_be_tokens = False
    # False for an account that moves no real money.
    live = False
    # Whether its page for a card may offer wallets too.
    offers_wallets = False
    # Whether the shop has SBP turned on. An account that is bound already is charged either way.
    offers_sbp = False
    sbp = SbpTerms()
    # Its cash register, if receipts are on.
    till: "Till | None" = None
    # The law wants a receipt for what it takes, and its settings say neither how, nor that the seller sees to it.
    leaves_receipts_unsaid = False

    def takes(self, currency: str) -> bool:
        return True

    def minimum(self, currency: str) -> int:
        """The smallest amount it will charge, in minor units."""
        return 100

    def takes_by_sbp(self, amount: int, currency: str) -> bool:
        """Whether a page can take this sum or, for zero, bind an account with no payment."""
        fits = self.sbp.minimum <= amount <= self.sbp.maximum if amount else self.sbp.binds_without_paying
        return self.offers_sbp and currency == "RUB" and self.takes(currency) and fits

    def prepare_charge(self, order: Order, card: SavedCard) -> Result:
        """Register the order without moving money: PREPARED or NOT_SENT."""
        return Result(Outcome.PREPARED)

    @abstractmethod
    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        """Charge a saved card: SUCCEEDED, DECLINED, NOT_SENT or IN_DOUBT."""

    @abstractmethod
    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        """Find out what became of a charge, without taking money.

        NOT_SENT promises that the charge can never land, for instance because the adapter cancelled it.
        If the gateway cannot be asked, the answer is IN_DOUBT.
        """

    @abstractmethod
    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        """Create a hosted page: OPEN with its `url` and `reference`, or NOT_SENT."""

    @abstractmethod
    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        """Find out what became of a page: OPEN, HELD, SUCCEEDED, DECLINED, EXPIRED or IN_DOUBT.

        With `close`, an unpaid page is shut if the gateway allows it; if it does not, the answer is OPEN,
        and if that is not known, IN_DOUBT. DECLINED and EXPIRED may be asked about again after a callback,
        since some gateways let the payer try once more.
        """

    def capture(self, order: Order, purpose: Purpose, trace: Trace) -> Result:
        """Take the money that a page holds: SUCCEEDED, or IN_DOUBT to be asked about again. Harmless to repeat."""
        return Result(Outcome.IN_DOUBT, detail="This gateway holds no money.")

    def release(self, order: Order, trace: Trace) -> Result:
        """Give back the money that a page holds: EXPIRED, or IN_DOUBT. It never undoes a capture."""
        return Result(Outcome.IN_DOUBT, detail="This gateway holds no money.")

    @abstractmethod
    def read_callback(self, callback: Callback) -> Hint:
        """Authenticate a callback with no network call; raise `ForgedCallback` if it fails."""

    def redact_callback(self, body: bytes) -> str:
        """The body, genuine or not, as text with no card token in it. It no longer authenticates."""
        return body.decode(errors="replace")

    def check_connection(self) -> None:
        """Try the address, the credentials and, as far as it shows, the mode. Moves no money."""
        raise GatewayError("This gateway has no connection check.")

    def rehearse(self, order: Order, now: datetime) -> None:  # noqa: B027
        """Go as far towards taking this order as can be done with no payer, and raise what would stop it."""

    def forget_card(self, card: SavedCard) -> bool:
        """Delete the card at the gateway; False if the gateway has no way to. Harmless to repeat."""
        return False

    def refund(self, refund: RefundOrder) -> RefundResult:
        """Give money back: any state but NOT_FOUND. Repeat it only straight after a NOT_FOUND."""
        return RefundResult(RefundState.NOT_SENT, detail="This gateway makes no refunds.")

    def resolve_refund(self, refund: RefundOrder, trace: Trace) -> RefundResult:
        """Find out what became of a refund, at any age, without moving money."""
        return RefundResult(RefundState.IN_DOUBT, detail="This gateway cannot be asked about refunds.")

    def list_refunds(self, payment: BookedPayment, now: datetime) -> list[RefundResult]:
        """A payment's refunds as they stand, the cabinet's included. Needs `lists_refunds`.

        Book an unknown one only while none of ours is unresolved: not every gateway gives our key back.
        """
        raise GatewayError("This gateway does not list refunds.")

    def list_payments(self, start: datetime, end: datetime) -> list[TakenPayment]:
        """Money taken in `[start, end)`, in the expected mode only. Needs `lists_payments`.

        Some gateways date a payment by when it was begun, so let ranges overlap.
        """
        raise GatewayError("This gateway does not list payments.")

    def list_refunded_payments(self, start: datetime, end: datetime) -> set[str]:
        """The ids of payments, of any age, with a refund made in `[start, end)`. Needs `lists_payments`."""
        raise GatewayError("This gateway does not list payments.")

    def list_unfinished_charges(self, start: datetime, end: datetime) -> set[str]:
        """The keys of charges begun in `[start, end)` that still wait for the payer's bank, as one by SBP does."""
        return set()

    def is_unfinished(self, key: str) -> bool:
        """The same for one order, at a gateway with `knows_orders`."""
        return False

    def find_payments(self, key: str) -> list[TakenPayment]:
        """Money taken for one order, at a gateway without `lists_payments`. Needs `finds_payments`."""
        raise GatewayError("This gateway does not search by order.")

    def knows_order(self, key: str) -> bool:
        """Whether an order with this key has reached it, paid or not. Needs `knows_orders`."""
        raise GatewayError("This gateway does not search by order.")

    def list_disputes(self, start: datetime, end: datetime) -> list[ReportedDispute]:
        """Disputes opened in `[start, end)`. To follow one, ask from its opening until now."""
        return []
