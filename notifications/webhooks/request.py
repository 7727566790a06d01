"""Signed requests over a kept connection. They touch no database, so they can run on any thread.

They go through `http.client`: httpx took more CPU for a renewal's events than all the rest of the renewal.
"""

import io
import json
import socket
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

import httpx2
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from notifications import feed
from notifications.models import Endpoint, Event
from notifications.webhooks import destinations

TIMEOUT_SECONDS = 10.0
# The body of an answer is read only to keep the connection, so a long or late one is not waited for.
BODY_BYTES = 64 * 1024
BODY_SECONDS = 0.1


@dataclass(frozen=True)
class Failure:
    error: str
    answered: bool  # if not, the trouble is the endpoint's and not this event's


def send(endpoint: Endpoint, event: Event) -> Failure | None:
    with closing(Connection(endpoint)) as connection:
        return connection.send(event)


class Connection:
    """It keeps to the address and the secret that it was given. For one thread at a time."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._signer: Signer | None = None
        self._client = _Client(httpx2.URL(endpoint.url))

    def send(self, event: Event) -> Failure | None:
        """Any 2xx is success. A redirect is not followed."""
        try:
            status = self._client.post(*self._signed(event))
        except TimeoutError:
            error = f"No answer in {TIMEOUT_SECONDS:g} s"
        except destinations.Forbidden as refusal:
            error = str(refusal)
        except Exception as trouble:
            error = repr(trouble)[:500]
        else:
            return None if 200 <= status < 300 else Failure(f"HTTP {status}", answered=True)
        self.close()
        return Failure(error, answered=False)

    def close(self) -> None:
        self._client.close()

    def _signed(self, event: Event) -> tuple[bytes, dict[str, str]]:
        self._signer = self._signer or Signer(self.endpoint.secret)
        text = json.dumps(feed.describe(event), ensure_ascii=False)
        # Real time: the receiver compares it with its own clock, wherever the sandbox's stands.
        signed_at = timezone.now()
        return text.encode(), {
            "accept": "*/*",
            "content-type": "application/json",
            "user-agent": "Dozhim",
            "webhook-id": str(event.id),
            "webhook-timestamp": str(int(signed_at.timestamp())),
            "webhook-signature": self._signer.sign(str(event.id), signed_at, text),
        }


class _Answer(HTTPResponse):
    def __init__(self, peer: socket.socket, *args: Any, **options: Any) -> None:
        super().__init__(peer, *args, **options)
        self.fp.close()
        self.incoming = _Incoming(peer, time.monotonic() + (peer.gettimeout() or 0))
        self.fp = io.BufferedReader(self.incoming)

    def begin(self) -> None:
        """The library passes over "100 Continue", but would take "103 Early Hints" for the answer."""
        super().begin()
        while self.status < HTTPStatus.OK:
            self.headers = None  # type: ignore[assignment]  # as it was before `begin`
            super().begin()

    def skip_body(self) -> bool:
        """Returns whether its end was reached, so that the next answer can be read."""
        if self.will_close or (self.length or 0) > BODY_BYTES:
            return False
        self.incoming.deadline = min(self.incoming.deadline, time.monotonic() + BODY_SECONDS)
        with suppress(OSError, ValueError, HTTPException):
            self.read(BODY_BYTES)
            return self.isclosed() and not self.length
        return False


class _Client(HTTPConnection):
    """Connecting, sending and the whole answer share one deadline."""

    response_class = _Answer

    def __init__(self, url: httpx2.URL) -> None:
        self._url, self._deadline = url, 0.0
        self.default_port = 443 if url.scheme == "https" else 80
        super().__init__(url.raw_host.decode(), url.port or self.default_port)

    def post(self, body: bytes, headers: dict[str, str]) -> int:
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        if self.sock:
            # The product may have closed it since the last answer, or said so in one that nobody asked for.
            with suppress(ConnectionError, ssl.SSLError, HTTPException):
                if (status := self._exchange(body, headers)) != HTTPStatus.REQUEST_TIMEOUT:
                    return status
            self.close()
        self.connect()
        return self._exchange(body, headers)

    def connect(self) -> None:
        self.sock = self._reach()
        # The library writes the headers and the body apart.
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._url.scheme == "https":
            self.sock.settimeout(_seconds_until(self._deadline))
            self.sock = _tls().wrap_socket(self.sock, server_hostname=self.host)

    def _reach(self) -> socket.socket:
        """The name is looked up once, so the address that is checked is the one that is called."""
        found = socket.getaddrinfo(self._url.raw_host, self.port, type=socket.SOCK_STREAM)
        hosts = [str(address[0]) for *_kind, address in found]
        for host in hosts:
            destinations.check(host)
        for tried, host in enumerate(hosts[:-1]):
            # An address that drops packets must leave time for the others.
            with suppress(OSError):
                return socket.create_connection(
                    (host, self.port), _seconds_until(self._deadline) / (len(hosts) - tried)
                )
        return socket.create_connection((hosts[-1], self.port), _seconds_until(self._deadline))

    def _exchange(self, body: bytes, headers: dict[str, str]) -> int:
        self.sock.settimeout(_seconds_until(self._deadline))
        self.request("POST", self._url.raw_path.decode(), body, headers)
        if hasattr(socket, "TCP_QUICKACK"):
            # Or a server that writes its headers and body apart would wait 40 ms between them.
            self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        # The answer takes its deadline from this.
        self.sock.settimeout(_seconds_until(self._deadline))
        with self.getresponse() as answer:
            assert isinstance(answer, _Answer)
            if not answer.skip_body():
                self.close()
            return answer.status


class _Incoming(io.RawIOBase):
    """A socket's own time-out applies to each read, so an answer that trickles in would outlast it."""

    def __init__(self, peer: socket.socket, deadline: float) -> None:
        self._peer, self.deadline = peer, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._peer.settimeout(_seconds_until(self.deadline))
        return self._peer.recv_into(buffer)


def _seconds_until(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return left


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
