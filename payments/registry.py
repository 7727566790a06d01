"""The gateways named in settings."""

import json
from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from payments.gateways.base import Gateway


def names() -> list[str]:
    return list(settings.BILLING_GATEWAYS)


def gateway(name: str) -> Gateway:
    """Raises `KeyError` for one that is not configured."""
    return _build(json.dumps(settings.BILLING_GATEWAYS[name]))


def name_for(currency: str) -> str | None:
    """Where new payments in this currency go."""
    return next((name for name in names() if gateway(name).takes(currency)), None)


def callback_url(name: str) -> str:
    return f"{settings.BILLING_URL}/callbacks/{name}"


@cache
def _build(configuration: str) -> Gateway:
    options = json.loads(configuration)
    adapter: type[Gateway] = import_string(options.pop("class"))
    return adapter(**options)
