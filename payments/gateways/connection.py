"""HTTP to a gateway, with every failure sorted into "certainly not done" and "may have been done"."""

import json
import re
import ssl
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

import httpx2

from payments.gateways.base import GatewayError

Json = dict[str, Any]

HIDDEN = "[hidden]"
# These turn a request away whatever the body says; the next ones only in the gateway's own words.
_TURNED_AWAY = (401, 403, 405, 415, 429)
_REJECTED = (400, 402, 404, 410)
# Gateways quote tokens and keys in their error messages, so anything shaped like an id goes.
_ID = re.compile(r"\b(?:pm|src|tk|sk|rk|whsec)_[\w*]+|(?=[\w-]*\d)[\w-]{5,}")


class Refused(GatewayError):
    """This one request was certainly not carried out."""

    def __init__(
        self, message: str, code: str = "", body: Json | None = None, *, outage: bool = False
    ) -> None:
        super().__init__(message, code, outage=outage)
        self.body = body or {}


def basic_auth(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + b64encode(f"{user}:{password}".encode()).decode()}


@cache
def _usual_trust() -> ssl.SSLContext:
    """Shared, since reading the system's certificates takes a tenth of a second."""
    return httpx2.create_ssl_context()


def _also_trusting(ca_file: str) -> ssl.SSLContext:
    trusted = httpx2.create_ssl_context()
    try:
        trusted.load_verify_locations(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"extra_ca_file {ca_file} cannot be read: {error}") from error
    return trusted


class Connection:
    """Safe to share between threads. It never retries, follows a redirect or logs."""

    def __init__(
        self,
        *,
        base_url: str,
        headers: Mapping[str, str],
        secret: str,
        read_error: Callable[[Json], tuple[object, object]],
        timeout: float,
        connect_timeout: float = 10,
        extra_ca_file: str | None = None,
        proxy: str | None = None,
    ) -> None:
        address = httpx2.URL(base_url)
        if address.scheme != "https" and address.host not in ("127.0.0.1", "::1", "localhost"):
            raise ValueError("A gateway's base_url must start with https://.")
        if not isinstance(secret, str) or not re.fullmatch(r"[!-~]+", secret):
            raise ValueError("A gateway's secret must be a non-empty string of ASCII without spaces.")
        trusted = _also_trusting(extra_ca_file) if extra_ca_file else _usual_trust()
        self.base_url = base_url.rstrip("/")
        self._headers = dict(headers)
        self._secret = secret
        self._read_error = read_error
        self._timeout = httpx2.Timeout(float(timeout), connect=float(connect_timeout)).as_dict()
        # A bare transport, because httpx's client logs every URL and some URLs hold a card token.
        self._transport = httpx2.HTTPTransport(verify=trusted, proxy=proxy)

    def call(
        self,
        method: str,
        path: str,
        *,
        headers: Mapping[str, str] | None = None,
        base_url: str = "",
        **content: Any,
    ) -> Any:
        """The JSON of a 200 reply. Raises `Refused`, or `GatewayError` if the request may have been done."""
        request = httpx2.Request(
            method,
            (base_url or self.base_url) + path,
            headers={**self._headers, **(headers or {})},
            extensions={"timeout": self._timeout},
            **content,
        )
        status, answer = self._send(request)
        try:
            body = json.loads(answer, parse_float=Decimal)
        except ValueError:
            body = None
        if status == 200 and body is not None:
            return body
        error = body if isinstance(body, dict) else {}
        code, words = self._read_error(error)
        message = f"HTTP {status}: {self.scrub(words) or 'no readable answer'}"
        if status in _TURNED_AWAY or (status in _REJECTED and error):
            raise Refused(message, str(code or status), error, outage=status in _TURNED_AWAY)
        raise GatewayError(message, str(code or status), outage=True)

    def scrub(self, words: object) -> str:
        """A gateway's own words, made safe to store and show."""
        return _ID.sub(HIDDEN, str(words or "").replace(self._secret, HIDDEN)[:500])

    def _send(self, request: httpx2.Request) -> tuple[int, bytes]:
        try:
            response = self._transport.handle_request(request)
            try:
                return response.status_code, self._read(response)
            finally:
                response.close()
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError) as error:
            raise Refused(f"Could not connect: {self.scrub(error)}", "no_connection", outage=True) from None
        except httpx2.RequestError as error:
            raise GatewayError(f"No answer ({type(error).__name__}).", "no_answer", outage=True) from None

    def _read(self, response: httpx2.Response) -> bytes:
        """The time-out applies to each read, so an answer that trickles in would outlast it, and the lease too."""
        ends, parts = time.monotonic() + (self._timeout["read"] or 0), []
        for part in response.iter_bytes():
            parts.append(part)
            if time.monotonic() > ends:
                raise httpx2.ReadTimeout("The answer did not end.")
        return b"".join(parts)
