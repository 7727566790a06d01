"""Finding lost orders at a gateway that lists nothing, by asking about each customer's next keys."""

import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from itertools import compress, islice
from math import inf
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q, QuerySet

from customers import locking
from customers.batch import SYSTEM, Batch
from customers.models import Customer
from invoices.models import Invoice
from payments import registry
from payments.attempts import order_keys
from payments.gateways.remote import CLOCK_SKEW
from payments.models import Attempt, GatewayState, OrderKey
from payments.reconciliation import daily, restored_backup

# Two orders can be under way at once, and the first may end unsent.
KEYS_AHEAD = 2
# Whoever is woken or parked while the search goes on is due later than it began.
DUE_WITHIN = timedelta(hours=2)


def search(name: str, now: datetime, *, deadline: float = inf) -> bool:
    """Go on from where the last search stopped, if one is called for. Returns False if the deadline came before its
    end. Raises `GatewayError`."""
    state, gateway = GatewayState.objects.filter(name=name), registry.gateway(name)
    while gateway.knows_orders and (stored := state.get()).unasked_since:
        customers = _to_ask_about(name, now).filter(pk__gt=stored.asked_up_to or UUID(int=0))
        if not (group := list(customers.order_by("pk")[: settings.BILLING_BATCH_SIZE])):
            break
        _follow_series(name, [customer for customer in group if gateway.takes(customer.currency)], now)
        # If the search was begun again meanwhile, that stands.
        state.filter(asked_up_to=stored.asked_up_to).update(asked_up_to=group[-1].id)
        if time.monotonic() > deadline:
            return False
    return True


def finds_all(name: str) -> bool:
    """Not in a backup from before orders had keys in a series: those made after it may have had none either."""
    return registry.gateway(name).knows_orders and (
        order_keys.has_series(name) or not Attempt.objects.filter(gateway=name).exists()
    )


def unfinished(name: str, day: date, now: datetime) -> set[str]:
    """The keys of orders begun since that day, lost or not, that the payer's bank has yet to answer."""
    gateway, since = registry.gateway(name), daily.midnight(day) - daily.OVERLAP
    unsent = Q(attempt__created_at__gte=since, attempt__first_sent_at=None)
    in_doubt = OrderKey.objects.filter(Q(lost_at__gte=since) | unsent, gateway=name)
    keys = [str(key) for key in in_doubt.values_list("pk", flat=True)] if gateway.knows_orders else []
    found = set(compress(keys, daily.ask_about_each(name, gateway.is_unfinished, keys)))
    return found | gateway.list_unfinished_charges(since, now + CLOCK_SKEW)


def _to_ask_about(name: str, now: datetime) -> QuerySet[Customer]:
    if restored_backup.is_unchecked(name):
        return Customer.objects.all()
    # Only these are about to be charged or chased.
    owes = Exists(Invoice.objects.filter(customer=OuterRef("pk"), status=Invoice.Status.OPEN))
    return Customer.objects.filter(Q(next_action_at__lte=now + DUE_WITHIN) | owes)


def _follow_series(name: str, customers: Sequence[Customer], now: datetime) -> None:
    while customers:
        accounts = Batch(customers, now=now, actor=SYSTEM).accounts.values()
        ahead = [
            (account.customer, key)
            for account in accounts
            for key in (
                *order_keys.unsent_keys(account, name),
                *islice(order_keys.free_keys(account, name), KEYS_AHEAD),
            )
        ]
        answers = daily.ask_about_each(
            name, registry.gateway(name).knows_order, [str(key) for _, key in ahead]
        )
        known = [pair for pair, is_known in zip(ahead, answers, strict=True) if is_known]
        customers = list({customer for customer, _key in known})
        with locking.locked_batch([customer.id for customer in customers], now=now, wake=False) as batch:
            for customer, key in known:
                order_keys.note_lost(batch.accounts[customer.id], name, key)
