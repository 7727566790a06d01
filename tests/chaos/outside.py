"""What lies outside Dozhim: three gateways with their tills, a mail server and the product's endpoint. Their records
are in this process's memory, so they owe nothing to the database and outlive every fault."""

import json
import random
import re
import threading
from collections import defaultdict, deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, ThreadingTCPServer

from billing_project.local.processes import LOOPBACK
from tests.chaos.instants import Instant, Loss, Side, Work
from tests.support.gateways.cloudpayments import FakeCloudPayments
from tests.support.gateways.tbank import FakeTBank
from tests.support.gateways.yookassa import FakeYooKassa

PAYS = "pays"
MAIL, ENDPOINT = "mail", "endpoint"
# So half of the results that a fault loses must be found by asking.
CALLBACKS_LOST = 0.5
_WORKS = {"capture": Work.CAPTURE, "read": Work.QUESTION, "refund": Work.REFUND, "receipt": Work.RECEIPT}


class Scripted:
    """Each saved card answers from its script, and each call is an instant at which a fault can strike."""

    def __init__(self, world):
        self.world, self.scripts, self.call = world, {}, threading.local()
        # By token: when the issuer was asked for money, whatever it answered.
        self.tries = defaultdict(list)
        # By a page's address: where it sends the payer afterwards.
        self.ways_back = {}
        super().__init__(lambda: world.now, live=False)
        self.requires_receipts = True

    def configuration(self, **changes):
        own = {"class": self.adapter, "receipts": {"tax_system": "osn"}}
        return (
            self.options() | own | {"limits": {"concurrent_calls": 8, "typical_call_seconds": 0.5}} | changes
        )

    def _talk(self, client, address):
        self.call.link = client
        super()._talk(client, address)

    def answer(self, request, wait_for_hangup):
        self.call.body = request.body.decode()
        serve = super().answer
        reply = self.world.exchange(
            self.name, self._work_of(request), self.call.link, lambda: serve(request, wait_for_hangup)
        )
        self.requests.clear()
        return reply

    def _work_of(self, request):
        [named] = [
            operation
            for method, pattern, operation, _handler in self.routes
            if method == request.method and re.fullmatch(pattern, request.path)
        ]
        operation = self.operation_of(request, named)
        if operation == "charge":
            fields = (request.json.get(name) for name in ("AccountToken", "payment_method_id", "Token"))
            card = self.cards.get(next(filter(None, fields)))
            return Work.SBP_CHARGE if card and card.is_account else Work.CHARGE
        if request.path.endswith(("/GetQr", "/sbp/link")) or (
            operation == "page" and b'"sbp"' in request.body
        ):
            return Work.SBP_LINK
        return Work.PAGE if operation == "page" else _WORKS.get(operation)

    def new_page(self, *arguments, **details):
        page = super().new_page(*arguments, **details)
        if found := re.search(r"/pay/[\w-]+/result/[\w-]+", self.call.body):
            self.ways_back[page.url] = found[0]
        return page

    def authorise(self, payment, card):
        if card and card.token in self.scripts:
            script, tries = self.scripts[card.token], self.tries[card.token]
            if (outcome := script[min(len(tries), len(script) - 1)]) != PAYS:
                self.decline_next(outcome)
            tries.append(self.clock())
        super().authorise(payment, card)

    def post(self, delivery):
        # At two gateways a callback is the only word of a receipt, and they repeat it until it is taken.
        is_about_receipt = delivery.topic == "receipt" or b'"RECEIPT"' in delivery.body
        if is_about_receipt or self.world.chance.random() >= CALLBACKS_LOST:
            self.world.callbacks.append((self.name, delivery))


class YooKassa(Scripted, FakeYooKassa):
    """It cannot shut a page, so its pages only hold the money."""


class TBank(Scripted, FakeTBank):
    """It has no idempotency keys, and charges in two steps."""


