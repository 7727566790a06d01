"""Signed requests over a kept connection. They touch no database, so they can run on any thread.

A general HTTP client took more CPU for a renewal's events than all the rest of the renewal.
"""

import io
import json
import re
import socket
import ssl
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from typing import Any, BinaryIO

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

_STATUS_LINE = re.compile(rb"HTTP/1\.(\d) +(\d{3})\b")
_LONGEST_LINE = 16 * 1024
_MOST_HEADERS = 200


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
        self._url = httpx2.URL(endpoint.url)
        self._signer: Signer | None = None
        self._socket: socket.socket | None = None
        self._deadline = 0.0

    def send(self, event: Event) -> Failure | None:
        """Any 2xx is success. A redirect is not followed."""
        self._deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            status = self._post(self._signed(event))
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
        if self._socket:
            self._socket.close()
            self._socket = None

    def _signed(self, event: Event) -> bytes:
        self._signer = self._signer or Signer(self.endpoint.secret)
        text = json.dumps(feed.describe(event), ensure_ascii=False)
        # Real time: the receiver compares it with its own clock, wherever the sandbox's stands.
        signed_at, body = timezone.now(), text.encode()
        # Both parts of the address are in their escaped, ASCII form.
        head = (
            f"POST {self._url.raw_path.decode()} HTTP/1.1\r\n"
            f"Host: {self._url.netloc.decode()}\r\n"
            "Accept: */*\r\n"
            f"Content-Length: {len(body)}\r\n"
            "content-type: application/json\r\n"
            "user-agent: Dozhim\r\n"
            f"webhook-id: {event.id}\r\n"
            f"webhook-timestamp: {int(signed_at.timestamp())}\r\n"
            f"webhook-signature: {self._signer.sign(str(event.id), signed_at, text)}\r\n\r\n"
        )
        return head.encode() + body

    def _post(self, request: bytes) -> int:
        if self._socket:
            # The product may have closed it since the last answer, or said so in one that nobody asked for.
            with suppress(ConnectionError, ssl.SSLError):
                if (status := self._exchange(self._socket, request)) != HTTPStatus.REQUEST_TIMEOUT:
                    return status
            self.close()
        self._socket = self._connect()
        if self._url.scheme == "https":
            self._socket.settimeout(_seconds_until(self._deadline))
            self._socket = _tls().wrap_socket(self._socket, server_hostname=self._url.raw_host.decode())
        return self._exchange(self._socket, request)

    def _connect(self) -> socket.socket:
        """The name is looked up once, so the address that is checked is the one that is called."""
        port = self._url.port or (443 if self._url.scheme == "https" else 80)
        found = socket.getaddrinfo(self._url.raw_host, port, type=socket.SOCK_STREAM)
        hosts = [str(address[0]) for *_kind, address in found]
        for host in hosts:
            destinations.check(host)
        for tried, host in enumerate(hosts[:-1]):
            # An address that drops packets must leave time for the others.
            with suppress(OSError):
                return socket.create_connection(
                    (host, port), _seconds_until(self._deadline) / (len(hosts) - tried)
                )
        return socket.create_connection((hosts[-1], port), _seconds_until(self._deadline))

    def _exchange(self, peer: socket.socket, request: bytes) -> int:
        peer.settimeout(_seconds_until(self._deadline))
        peer.sendall(request)
        if hasattr(socket, "TCP_QUICKACK"):
            # Or a server that writes its headers and body apart would wait 40 ms between them.
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        incoming = _Incoming(peer, self._deadline)
        reader = io.BufferedReader(incoming)
        status, headers = _read_head(reader)
        while status < HTTPStatus.OK:
            status, headers = _read_head(reader)
        incoming.deadline, is_kept = time.monotonic() + BODY_SECONDS, False
        with suppress(OSError, ValueError):
            is_kept = b"close" not in headers.get(b"connection", b"") and _skip_body(reader, status, headers)
        if not is_kept:
            self.close()
        return status


def _read_head(reader: BinaryIO) -> tuple[int, dict[bytes, bytes]]:
    line = reader.readline(_LONGEST_LINE)
    if not (found := _STATUS_LINE.match(line)):
        raise ConnectionError(f"Not an HTTP answer: {line[:50]!r}" if line else "Closed with no answer")
    headers = {b"connection": b"close"} if found[1] == b"0" else {}
    for _ in range(_MOST_HEADERS):
        if not (line := reader.readline(_LONGEST_LINE)):
            break
        if line.isspace():
            return int(found[2]), headers
        name, _colon, value = line.lower().partition(b":")
        headers[name] = value.strip()
    raise ConnectionError("The answer's headers did not end")


def _skip_body(reader: BinaryIO, status: int, headers: dict[bytes, bytes]) -> bool:
    """Returns whether its end was reached, so that the next answer can be read."""
    if status in (HTTPStatus.NO_CONTENT, HTTPStatus.NOT_MODIFIED):
        return True
    if b"transfer-encoding" not in headers:
        length = int(headers.get(b"content-length", -1))
        return 0 <= length <= BODY_BYTES and len(reader.read(length)) == length
    room = BODY_BYTES
    while 0 <= (length := int(reader.readline(_LONGEST_LINE), 16)) <= room:
        ending = reader.read(length + 2)[length:]
        if not length or ending != b"\r\n":
            return ending == b"\r\n"
        room -= length
    return False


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
