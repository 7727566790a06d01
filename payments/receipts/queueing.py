"""Adding a receipt: watched if the gateway issues it, queued if we do, and in doubt if a restore may have lost it."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from uuid import UUID

from core import clock
from core.nudges import Queue, nudge
from core.workdays import DAY
from customers.batch import Account
from customers.models import StaffTask
from payments import registry
from payments.gateways.base import Mode, ReceiptLine
from payments.gateways.receipts import Till
from payments.gateways.records import ReceiptResult
from payments.models import GatewayState, Payment, Receipt
from payments.receipts import lines, outcomes

Kind, State = Receipt.Kind, Receipt.State
# Billing catches up this soon after a backup is restored. Until then it may be doing things for the second time.
CATCHING_UP = timedelta(days=3)
RESTORE_TASK = "restore.unchecked"


def load_tills() -> dict[str, Till]:
    return {name: till for name in registry.names() if (till := registry.gateway(name).till)}


def till_for(account: Account, gateway: str) -> Till | None:
    return account.batch.shared(load_tills).get(gateway) if account.customer.currency == "RUB" else None


def doubt_queued(now: datetime) -> None:
    """After a restore: they may have been sent since the backup, with keys that the till has forgotten."""
    Receipt.objects.filter(state=State.QUEUED).update(**_doubted(now))


def add_first(
    account: Account, payment: Payment, sold: Sequence[ReceiptLine], gateway: str, order_key: UUID
) -> Receipt:
    kind = Kind.ADVANCE if all(line.mode == Mode.ADVANCE for line in sold) else Kind.SALE
    first = _new(account, kind, sold, payment_id=payment.id, gateway=gateway, order_key=order_key)
    first.stand_at(sold)
    return first


def add_later(account: Account, first: Receipt, kind: str, items: Sequence[ReceiptLine]) -> Receipt:
    shared = {"payment_id": first.payment_id, "gateway": first.gateway, "order_key": first.order_key}
    return _new(account, kind, lines.fitted(items), **shared)


def watch(account: Account, receipt: Receipt, known: ReceiptResult | None = None) -> None:
    receipt.state, receipt.is_attached = State.PENDING, True
    receipt.first_sent_at = receipt.last_sent_at = account.now
    till = till_for(account, receipt.gateway)
    receipt.due_at = account.now + (till.delay if till else Till.delay)
    if known:
        outcomes.record(account, receipt, known)
    elif receipt.due_at == account.now:
        nudge(Queue.GATEWAYS)


def queue(account: Account, receipt: Receipt, due_since: date) -> None:
    receipt.due_at = account.now
    nudge(Queue.GATEWAYS)
    if receipt.kind == Kind.OFFSET and _may_be_a_repeat(account, receipt.gateway, due_since):
        vars(receipt).update(_doubted(account.now))
    restored_at = account.batch.shared(last_restore)
    if not restored_at or due_since > restored_at.date() + DAY:
        return
    # Money from before the restore may be entered again, or spent again, however long that takes staff.
    is_old_money = account.get(Payment, receipt.payment_id).received_on <= clock.day_of(restored_at)
    if is_old_money or account.now - restored_at < CATCHING_UP:
        vars(receipt).update(_doubted(restored_at))


def _new(account: Account, kind: str, items: Sequence[ReceiptLine], **owner: object) -> Receipt:
    receipt = Receipt(
        kind=kind,
        state=State.QUEUED,
        amount=sum(line.amount for line in items),
        email=account.customer.email,
        lines=[vars(line) for line in items],
        is_attached=False,
        created_at=account.now,
        asked_at=account.now,
        **owner,
    )
    return account.add(receipt)


def _may_be_a_repeat(account: Account, gateway: str, due_since: date) -> bool:
    """A night's offsets can be rolled back with no payment lost to show it. See `core.silence`."""
    till = till_for(account, gateway)
    if not (till and till.lists_receipts and (state := account.batch.shared(_gateway_states).get(gateway))):
        return False
    back_at = account.now if state.unasked_since else state.back_at
    return back_at is not None and account.now - back_at < DAY and due_since <= clock.day_of(back_at)


def _gateway_states() -> dict[str, GatewayState]:
    return GatewayState.objects.in_bulk()


def last_restore() -> datetime | None:
    tasks = StaffTask.objects.filter(kind=RESTORE_TASK, customer=None)
    return tasks.order_by("-opened_at").values_list("opened_at", flat=True).first()


def _doubted(now: datetime) -> dict[str, object]:
    long_ago = now - CATCHING_UP
    return {"state": State.IN_DOUBT, "first_sent_at": long_ago, "last_sent_at": long_ago, "due_at": now}
