"""Every write to a customer happens under that customer's row lock, and wakes dunning.

The lock is FOR NO KEY UPDATE, which does not collide with foreign-key inserts. It is taken with no joins and
in id order; a customer's other rows are read by later queries, so they are never stale.
"""

import logging
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Q
from django.utils.module_loading import import_string

from core import logs
from core.leases import back_off
from core.nudges import Queue, nudge
from core.rows import as_array, one_of
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer, TimelineEntry

logger = logging.getLogger(__name__)


@contextmanager
def locked_batch(
    ids: Iterable[UUID], *, now: datetime, actor: str = SYSTEM, wake: bool = True
) -> Iterator[Batch]:
    """Lock customers and, on leaving the block, write all that changed in the same transaction."""
    with transaction.atomic():
        batch = locked_snapshot(ids, now=now, actor=actor)
        yield batch
        if wake:
            for account in batch.accounts.values():
                account.customer.next_action_at = now
            nudge(Queue.CUSTOMERS)
        _flush(batch)


@contextmanager
def locked(customer_id: UUID, *, now: datetime, actor: str = SYSTEM, wake: bool = True) -> Iterator[Account]:
    with (
        logs.concerning(customer=customer_id),
        locked_batch([customer_id], now=now, actor=actor, wake=wake) as batch,
    ):
        yield batch.accounts[customer_id]


@contextmanager
def due_batch(now: datetime, limit: int) -> Iterator[Batch]:
    """Lock the customers who are due, passing over any that another process holds."""
    with transaction.atomic():
        due = Customer.objects.filter(next_action_at__lte=now).order_by("next_action_at")
        batch = Batch(due.select_for_update(no_key=True, skip_locked=True)[:limit], now=now, actor=SYSTEM)
        for account in batch.accounts.values():
            # The step sets the real time. Should it fail to, the queue must neither spin nor forget them.
            account.customer.next_action_at = now + timedelta(days=1)
        yield batch
        _flush(batch)


def _flush(batch: Batch) -> None:
    for account in batch.accounts.values():
        if account.unsettled:
            import_string(settings.BILLING_SETTLE)(account)
    batch.collector.flush()
    logs.note_timeline(batch.collector.added(TimelineEntry))


def snapshot(customer_id: UUID, *, now: datetime) -> Account:
    """An account for reading or previewing: nothing is locked, and nothing done to it is written."""
    return Batch([Customer.objects.get(pk=customer_id)], now=now, actor=SYSTEM).accounts[customer_id]


def locked_snapshot(ids: Iterable[UUID], *, now: datetime, actor: str = SYSTEM) -> Batch:
    """Lock customers until the caller's transaction ends. Nothing done to the batch is written."""
    customers = Customer.objects.filter(one_of("pk", ids)).order_by("pk").select_for_update(no_key=True)
    return Batch(customers, now=now, actor=actor)


def marks(ids: Iterable[UUID]) -> dict[UUID, str]:
    """Read it under the customers' locks. While a customer's mark stays the same, nothing has been written to them.

    PostgreSQL notes on each row the transaction that wrote it and the last one that locked it, so writers pay nothing.
    """
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT id, concat(xmin, ' ', xmax) FROM customers_customer WHERE id = ANY (%s::uuid[])",
            [as_array(ids)],
        )
        return dict(cursor.fetchall())


def wake(which: Q, now: datetime) -> None:
    """Have dunning look at these customers again, because a fact they share has changed."""
    with transaction.atomic():
        matching = Customer.objects.filter(pk__in=Customer.objects.filter(which).values("pk"))
        in_order = matching.order_by("pk").select_for_update(no_key=True).values("pk")
        Customer.objects.filter(pk__in=in_order).update(next_action_at=now)
        nudge(Queue.CUSTOMERS)


def isolating_failures(
    ids: Sequence[UUID], work: Callable[[Sequence[UUID]], None], now: datetime
) -> dict[UUID, str]:
    """Do `work` for all these customers. If it fails, do it singly, park whoever still fails, and return
    their errors."""
    try:
        work(ids)
    except Exception:
        if len(ids) == 1:
            logger.exception("Customer %s is parked", ids[0], extra={"customer": str(ids[0])})
            _park(ids[0], traceback.format_exc(), now)
            return {ids[0]: traceback.format_exc()}
        return {pk: error for one in ids for pk, error in isolating_failures([one], work, now).items()}
    return {}


def _park(customer_id: UUID, error: str, now: datetime) -> None:
    with locked(customer_id, now=now, wake=False) as account:
        customer = account.customer
        customer.parked_error = error
        customer.parked_count += 1
        customer.next_action_at = now + back_off(
            customer.parked_count, first=timedelta(minutes=1), longest=timedelta(hours=1)
        )
