import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.db import connection
from django.test import Client

from api import keys
from notifications.outbox import publish


class Api:
    """Calls return the JSON body, after checking the status."""

    def __init__(self, secret):
        self.secret = secret

    def send(self, method, path, body=None, headers=None):
        data = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.secret}", **(headers or {})}
        return Client().generic(method, f"/api/v1{path}", data, "application/json", headers=headers)

    def call(self, method, path, body=None, status=200, headers=None):
        response = self.send(method, path, body, headers)
        assert response.status_code == status, response.content
        return response.json()

    def get(self, path, **options):
        return self.call("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.call("POST", path, body, **options)

    def create(self, path, body, **options):
        return self.call("POST", path, body, 201, **options)

    def items(self, path):
        return self.get(path)["items"]

    def refusal(self, method, path, body=None, headers=None):
        """Like "409 plan_exists"."""
        response = self.send(method, path, body, headers)
        assert response.json()["message"]
        return f"{response.status_code} {response.json()['code']}"


@pytest.fixture
def api(story):
    return Api(keys.issue("product")[1])


@pytest.fixture
def reader(story):
    return Api(keys.issue("dashboard", read_only=True)[1])


@pytest.fixture
def in_thread():
    """Starts a function on a database connection of its own, and returns its future."""

    def with_own_connection(function):
        try:
            return function()
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        yield lambda function: pool.submit(with_own_connection, function)


class Receiver(ThreadingHTTPServer):
    """A product's webhook endpoint on loopback. `answer` gives the status for an event, or None to hang up."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks"
        self.requests = []
        self.answer = lambda event: 204
        self.closing = threading.Event()
        # With a body, it keeps its connections. `ports` has the one that each request came from.
        self.body, self.ports = None, []

    @property
    def events(self):
        return [json.loads(body) for _headers, body in self.requests]

    def hang(self, event=None):
        self.closing.wait(30)
        return 204


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((dict(self.headers), body))
        self.server.ports.append(self.client_address[1])
        status, reply = self.server.answer(json.loads(body)), self.server.body
        if reply is not None:
            self.protocol_version, self.close_connection = "HTTP/1.1", False
        if status is None:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Location", "/moved")
        if reply is not None:
            self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(reply or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def start_receiver():
    started = []

    def start():
        started.append(Receiver())
        threading.Thread(target=started[-1].serve_forever, args=[0.01], daemon=True).start()
        return started[-1]

    yield start
    for receiver in started:
        receiver.closing.set()
        receiver.shutdown()
        receiver.server_close()


def emit(subscriber, count=1):
    with subscriber.acting() as account:
        for _ in range(count):
            publish(account, "card.saved", {})
