"""Finding lost orders at a gateway that lists nothing, by asking about each customer's next keys."""

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import islice
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from customers import locking
from customers.batch import SYSTEM, Batch
from customers.models import Customer
from invoices.models import Invoice
from payments import registry
from payments.attempts import order_keys
from payments.models import Attempt, GatewayState, OrderKey
from payments.reconciliation import daily

# Two orders can be under way at once, and the first may end unsent.
KEYS_AHEAD = 2
# Whoever is woken or parked while the search goes on is due later than it began.
DUE_WITHIN = timedelta(hours=2)


def search(name: str, now: datetime, *, everyone: bool, deadline: float) -> bool:
    """Go on from where the last search stopped. Returns whether it is finished. Raises `GatewayError`."""
    customers = Customer.objects.order_by("pk")
    if not everyone:
        # Only these are about to be charged or chased.
        owes = Exists(Invoice.objects.filter(customer=OuterRef("pk"), status=Invoice.Status.OPEN))
        customers = customers.filter(Q(next_action_at__lte=now + DUE_WITHIN) | owes)
    state, gateway = GatewayState.objects.filter(name=name), registry.gateway(name)
    last = state.values_list("asked_up_to", flat=True).first()
    while group := list(customers.filter(pk__gt=last or UUID(int=0))[: settings.BILLING_BATCH_SIZE]):
        _follow_series(name, [customer for customer in group if gateway.takes(customer.currency)], now)
        # If the search was begun again meanwhile, that stands.
        if not state.filter(asked_up_to=last).update(asked_up_to=group[-1].id) or time.monotonic() > deadline:
            return False
        last = group[-1].id
    return True


def finds_all(name: str) -> bool:
    """Not in a backup from before orders had keys in a series: those made after it may have had none either."""
    has_series = OrderKey.objects.filter(gateway=name, lost_at=None).exists()
    return registry.gateway(name).knows_orders and (
        has_series or not Attempt.objects.filter(gateway=name).exists()
    )


def _follow_series(name: str, customers: Sequence[Customer], now: datetime) -> None:
    while customers:
        accounts = Batch(customers, now=now, actor=SYSTEM).accounts.values()
        ahead = [
            (account.customer, key)
            for account in accounts
            for key in islice(order_keys.free_keys(account, name), KEYS_AHEAD)
        ]
        answers = daily.ask_about_each(
            name, registry.gateway(name).knows_order, [str(key) for _, key in ahead]
        )
        known = [pair for pair, is_known in zip(ahead, answers, strict=True) if is_known]
        customers = list({customer for customer, _key in known})
        with locking.locked_batch([customer.id for customer in customers], now=now, wake=False) as batch:
            for customer, key in known:
                order_keys.note_lost(batch.accounts[customer.id], name, key)
