"""Raising and closing tasks for staff."""

from datetime import datetime
from typing import Any

from core import phrases
from customers.batch import Account, Batch
from customers.models import StaffTask


def raise_task(account: Account, kind: str, about: object, *, blocking: bool = False, **data: Any) -> None:
    """`kind` is a registered phrase. A blocking task fails the health check once it has waited a working day."""
    if not open_task(account, kind, about):
        account.add(_task(kind, about, account.now, blocking, data))


def open_task(account: Account, kind: str, about: object) -> StaffTask | None:
    tasks = account.having(StaffTask, "about", str(about))
    return next((task for task in tasks if task.kind == kind and not task.closed_at), None)


def close_task(account: Account, kind: str, about: object) -> None:
    if task := open_task(account, kind, about):
        task.closed_at, task.closed_by = account.now, account.batch.actor


def raise_general_task(
    batch: Batch, kind: str, about: object, *, blocking: bool = False, **data: Any
) -> None:
    """A task that concerns no one customer."""
    batch.collector.add(_task(kind, about, batch.now, blocking, data))


def close_general_task(kind: str, about: object, *, now: datetime, actor: str) -> None:
    StaffTask.objects.filter(kind=kind, about=str(about), closed_at=None).update(
        closed_at=now, closed_by=actor
    )


def _task(kind: str, about: object, now: datetime, blocking: bool, data: dict[str, Any]) -> StaffTask:
    return StaffTask(
        kind=phrases.known(kind), about=str(about), data=data, blocks_billing=blocking, opened_at=now
    )
