"""No test here can open a connection to the addresses that it names."""

import socket
from ipaddress import ip_address, ip_network

import pytest

from notifications.webhooks import destinations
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
def only_loopback(monkeypatch):
    connect = socket.create_connection

    def guarded(address, *rest, **more):
        assert ip_address(address[0]).is_loopback
        return connect(address, *rest, **more)

    monkeypatch.setattr(socket, "create_connection", guarded)


def test_a_metadata_address_is_refused_however_it_is_spelt_and_a_private_one_is_not(api):
    endpoints = [api.create("/webhooks", {"url": f"http://{host}/hooks"}) for host in NEXT_DOOR]
    for host in METADATA:
        for method, path in (("POST", "/webhooks"), ("PATCH", f"/webhooks/{endpoints[0]['id']}")):
            assert "url" in api.call(method, path, {"url": f"http://{host}/hooks"}, status=422)["fields"]


def test_a_name_that_comes_to_lead_to_a_forbidden_address_is_sent_nothing_more(
    api, story, start_receiver, monkeypatch
):
    """A second loopback address stands in for a metadata address."""
    monkeypatch.setattr(destinations, "_NETWORKS", [ip_network("127.0.0.2")])
    product, addresses, real = start_receiver(), {b"product.example": "127.0.0.1"}, socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **more: real(addresses.get(host, host), *rest, **more)
    )
    endpoint = api.create("/webhooks", {"url": f"http://product.example:{product.server_port}/"})
    # It hangs up after each answer, so the next event of the same batch needs a new connection.
    product.answer = lambda event: addresses.update({b"product.example": "127.0.0.2"}) or 204
    emit(story.customer(), 2)
    story.tick()
    assert [headers["Host"] for headers, _body in product.requests] == [
        f"product.example:{product.server_port}"
    ]
    [refused] = api.items(f"/webhooks/{endpoint['id']}/deliveries?status=queued")
    assert "metadata address" in refused["error"]
