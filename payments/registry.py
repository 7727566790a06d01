"""The gateways named in settings."""

import json
import re
from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from payments.gateways.base import (
    Callback,
    ForgedCallback,
    Gateway,
    Hint,
    Order,
    Outcome,
    Purpose,
    Result,
    SavedCard,
    Trace,
)
from payments.gateways.connection import HIDDEN
from payments.gateways.options import construct
from payments.gateways.remote import RemoteGateway

_NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SECRET_OPTION = re.compile("secret|password|proxy")


class Misconfigured(ImproperlyConfigured):
    """The message names the fault and holds no secret."""


def names() -> list[str]:
    return list(settings.BILLING_GATEWAYS)


def gateway(name: str) -> Gateway:
    """Raises `KeyError` for one that is not configured, and `Misconfigured` for bad options."""
    return _build(name, json.dumps(settings.BILLING_GATEWAYS[name]))


def gateway_or_stand_in(name: str) -> Gateway:
    """For a name stored on a row, which may have left the settings since."""
    return gateway(name) if name in settings.BILLING_GATEWAYS else _Absent()


def name_for(currency: str, *, avoiding: Collection[str] = (), by_sbp: int | None = None) -> str | None:
    """Where new payments in this currency go. One to avoid is chosen only if there is no other.

    `by_sbp` is the sum to be paid that way, or zero to bind an account with no payment.
    """
    able = (
        name
        for name in names()
        if (gateway(name).takes(currency) if by_sbp is None else gateway(name).takes_by_sbp(by_sbp, currency))
    )
    return min(able, key=lambda name: name in avoiding, default=None)


def offers_sbp(currency: str) -> bool:
    return any(one.takes_by_sbp(one.sbp.minimum, currency) for one in map(gateway, names()))


def callback_url(name: str) -> str:
    return f"{settings.BILLING_URL}/callbacks/{name}"


def shown_id(name: str, gateway_id: str) -> str:
    """A payment's id as pages and reports may show it: only its ends, where it can also be a card's token."""
    if not gateway_id or not name or not gateway_or_stand_in(name).ids_can_be_tokens:
        return gateway_id
    kept = min(8, len(gateway_id) // 4)
    return f"{gateway_id[:kept]}…{gateway_id[len(gateway_id) - kept // 2 :]}"


@cache
def _build(name: str, configuration: str) -> Gateway:
    options = json.loads(configuration)
    if not _NAME.fullmatch(name):
        raise Misconfigured("Its name must be up to 40 Latin letters, digits, dashes or underscores.")
    if not isinstance(options, dict) or not isinstance(path := options.pop("class", None), str):
        raise Misconfigured('It must be an object with the adapter\'s dotted path under "class".')
    try:
        adapter = import_string(path)
    except ImportError:
        adapter = None
    if not (isinstance(adapter, type) and issubclass(adapter, Gateway)):
        raise Misconfigured(f"{path} is not a gateway adapter.")
    passed_on = adapter.inherited_options() if issubclass(adapter, RemoteGateway) else None
    try:
        return construct(adapter, options, passed_on)
    except Exception as error:
        raise Misconfigured(_without_secrets(str(error), options)) from None


def _without_secrets(message: str, options: dict[str, Any]) -> str:
    for option, value in options.items():
        if _SECRET_OPTION.search(option) and value:
            message = message.replace(str(value), HIDDEN)
    return message


class _Absent(Gateway):
    """Makes work for a gateway that left the settings end in a task for staff, and blame no customer."""

    ids_can_be_tokens = True
    _WHY = "It is no longer in BILLING_GATEWAYS."

    def minimum(self, currency: str) -> int:
        return 0

    def charge(self, order: Order, card: SavedCard, reference: str) -> Result:
        return Result(Outcome.NOT_SENT, code="not_configured", detail=self._WHY)

    def resolve_charge(self, order: Order, trace: Trace) -> Result:
        return Result(Outcome.IN_DOUBT, code="not_configured", detail=self._WHY)

    def open_page(self, order: Order, purpose: Purpose, expires_at: datetime) -> Result:
        return Result(Outcome.NOT_SENT, code="not_configured", detail=self._WHY)

    def resolve_page(self, order: Order, purpose: Purpose, trace: Trace, *, close: bool) -> Result:
        return self.resolve_charge(order, trace)

    def read_callback(self, callback: Callback) -> Hint:
        raise ForgedCallback(self._WHY)
