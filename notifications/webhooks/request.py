"""One signed request. It touches no database, so it can run on any thread."""

import asyncio
import json
import socket
import ssl
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from notifications import feed
from notifications.models import Endpoint, Event
from notifications.webhooks import destinations

TIMEOUT_SECONDS = 10.0


@dataclass(frozen=True)
class Failure:
    error: str
    answered: bool  # if not, the trouble is the endpoint's and not this event's


def send(endpoint: Endpoint, event: Event) -> Failure | None:
    """Any 2xx is success. A redirect is not followed, and the body of the answer is never read."""
    try:
        status = asyncio.run(_post(endpoint, event))
    except TimeoutError:
        return Failure(f"No answer in {TIMEOUT_SECONDS:g} s", answered=False)
    except destinations.Forbidden as error:
        return Failure(str(error), answered=False)
    except Exception as error:
        return Failure(repr(error)[:500], answered=False)
    return None if 200 <= status < 300 else Failure(f"HTTP {status}", answered=True)


async def _post(endpoint: Endpoint, event: Event) -> int:
    body = json.dumps(feed.describe(event), ensure_ascii=False)
    # Real time: the receiver compares it with its own clock, wherever the sandbox's stands.
    signed_at = timezone.now()
    headers = {
        "content-type": "application/json",
        "user-agent": "Dozhim",
        "webhook-id": str(event.id),
        "webhook-timestamp": str(int(signed_at.timestamp())),
        "webhook-signature": Signer(endpoint.secret).sign(str(event.id), signed_at, body),
    }
    # The client's own timeouts apply to each read, so an answer that trickles in would outlast them.
    async with (
        asyncio.timeout(TIMEOUT_SECONDS),
        httpx2.AsyncClient(verify=_tls(), timeout=None, follow_redirects=False, trust_env=False) as client,
    ):
        await _check_name(httpx2.URL(endpoint.url))
        async with client.stream(
            "POST", endpoint.url, content=body.encode(), headers=headers, extensions={"trace": _check_peer}
        ) as response:
            return response.status_code


async def _check_name(url: httpx2.URL) -> None:
    for *_kind, address in await asyncio.get_running_loop().getaddrinfo(
        url.raw_host, url.port, type=socket.SOCK_STREAM
    ):
        destinations.check(str(address[0]))


async def _check_peer(step: str, details: dict[str, Any]) -> None:
    """The client looks the name up again, and may get another answer. Nothing has been sent yet."""
    if step == "connection.connect_tcp.complete":
        destinations.check(details["return_value"].get_extra_info("server_addr")[0])


@cache
def _tls() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
