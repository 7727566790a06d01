"""What happened outside the product: at the gateway, at the bank and in customers' mailboxes."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime
from smtplib import SMTPRecipientsRefused, SMTPServerDisconnected
from uuid import UUID

from django.core.mail.backends.base import BaseEmailBackend
from django.db.models import Q

from core import clock
from invoices.models import Invoice
from payments.gateways.base import Decline, Outcome, Result
from payments.gateways.receipts import ReceiptOrder
from payments.gateways.records import ReceiptResult, ReceiptState
from payments.models import Attempt, Payment
from sandbox.gateway import SandboxGateway
from sandbox.models import TestCharge
from sandbox.till import SandboxTill


class WorkerKilled(BaseException):
    """No handler of ordinary errors sees it, as none sees SIGKILL."""


@dataclass(frozen=True)
class Charge:
    invoice: str
    amount: int
    still_owed: int
    without_consent: bool


@dataclass(frozen=True)
class Mail:
    id: str
    at: datetime
    to: str
    subject: str
    body: str
    still_owed: dict[str, int]  # by the number of each invoice that it names

    def is_for(self, customer):
        """Each of a customer's addresses, past and present, is their id with or without a tag."""
        return re.split("[+@]", self.to)[0] == customer.external_id

    @property
    def closing_day(self):
        named = re.search(r"(?:will close on|will be stopped on) (\d+ \w+ \d{4})", self.body)
        return named and datetime.strptime(named[1], "%d %B %Y").date()  # noqa: DTZ007


@dataclass(frozen=True)
class Transfer:
    posted_on: date
    inn: str
    amount: int
    invoice: str | None


@dataclass
class World:
    charges: list[Charge] = field(default_factory=list)
    mail: list[Mail] = field(default_factory=list)
    callbacks: list[str] = field(default_factory=list)
    receipts: list[ReceiptOrder] = field(default_factory=list)  # those that were sent on their own
    transfers: list[Transfer] = field(default_factory=list)
    stated: int = 0  # how many of the transfers a statement has shown
    withdrawn_tokens: set[str] = field(default_factory=set)
    approved: set[UUID] = field(
        default_factory=set
    )  # customers whom staff chose to cut off with no statement
    gateway_trouble: str = ""
    till_trouble: str = ""
    till_replies_to_lose: int = 0
    mail_is_down: bool = False
    refusals: dict[str, tuple[int, bytes]] = field(default_factory=dict)  # by address


current = World()


def still_owed(invoice):
    """The balance, less what the gateway has taken without our knowing yet, for it or for one since voided."""
    for_it = Q(invoice=invoice) | Q(customer=invoice.customer_id, invoice__status="void")
    orders = Attempt.objects.filter(for_it).values("pk")
    booked = set(Payment.objects.filter(customer=invoice.customer_id).values_list("external_id", flat=True))
    taken = TestCharge.objects.filter(order_key__in=orders, decline="")
    unknown = sum(charge.amount for charge in taken if str(charge.id) not in booked)
    return invoice.balance - unknown if invoice.is_open else 0


class WatchedTill(SandboxTill):
    """A receipt that reaches it twice counts twice, as at a till that has forgotten the key."""

    def issue(self, order):
        if current.till_trouble == "refusing":
            return ReceiptResult(ReceiptState.NOT_SENT, detail="Down for maintenance.")
        if current.till_trouble == "rejecting":
            return ReceiptResult(ReceiptState.FAILED, detail="The fiscal drive is full.")
        if current.till_trouble != "losing requests":
            current.receipts.append(order)
            result = super().issue(order)
        if not (current.till_trouble or current.till_replies_to_lose):
            return result
        current.till_replies_to_lose = max(current.till_replies_to_lose - 1, 0)
        return ReceiptResult(ReceiptState.IN_DOUBT, detail="Timed out.")


class WatchedGateway(SandboxGateway):
    def __init__(self, **options):
        super().__init__(**options)
        self.till = WatchedTill(self.till.settings)

    def charge(self, order, card, reference):
        if current.gateway_trouble == "refusing":
            return Result(Outcome.NOT_SENT, detail="Down for maintenance.")
        if current.gateway_trouble == "unreachable":
            return Result(Outcome.IN_DOUBT, detail="Timed out.")
        if current.gateway_trouble == "another shop's":
            return Result(Outcome.DECLINED, decline=Decline.CARD_INVALID)
        invoice = Invoice.objects.get(attempts=order.key)
        seen = Charge(
            invoice.number, order.amount, still_owed(invoice), card.token in current.withdrawn_tokens
        )
        before = TestCharge.objects.filter(order_key=order.key).count()
        result = super().charge(order, card, reference)
        if TestCharge.objects.filter(order_key=order.key).count() > before:
            current.charges.append(seen)
        if current.gateway_trouble == "worker dies":
            raise WorkerKilled
        return result

    def resolve_charge(self, order, trace):
        if current.gateway_trouble == "unreachable":
            return Result(Outcome.IN_DOUBT, detail="Timed out.")
        return super().resolve_charge(order, trace)

    def resolve_page(self, order, purpose, trace, *, close):
        if current.gateway_trouble in ("unreachable", "silent about pages"):
            return Result(Outcome.IN_DOUBT, detail="Timed out.")
        return super().resolve_page(order, purpose, trace, close=close)


class Mailbox(BaseEmailBackend):
    def send_messages(self, email_messages):
        if current.mail_is_down:
            raise SMTPServerDisconnected
        for email in email_messages:
            [address] = email.recipients()
            if address in current.refusals:
                raise SMTPRecipientsRefused({address: current.refusals[address]})
            named = Invoice.objects.filter(number__in=re.findall(r"[Ii]nvoice (\d+)", email.body))
            owed = {invoice.number: still_owed(invoice) for invoice in named}
            message_id = email.extra_headers["Message-ID"]
            current.mail.append(Mail(message_id, clock.now(), address, str(email.subject), email.body, owed))
        return len(email_messages)
