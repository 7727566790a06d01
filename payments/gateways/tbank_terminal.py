"""Talking to a T-Bank terminal: signing requests, and reading the errors that come with HTTP 200."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from payments.gateways import declines
from payments.gateways.base import GatewayError
from payments.gateways.connection import Connection, Json

NOT_FOUND_CODES = ("255", "325", "335", "914")
# The bank's own faults, and "contact support". They count only on a payment that is rejected.
INCONCLUSIVE = ("3", "5", "401", "604", "703", "1201", "3040", "7999", "9999")
_BAD_CREDENTIALS = ("202", "204", "205", "501")


def sign(fields: Mapping[str, object], password: str) -> str:
    """The `Token` of a request or a notification."""
    values = {**fields, "Password": password}
    text = "".join(
        str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in sorted(values.items())
        if name != "Token" and isinstance(value, str | int)
    )
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Terminal:
    connection: Connection
    key: str
    password: str = field(repr=False)
    check_mode: Callable[[], None]

    def call(self, method: str, **fields: Any) -> Any:
        self.check_mode()
        body = {"TerminalKey": self.key} | {name: value for name, value in fields.items() if value}
        body["Token"] = sign(body, self.password)
        # The till's methods are outside the API's version.
        base_url = self.connection.base_url.removesuffix("/v2") if method.startswith("cashbox/") else ""
        return self.connection.call("POST", f"/{method}", base_url=base_url, json=body)

    def ask(self, method: str, *harmless_codes: str, **fields: Any) -> Any:
        """Like `call`, but an error raises."""
        reply = self.call(method, **fields)
        if isinstance(reply, dict) and not reply["Success"] and code_of(reply) not in harmless_codes:
            words = self.words(reply) or f"The bank refused {method}."
            raise GatewayError(words, code_of(reply), outage=code_of(reply) in _BAD_CREDENTIALS)
        return reply

    def status(self, method: str, **fields: Any) -> Json:
        """A reply with a `Status`. That of a failed payment or binding has an error too."""
        state: Json = self.call(method, **fields)
        if not state.get("Status"):
            raise GatewayError(self.words(state), code_of(state))
        return state

    def order_payments(self, key: str) -> list[Json]:
        return self.ask("CheckOrder", *NOT_FOUND_CODES, OrderId=key).get("Payments") or []

    def words(self, reply: Json) -> str:
        return self.connection.scrub(error_of(reply)[1])


def code_of(reply: Json) -> str:
    code = str(reply.get("ErrorCode") or "")
    return "" if code == "0" else code


def error_of(reply: Json) -> tuple[str, str]:
    parts = (reply.get(part) for part in ("Message", "Details", "ErrorMessage"))
    return code_of(reply), " ".join(map(str, filter(None, parts)))


def is_shops_fault(code: str) -> bool:
    """And certainly nothing was done."""
    return declines.TBANK.get(code, "unlisted") is None and code not in INCONCLUSIVE
