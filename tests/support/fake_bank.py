"""T-Bank's statement API on loopback: it keeps operations, checks the token and the query, and pages."""

import json
import threading
import uuid
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.exchange_files import OURS, PAYER, PAYER_INN

TOKEN = "t.test-token"
HANG = "hang"


class FakeBank:
    def __init__(self):
        self.url = ""
        self.account = OURS
        self.operations = []
        self.queries = []
        self.page_size = 1000
        # Replies to give before any others: a (status, body) pair, HANG, or None for the honest one.
        self.mishaps = []
        self.closing = threading.Event()

    def receive(self, at="2026-05-07T09:00:00Z", **changes):
        operation = {
            "operationId": str(uuid.uuid4()),
            "operationDate": at,
            "operationStatus": "Transaction",
            "typeOfOperation": "Credit",
            "documentNumber": "55",
            "docDate": "2026-05-05T21:00:00Z",
            "accountAmount": 5000.00,
            "payPurpose": "Оплата по счёту № 10412",
            "payer": {"name": 'ООО "Ромашка"', "inn": PAYER_INN, "acct": PAYER},
        } | changes
        self.operations.append({name: value for name, value in operation.items() if value is not None})
        return self.operations[-1]

    def answer(self, path, authorization):
        url = urlsplit(path)
        query = dict(parse_qsl(url.query))
        self.queries.append(query)
        if self.mishaps and (mishap := self.mishaps.pop(0)):
            return mishap
        if url.path != "/openapi/api/v1/statement":
            return 404, {"errorMessage": "No such method"}
        if authorization != f"Bearer {TOKEN}":
            return 401, {"errorMessage": "Unknown token"}
        if query.get("accountNumber") != self.account:
            return 422, {"errorCode": "BAD_ACCOUNT", "errorMessage": "Unknown account"}
        start, end = datetime.fromisoformat(query["from"]), datetime.fromisoformat(query["to"])
        found = [
            operation
            for operation in self.operations
            if start <= datetime.fromisoformat(operation["operationDate"]) < end
            and query["operationStatus"] in ("All", operation["operationStatus"])
        ]
        first = int(query.get("cursor", 0))
        last = first + min(self.page_size, int(query["limit"]))
        return 200, {"operations": found[first:last]} | (
            {"nextCursor": str(last)} if last < len(found) else {}
        )


@contextmanager
def running_bank(tls=None):
    bank = FakeBank()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = bank.answer(self.path, self.headers["Authorization"])
            if reply == HANG:
                bank.closing.wait()
                return
            status, body = reply
            data = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        bank.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/openapi"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield bank
        finally:
            bank.closing.set()
            server.shutdown()
