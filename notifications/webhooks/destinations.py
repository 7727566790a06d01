"""Where a webhook may not go: the addresses at which a cloud hands out a machine's own credentials.

Loopback and private networks are allowed, since the product usually runs next door.
"""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NETWORKS = [
    ip_network(network)
    for network in (
        *("169.254.0.0/16", "fe80::/10"),  # link-local, where most clouds keep their metadata
        "fd00:ec2::/32",  # Amazon
        "fd20:ce::254",  # Google
        "100.100.100.200",  # Alibaba
        "168.63.129.16",  # Azure
    )
]
_NAMES = {"metadata.google.internal"}
# Their last 32 bits are an IPv4 address.
_WRAPPING_IPV4 = [ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96")]


class Forbidden(Exception):
    pass


def check(host: str) -> None:
    if is_forbidden(host):
        raise Forbidden(f"Not sent: {host} is a link-local or cloud metadata address")


def is_forbidden(host: str) -> bool:
    """It looks no name up."""
    address = _address(host := host.lower().rstrip("."))
    return host in _NAMES if address is None else any(address in network for network in _NETWORKS)


def _address(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        address = ip_address(host.partition("%")[0])
        is_wrapped = any(address in network for network in _WRAPPING_IPV4)
        return IPv4Address(address.packed[-4:]) if is_wrapped else address
    # The resolver also takes an IPv4 address as one number, or in octal or hexadecimal.
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None