class CloudPayments(Scripted, FakeCloudPayments):
    """It remembers an idempotency key for an hour."""


@dataclass(frozen=True)
class Letter:
    id: str
    to: str
    text: str
    received_at: datetime


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, world, handler, port=0):
        super().__init__((LOOPBACK, port), handler)
        self.world, self.port, self.stopped = world, self.server_address[1], False
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def stop(self):
        self.stopped = True
        self.shutdown()
        self.server_close()

    def finish_request(self, *arguments):
        # Callers die in mid-sentence.
        with suppress(ConnectionError):
            super().finish_request(*arguments)


class _Smtp(StreamRequestHandler):
    def handle(self):
        self._say("220 localhost")
        for line in self.rfile:
            command = line.strip().upper()
            if self.server.stopped or (command == b"DATA" and not self._take_letter()):
                return
            self._say("221 Bye" if command == b"QUIT" else "250 OK")

    def _say(self, reply):
        if MAIL in self.server.world.hung:
            _keep_silent(self.connection)
            raise ConnectionResetError
        self.wfile.write(f"{reply}\r\n".encode())

    def _take_letter(self):
        self._say("354 Go on")
        lines = []
        for line in self.rfile:
            if line == b".\r\n":
                return self.server.world.exchange(
                    MAIL, Work.LETTER, self.connection, lambda: self._keep(lines)
                )
            lines.append(line.removeprefix(b"."))
        return False

    def _keep(self, lines):
        world, email = self.server.world, message_from_bytes(b"".join(lines), policy=policy.default)
        message_id = email["Message-ID"].strip().strip("<>").partition("@")[0]
        text = email.get_body(["plain"]).get_content()
        world.letters.append(Letter(message_id, str(email["To"]), text, world.now))
        return True


class _Endpoint(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        world, length = self.server.world, int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)

        def keep():
            world.events.append(json.loads(body))
            return True

        if body and len(body) == length and world.exchange(ENDPOINT, Work.WEBHOOK, self.connection, keep):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        else:
            self.close_connection = True


class _Commits(StreamRequestHandler):
    """A process says here that it is about to commit or has just done so, and waits until we hang up."""

    def handle(self):
        if words := self.rfile.readline().decode().split():
            self.server.world.strike(Instant(Work[words[0]], Side[words[1]], "", self.connection))


def _keep_silent(link):
    """Until the caller gives up, which it does only if it has a time-out."""
    with suppress(OSError):
        while link.recv(4096):
            pass


class World:
    """Use it as a context manager."""

    def __init__(self, now, seed=1):
        # The billing clock, as last set.
        self.now, self.chance = now, random.Random(seed)
        # Called at each instant. It returns the `Loss` that the request or its reply suffers, if any.
        self.strike = lambda instant: None
        self.hung, self.under_way = set(), set()
        self.letters, self.events, self.callbacks = [], [], deque()
        self.gateways = {fake.name: fake(self) for fake in (YooKassa, TBank, CloudPayments)}
        self.mail, self.endpoint, self.commits = (Server(self, each) for each in (_Smtp, _Endpoint, _Commits))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with ExitStack() as stack:
            for gateway in self.gateways.values():
                stack.enter_context(gateway)
            for server in (self.mail, self.endpoint, self.commits):
                server.stop()

    def start_mail_again(self, port=None):
        self.mail = Server(self, _Smtp, port or self.mail.port)

    def exchange(self, service, work, link, serve):
        """Returns what `serve` does, or None if the request or the reply is lost."""
        self.under_way.add(link)
        try:
            loss = Loss.HANG if service in self.hung else None
            loss = loss or (work and self.strike(Instant(work, Side.BEFORE, service, link)))
            reply = None if loss else serve()
            loss = loss or (work and self.strike(Instant(work, Side.AFTER, service, link)))
            if loss is Loss.HANG:
                _keep_silent(link)
            return None if loss else reply
        finally:
            self.under_way.discard(link)
