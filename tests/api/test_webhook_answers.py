"""Answers as bytes, from a server on loopback: what each means, and whether the connection is kept after it."""

import socket
import threading
import time
from contextlib import closing, suppress
from http.client import parse_headers

import pytest
from django.utils import timezone

from notifications.models import Endpoint, Event
from notifications.webhooks import request
from tests.support.certificates import self_signed

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


def send_twice(answer, tls=None, host="127.0.0.1"):
    """Returns the two errors, and how many connections they took. `answer` is given the socket after each request."""
    accepted = []

    def talk(peer):
        with peer.makefile("rb") as incoming:
            while incoming.readline():
                headers = parse_headers(incoming)
                assert headers["Host"] == f"{host}:{peer.getsockname()[1]}"
                incoming.read(int(headers["Content-Length"]))
                if answer(peer) == "hang up":
                    return

    def serve(listener):
        with suppress(OSError):
            while True:
                accepted.append(peer := listener.accept()[0])
                with suppress(OSError), tls.wrap_socket(peer, server_side=True) if tls else peer as peer:
                    talk(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        endpoint = Endpoint(url=f"{'https' if tls else 'http'}://{host}:{listener.getsockname()[1]}/")
        endpoint.secret = "whsec_c2VjcmV0"
        with closing(request.Connection(endpoint)) as connection:
            failures = [
                connection.send(Event(type="card.saved", at=timezone.now(), data={})) for _ in range(2)
            ]
        listener.shutdown(socket.SHUT_RDWR)
    return {failure and failure.error for failure in failures}, len(accepted)


@pytest.mark.parametrize(
    ("answer", "error", "connections"),
    [
        (OK + b"content-length: 2\r\n\r\nok", None, 1),
        (b"HTTP/1.1 204\nServer: x\n\n", None, 1),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + b"Content-Length: 0\r\n\r\n", None, 1),
        (CHUNKED + b"5\r\n0\r\n\r\n\r\n0\r\n\r\n", None, 1),
        (b"HTTP/1.1 500 Oops\r\nContent-Length: 2\r\n\r\nno", "HTTP 500", 1),
        (OK + b"Connection: Close\r\nContent-Length: 0\r\n\r\n", None, 2),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", None, 2),
        (OK + b"\r\nno length", None, 2),
        (OK + b"Content-Length: 9\r\n\r\nshort", None, 2),
        (OK + b"Content-Length: 99999999\r\n\r\nlong", None, 2),
        (CHUNKED + b"nonsense\r\n", None, 2),
        (b"SSH-2.0\r\n", "BadStatusLine", 2),
        (OK + b"a: b\r\n" * 500, "more than 100 headers", 2),
    ],
    ids=range(13),
)
def test_an_answer(answer, error, connections):
    (found,), made = send_twice(lambda peer: peer.sendall(answer))
    assert (error in found if error else found is None, made) == (True, connections)


def test_an_answer_that_trickles_in_is_not_waited_for(monkeypatch):
    def trickle(peer):
        while True:
            peer.sendall(b"H")
            time.sleep(0.01)

    monkeypatch.setattr(request, "TIMEOUT_SECONDS", 0.1)
    assert send_twice(trickle)[0] == {"No answer in 0.1 s"}


def test_https_keeps_its_connection_and_refuses_a_wrong_certificate(tmp_path, monkeypatch):
    def answer(peer):
        peer.sendall(CHUNKED + b"2\r\nok\r\n0\r\n\r\n")

    tls, certificate = self_signed(tmp_path)
    stranger, _certificate = self_signed(tmp_path / "stranger")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HTTPS_PROXY", "not a proxy")
    monkeypatch.setattr(request, "_tls", request._tls.__wrapped__)

    assert send_twice(answer, tls) == ({None}, 1)
    assert send_twice(lambda peer: answer(peer) or "hang up", tls) == ({None}, 2)
    (unknown,), _made = send_twice(answer, stranger)
    (misnamed,), _made = send_twice(answer, tls, host="localhost")
    assert "CERTIFICATE_VERIFY_FAILED" in unknown
    assert "Hostname mismatch" in misnamed
