"""A loopback HTTP server that can fail in the ways a network and a gateway do."""

import json
import re
import socket
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

# A fault either strikes after the gateway has done the work, or keeps it from being done.
FAULTS_AFTER_WORK = ("lost_reply", "timeout", "500_after", "html_502", "empty_200")
FAULTS_BEFORE_WORK = ("lost_request", "500", "429")
# With "late" the client is cut off and the work waits for `land_late_requests`.
FAULTS = (*FAULTS_AFTER_WORK, *FAULTS_BEFORE_WORK, "late")


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    operation: str = ""

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal)


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Rejection(Exception):
    """Raised by a route to answer early."""

    def __init__(self, body, status=200):
        self.reply = Reply(body, status)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        address = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            return  # the client died while sending
        request = Request(self.command, address.path, dict(parse_qsl(address.query)), headers, body)
        reply = self.server.answer(request, wait_for_hangup=lambda: self.rfile.read(1))
        if reply:
            content = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(content), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST  # noqa: N815

    def log_message(self, *args):
        pass


class FaultyServer:
    # (method, path pattern, operation, handler's name). The operation is what a fault is aimed at:
    # "prepare", "charge", "page", "refund", "cancel", "read" or "other".
    routes = ()

    def __init__(self, tls=None):
        self.requests = []
        self.lock = threading.RLock()
        self._tls = tls
        self._faults = defaultdict(list)
        self._hooks = {}
        self._late = []
        self._crashes = []
        # Where a request, a reply or a callback departs from the gateway's own description.
        self.departures = []
        self._bind(0)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._socket.getsockname()[1]}"
        self.come_up()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stop()
        if self._crashes:  # or a bug in a fake would pass for a lost reply
            raise self._crashes[0]
        assert not self.departures, sorted(set(self.departures))

    def fail_next(self, fault, on="charge", times=1):
        assert fault in FAULTS
        self._faults[on] += [fault] * times

    def before_next(self, on, action):
        """Stage a race: run `action` when the next such request arrives, before it is served."""
        self._hooks[on] = action

    def land_late_requests(self):
        while self._late:
            self._work(*self._late.pop(0))

    def go_down(self):
        """Refuse connections, while keeping the port so that nothing else can take it."""
        port = self._socket.getsockname()[1]
        self._stop()
        self._bind(port)

    def come_up(self):
        self._socket.listen(128)
        self._listener = threading.Thread(target=self._accept, args=(self._socket,), daemon=True)
        self._listener.start()

    def answer(self, request, wait_for_hangup):
        for method, pattern, operation, name in self.routes:
            if method == request.method and (found := re.fullmatch(pattern, request.path)):
                request.operation, handler = self.operation_of(request, operation), getattr(self, name)
                break
        else:
            raise AssertionError(f"The gateway has no {request.method} {request.path}")
        with self.lock:
            self.requests.append(request)
            self.departures += self.judge_request(request)
            faults, hook = self._faults[request.operation], self._hooks.pop(request.operation, None)
            fault = faults.pop(0) if faults else None
        if hook:
            hook()
        reply = None
        if fault == "late":
            self._late.append((request, handler, found.groups()))
        elif fault not in FAULTS_BEFORE_WORK:
            reply = self._work(request, handler, found.groups())
        match fault:
            case None:
                return reply
            case "timeout":
                wait_for_hangup()
            case "500" | "500_after" | "429":
                return self.breakdown(request, int(fault[:3]))
            case "html_502":
                return Reply(b"<html>Bad Gateway</html>", 502)
            case "empty_200":
                return Reply({})
        return None

    def operation_of(self, request, operation):
        return operation

    def judge_request(self, request):
        return []

    def judge_reply(self, request, reply):
        return []

    def serve(self, request, work):
        """Authenticate, then return a remembered reply or `work()`."""
        raise NotImplementedError

    def breakdown(self, request, status):
        """The gateway's own form of a 500 or a 429."""
        raise NotImplementedError

    def after_work(self):
        raise NotImplementedError

    def _work(self, request, handler, arguments):
        def work():
            try:
                return Reply(handler(request, *arguments))
            except Rejection as rejection:
                return rejection.reply

        with self.lock:
            reply = self.serve(request, work)
            if not isinstance(reply.body, bytes):
                self.departures += self.judge_reply(request, reply)
        self.after_work()
        return reply

    def _bind(self, port):
        self._listener = None
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._socket.bind(("127.0.0.1", port))

    def _stop(self):
        listener, self._listener = self._listener, None
        if listener:
            socket.create_connection(self._socket.getsockname()).close()  # wakes `accept`
            listener.join()
        self._socket.close()

    def _accept(self, listening):
        while True:
            client, address = listening.accept()
            if self._listener is not threading.current_thread():
                client.close()
                return
            threading.Thread(target=self._talk, args=(client, address), daemon=True).start()

    def _talk(self, client, address):
        try:
            if self._tls:
                client = self._tls.wrap_socket(client, server_side=True)
            _Handler(client, address, self)
        except OSError:
            pass  # the client hung up
        except Exception as crash:
            self._crashes.append(crash)
        finally:
            client.close()
