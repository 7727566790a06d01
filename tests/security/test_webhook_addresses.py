"""No test here can open a connection to the addresses that it names."""

import socket

import httpx2
import pytest

from tests.support.api import emit

METADATA = (
    "169.254.169.254",
    "2852039166",
    "0xa9.0xfe.0xa9.0xfe",
    "[::ffff:169.254.169.254]",
    "[fe80::1]",
    "[fd00:ec2::254]",
    "100.100.100.200",
    "Metadata.Google.Internal.",
)
NEXT_DOOR = ("127.0.0.1:3000", "localhost", "product", "10.0.0.7", "192.168.1.5", "100.64.0.9", "[fd12::1]")


@pytest.fixture(autouse=True)
def posted(monkeypatch):
    """Stands in for the network: the hosts that a request would have gone to."""
    hosts = []

    async def answer(transport, request):
        hosts.append(request.url.host)
        return httpx2.Response(204)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", answer)
    return hosts


def test_a_metadata_address_is_refused_however_it_is_spelt_and_a_private_one_is_not(api):
    endpoints = [api.create("/webhooks", {"url": f"http://{host}/hooks"}) for host in NEXT_DOOR]
    for host in METADATA:
        for method, path in (("POST", "/webhooks"), ("PATCH", f"/webhooks/{endpoints[0]['id']}")):
            assert "url" in api.call(method, path, {"url": f"http://{host}/hooks"}, status=422)["fields"]


def test_a_name_that_leads_to_a_metadata_address_is_sent_nothing(api, story, posted, monkeypatch):
    addresses = {b"product.example": "10.0.0.7", b"moved.example": "169.254.169.254"}
    endpoints = [api.create("/webhooks", {"url": f"http://{name.decode()}/"}) for name in addresses]
    real = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **more: real(addresses.get(host, host), *rest, **more)
    )
    emit(story.customer())
    story.tick()
    assert posted == ["product.example"]
    [refused] = api.items(f"/webhooks/{endpoints[1]['id']}/deliveries")
    assert "metadata address" in refused["error"]
