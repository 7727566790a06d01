"""Deleting at the gateway the cards that were removed or replaced here."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from django.utils.translation import gettext_lazy as _

from core import cipher
from core.leases import back_off, lease
from core.phrases import phrase
from core.slots import take_slots
from customers import locking, staff_tasks
from payments import registry
from payments.attempts import throttle
from payments.gateways.base import Gateway, GatewayError, SavedCard
from payments.models import Card, CardDeletion

# With the waits between them, about a day.
MOST_TRIES = 9

NOT_DELETED = phrase(
    "card.not_deleted",
    _(
        "The card ending in %(last4)s is removed here. Delete it in the cabinet of “%(gateway)s” too. %(detail)s"
    ),
)


def work(now: datetime) -> int:
    """Returns how many deletions were tried."""
    due = CardDeletion.objects.filter(due_at__lte=now)
    return sum(_work_on(name, now) for name in due.values_list("gateway", flat=True).distinct())


def _work_on(name: str, now: datetime) -> int:
    gateway = registry.gateway_or_stand_in(name)
    with take_slots(f"gateway {name}", gateway.limits.concurrent_calls, 1) as slots:
        size = throttle.calls_in_a_second(gateway.limits, slots)
        leased = lease(CardDeletion.objects.filter(gateway=name), now, size) if slots else []
        if not leased:
            return 0
        in_use = _tokens_in_use(name, leased)
        errors = throttle.run(
            gateway.limits, slots, [partial(_delete, gateway, row, in_use) for row in leased]
        )
    for row, error in zip(leased, errors, strict=True):
        row.failures += 1
        if error and row.failures < MOST_TRIES:
            wait = back_off(row.failures, first=timedelta(minutes=5), longest=timedelta(days=1))
            CardDeletion.objects.filter(pk=row.pk).update(
                failures=row.failures, due_at=now + wait, leased_until=None
            )
            continue
        if error:
            with locking.locked(row.customer_id, now=now, wake=False) as account:
                about = {"last4": row.last4, "gateway": name, "detail": error}
                staff_tasks.raise_task(account, NOT_DELETED, row.id, blocking=False, **about)
        row.delete()
    return len(leased)


def _tokens_in_use(name: str, deletions: Sequence[CardDeletion]) -> list[str]:
    """An import can give the same token again, or to two customers."""
    owners = {row.gateway_customer for row in deletions} - {""}
    saved = Card.objects.filter(gateway=name, removed_at=None).exclude(gateway_customer="")
    return list(saved.filter(gateway_customer__in=owners).values_list("encrypted_token", flat=True))


def _delete(gateway: Gateway, row: CardDeletion, in_use: Sequence[str]) -> str:
    """Returns the error, if any."""
    try:
        token = cipher.decrypt(row.encrypted_token)
        if token in map(cipher.decrypt, in_use) or gateway.forget_card(
            SavedCard(token, row.gateway_customer)
        ):
            return ""
    except GatewayError as error:
        return str(error)
    except Exception as error:
        return f"The call raised {type(error).__name__}."
    return "The gateway cannot be asked to."
