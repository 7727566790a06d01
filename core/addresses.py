import ipaddress

from django.conf import settings
from django.http import HttpRequest


def sender_of(request: HttpRequest) -> str:
    """Each of our own proxies adds one address to X-Forwarded-For. Whatever stands before those is the
    sender's own claim, and some gateways are authenticated by their address alone."""
    chain = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        return str(ipaddress.ip_address(chain[-1 - settings.BILLING_PROXIES].strip()))[:45]
    except (IndexError, ValueError):
        return ""
