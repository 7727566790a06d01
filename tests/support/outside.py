"""What lies outside Dozhim: two gateways and a mail server. Their records are in this process's memory, so
they owe nothing to the database and outlive every fault."""

import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email import message_from_bytes, policy
from enum import Enum, auto
from socketserver import StreamRequestHandler, ThreadingTCPServer

from billing_project.local.processes import LOOPBACK
from tests.support.gateways.cloudpayments import FakeCloudPayments
from tests.support.gateways.tbank import FakeTBank

PAYS = "pays"


class Instant(Enum):
    """When a fault can strike. At each, a worker is waiting for an answer."""

    BEFORE_MONEY_MOVES = auto()
    AFTER_MONEY_MOVES = auto()
    BEFORE_LETTER_IS_KEPT = auto()
    AFTER_LETTER_IS_KEPT = auto()


class Scripted:
    """Each card answers from its script. Each worker calls under its own path, so that a fault can find it."""

    def __init__(self, world):
        self.world, self.scripts = world, {}
        # By token: when the issuer was asked for money, whatever it answered.
        self.tries = defaultdict(list)
        super().__init__(lambda: world.now, live=False)
        # So every result that a fault loses must be found by asking.
        self.callbacks = "never"

    def configuration(self, worker):
        limits = {"concurrent_calls": 16, "typical_call_seconds": 0.25}
        base_url = self.options()["base_url"].replace(self.url, f"{self.url}/{worker}")
        return self.options() | {"class": self.adapter, "base_url": base_url, "limits": limits}

    def answer(self, request, wait_for_hangup):
        _, worker, path = request.path.split("/", 2)
        request.path = f"/{path}"
        is_charge = any(route[1:3] == (request.path, "charge") for route in self.routes)
        if is_charge and self.world.strike(Instant.BEFORE_MONEY_MOVES, worker):
            return None
        reply = super().answer(request, wait_for_hangup)
        self.requests.clear()
        if is_charge:
            self.world.strike(Instant.AFTER_MONEY_MOVES, worker)
        return reply

    def authorise(self, payment, card):
        script, tries = self.scripts[card.token], self.tries[card.token]
        if (outcome := script[min(len(tries), len(script) - 1)]) != PAYS:
            self.decline_next(outcome)
        tries.append(self.clock())
        super().authorise(payment, card)


class CloudPayments(Scripted, FakeCloudPayments):
    """It remembers an idempotency key for an hour."""


class TBank(Scripted, FakeTBank):
    """It has no idempotency keys, and charges in two steps."""


@dataclass(frozen=True)
class Letter:
    id: str
    to: str
    text: str
    received_at: datetime


class MailServer(ThreadingTCPServer):
    """SMTP on a port that one worker uses. Stopping it also cuts off the conversations under way."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, world, worker, port):
        super().__init__((LOOPBACK, port), _Conversation)
        self.world, self.worker, self.stopped = world, worker, False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self.stopped = True
        self.shutdown()
        self.server_close()

    def keep(self, content):
        if self.stopped or self.world.strike(Instant.BEFORE_LETTER_IS_KEPT, self.worker):
            return False
        email = message_from_bytes(content, policy=policy.default)
        message_id = email["Message-ID"].strip().strip("<>").partition("@")[0]
        text = email.get_body(["plain"]).get_content()
        self.world.letters.append(Letter(message_id, str(email["To"]), text, self.world.now))
        self.world.strike(Instant.AFTER_LETTER_IS_KEPT, self.worker)
        return True


class _Conversation(StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            self.wfile.write(b"220 localhost\r\n")
            for line in self.rfile:
                if line.strip().upper() == b"DATA" and not self._take_letter():
                    return
                self.wfile.write(b"221 Bye\r\n" if line.strip().upper() == b"QUIT" else b"250 OK\r\n")

    def _take_letter(self):
        self.wfile.write(b"354 Go on\r\n")
        lines = []
        for line in self.rfile:
            if line == b".\r\n":
                return self.server.keep(b"".join(lines))
            lines.append(line.removeprefix(b"."))
        return False


class World:
    def __init__(self, now):
        # The billing clock, as last set.
        self.now = now
        # Called at each instant. It says whether a fault struck, which loses a request not yet carried out.
        self.strike = lambda instant, worker: False
        self.letters = []
        self.gateways = {gateway.name: gateway for gateway in (CloudPayments(self), TBank(self))}
