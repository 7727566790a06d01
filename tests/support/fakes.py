"""Stand-ins for the outside world: a scripted gateway and a mail server on loopback."""

import asyncio
import socket
from collections import deque
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from payments.gateways.base import Decline, Gateway, Hint, Limits, Outcome, Result, SavedCard
from payments.methods import cards
from payments.models import Consent

DECLINED = Result(Outcome.DECLINED, decline=Decline.INSUFFICIENT_FUNDS)
IN_DOUBT = Result(Outcome.IN_DOUBT)
NOT_FOUND = Result(Outcome.NOT_FOUND)
NOT_SENT = Result(Outcome.NOT_SENT)
PAID = "paid"


class Script:
    """What the scripted gateway answers, in turn; the last answer repeats. An answer may be a function."""

    def __init__(self):
        self.charges, self.lookups, self.calls = deque([PAID]), deque([NOT_FOUND]), []

    def answer(self, *, charges=None, lookups=None):
        self.charges, self.lookups = deque(charges or self.charges), deque(lookups or self.lookups)

    def play(self, call, answers, order):
        self.calls.append((call, order))
        answer = answers.popleft() if len(answers) > 1 else answers[0]
        answer = answer(order) if callable(answer) else answer
        return (
            Result(Outcome.SUCCEEDED, payment_id=order.key, amount=order.amount) if answer == PAID else answer
        )

    def keys(self, call):
        return [order.key for name, order in self.calls if name == call]

    def save_card(self, subscriber):
        with subscriber.acting() as account:
            consent = account.add(Consent(source=Consent.Source.SANDBOX, given_at=account.now))
            cards.save(account, "scripted", SavedCard("token", last4="0004"), consent)


class ScriptedGateway(Gateway):
    """It answers at once and from memory."""

    limits = Limits(concurrent_calls=4, typical_call_seconds=0)
    replay_window = timedelta(hours=24)
    script = Script()

    def prepare_charge(self, order, card):
        self.script.calls.append(("prepare", order))
        return Result(Outcome.PREPARED, reference=f"ref-{order.key}")

    def charge(self, order, card, reference):
        return self.script.play("charge", self.script.charges, order)

    def resolve_charge(self, order, trace):
        return self.script.play("resolve", self.script.lookups, order)

    def open_page(self, order, purpose, expires_at):
        return NOT_SENT

    def resolve_page(self, order, purpose, trace, *, close):
        return IN_DOUBT

    def read_callback(self, callback):
        return Hint(key=callback.body.decode())


@pytest.fixture
def script(settings, monkeypatch):
    settings.BILLING_GATEWAYS = {
        **settings.BILLING_GATEWAYS,
        "scripted": {"class": "tests.support.fakes.ScriptedGateway"},
    }
    monkeypatch.setattr(ScriptedGateway, "script", Script())
    return ScriptedGateway.script


class MailServer:
    def __init__(self):
        self.inbox, self.refusal = [], None
        # Replies for single addresses: when one is named, and after the letter itself.
        self.refusals, self.late_refusals = {}, {}
        self.envelopes = []
        # The connection that each letter came over, and what is called, on a thread, before one is answered.
        self.peers, self.on_letter = [], None
        self.letters_to_a_connection = None

    def got(self, address):
        return [email for email, to in zip(self.inbox, self.envelopes, strict=False) if address in to]

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        if self.peers.count(session.peer) == self.letters_to_a_connection:
            return "421 4.7.0 Too many messages in this session"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if refusal := self.refusal or self.refusals.get(address):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        for address in self.late_refusals.keys() & envelope.rcpt_tos:
            return self.late_refusals[address]
        if self.on_letter:
            await asyncio.to_thread(self.on_letter, envelope.rcpt_tos)
        self.peers.append(session.peer)
        self.envelopes.append(envelope.rcpt_tos)
        self.inbox.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def smtp(settings):
    """Letters go over real SMTP. Set `refusal` to the reply that every recipient should get."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", port
    settings.EMAIL_HOST_USER = settings.EMAIL_HOST_PASSWORD = ""
    settings.EMAIL_USE_TLS = settings.EMAIL_USE_SSL = False
    yield server
    controller.stop()
