import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from core import clock
from monitoring import watchdog


@pytest.fixture
def health(story, client):
    """The names that /health gives now."""

    def ask():
        answer = client.get("/health")
        assert list(answer.json()) == ["failing"]
        assert answer.status_code == (503 if answer.json()["failing"] else 200)
        return answer.json()["failing"]

    return ask


@pytest.fixture
def finding(story):
    return lambda name: next(found for found in watchdog.findings(clock.now()) if found.name == name)


@pytest.fixture
def switch(settings):
    """A dead man's switch on loopback. It lists the paths asked for, and answers with `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.pings.append(self.path)
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pings, server.status = [], 200
        settings.BILLING_PING_URL = f"http://127.0.0.1:{server.server_port}/ping/private-check-id"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
