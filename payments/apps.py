from collections.abc import Iterator
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks

from payments import registry


class PaymentsConfig(AppConfig):
    name = "payments"

    def ready(self) -> None:
        checks.register(check_gateways)


def check_gateways(**kwargs: Any) -> list[checks.CheckMessage]:
    """Builds every adapter, which calls nobody."""
    return [problem for name in registry.names() for problem in _problems(name)]


def _problems(name: str) -> Iterator[checks.CheckMessage]:
    about = f"The gateway “{name}” in BILLING_GATEWAYS"
    try:
        gateway = registry.gateway(name)
    except registry.Misconfigured as fault:
        yield checks.Error(
            f"{about} cannot be used. {fault}", hint="See docs/reference/gateways.md.", id="payments.E001"
        )
        return
    live = gateway.live
    if live and gateway.leaves_receipts_unsaid:
        yield checks.Error(
            f"{about} is live, and does not say who issues fiscal receipts.",
            hint='Set "receipts" to its settings, or to false if you have a till of your own. '
            "See docs/reference/receipts.md.",
            id="payments.E002",
        )
    if live and settings.SANDBOX:
        yield checks.Warning(f"{about} is live, so this sandbox takes real money.", id="payments.W001")
    if not live and not settings.SANDBOX:
        yield checks.Warning(f"{about} is in test mode, so test cards pay real invoices.", id="payments.W002")
