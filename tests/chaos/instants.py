"""When a fault can strike. At each instant one of Dozhim's processes is in the middle of some work, and is waiting."""

import socket
from enum import Enum, auto
from typing import NamedTuple


class Work(Enum):
    CHARGE = "a saved card is charged"
    SBP_CHARGE = "an SBP account is charged"
    PAGE = "a payment page is opened"
    SBP_LINK = "an SBP link is made"
    CAPTURE = "money held on a page is captured"
    QUESTION = "a gateway is asked what happened"
    REFUND = "a refund is sent"
    RECEIPT = "a fiscal receipt is sent"
    LETTER = "a letter is sent"
    WEBHOOK = "a webhook is sent"
    USAGE = "usage events are committed"
    STATEMENT = "a bank statement is committed"
    PLAN_CHANGE = "a plan change or a sign-up is committed"
    BILLING = "renewals and their usage are committed"
    BOOKING = "a payment is committed"
    REFUND_REQUEST = "a request for a refund is committed"
    CALLBACK = "a gateway's callback is committed"


# A transaction is the work of the first of these tables that it adds rows to.
COMMITS = {
    "subscriptions_usageevent": Work.USAGE,
    "payments_banktransfer": Work.STATEMENT,
    "subscriptions_terms": Work.PLAN_CHANGE,
    "subscriptions_period": Work.BILLING,
    "payments_payment": Work.BOOKING,
    "payments_refund": Work.REFUND_REQUEST,
    "payments_receivedcallback": Work.CALLBACK,
}
CALLS = tuple(work for work in Work if work not in COMMITS.values())


class Side(Enum):
    BEFORE = "just before it takes effect"
    AFTER = "just after, with nobody told yet"


class Loss(Enum):
    """Before the work is done it is the request that is lost, and afterwards the reply."""

    CUT = auto()
    HANG = auto()


class Instant(NamedTuple):
    work: Work
    side: Side
    service: str  # a gateway, the mail server or the endpoint; empty for a commit
    link: socket.socket  # its other end belongs to the process that is waiting
