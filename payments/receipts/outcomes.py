"""Recording what a till, or a person who looked there, says of a receipt. "Issued" outranks everything else."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import aftermath, money
from core.leases import back_off, is_leased
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from payments.gateways.records import ReceiptResult, ReceiptState
from payments.models import Receipt
from payments.models.receipts import PATIENCE, in_trouble

State = Receipt.State

TROUBLE = phrase(
    "gateway.receipts",
    _("Fiscal receipts at “%(gateway)s” have failed, or have not come. Settle them under Fiscal receipts."),
)
FAILED = phrase("receipt.failed", _("A fiscal receipt for %(amount)s was not registered. %(detail)s"))
SETTLED = phrase("receipt.settled", _("A fiscal receipt for %(amount)s was entered as issued: %(note)s"))
RESENT = phrase("receipt.resent", _("A fiscal receipt for %(amount)s is sent again: %(note)s"))


class NotInTrouble(Refusal):
    code = "receipt_not_in_trouble"
    message = _("This receipt needs nobody: it is issued, or is on its way.")


class BeingAsked(Refusal):
    code = "being_asked"
    message = _("The gateway is being asked about it right now. Try again in a minute.")


def record(account: Account, receipt: Receipt, result: ReceiptResult) -> None:
    """The payment's other receipts must be loaded, so that one that waits for this one is woken."""
    receipt.external_id = result.receipt_id[:100] or receipt.external_id
    if result.state == ReceiptState.ISSUED:
        receipt.fiscal_data = result.fiscal_data or receipt.fiscal_data
        receipt.url = result.url if result.url.startswith("https://") else receipt.url
        if receipt.state != State.ISSUED:
            receipt.detail = ""
            finish(account, receipt, State.ISSUED)
        return
    if not receipt.is_unfinished:
        return
    receipt.detail = result.detail
    if result.state == ReceiptState.FAILED:
        finish(account, receipt, State.FAILED)
        account.record(FAILED, amount=receipt.amount, detail=result.detail)
    else:
        _try_later(account, receipt, result.state)
    if receipt.needs_staff(account.now):
        staff_tasks.raise_general_task(
            account.batch, TROUBLE, receipt.gateway, blocking=True, gateway=receipt.gateway
        )


def finish(account: Account, receipt: Receipt, state: str) -> None:
    _leave_trouble(account, receipt)
    receipt.state, receipt.finished_at, receipt.due_at = state, account.now, None
    for waiting in account.having(Receipt, "payment_id", receipt.payment_id) if state == State.ISSUED else ():
        if waiting.takes_turns and waiting.due_at is None:
            waiting.due_at = waiting.asked_at = account.now
            nudge(Queue.GATEWAYS)


def confirm_issued(account: Account, receipt: Receipt, note: str) -> None:
    """Staff have found it in the gateway's cabinet, or issued it at a till of their own."""
    _take_over(account, receipt)
    account.record(SETTLED, amount=receipt.amount, note=note)
    receipt.detail = note
    finish(account, receipt, State.ISSUED)


def send_again(account: Account, receipt: Receipt, note: str) -> None:
    """Staff have made sure that it was not issued."""
    _take_over(account, receipt)
    if not may_send_again(receipt):
        raise NotInTrouble
    account.record(RESENT, amount=receipt.amount, note=note)
    _leave_trouble(account, receipt)
    _start_round(receipt)
    receipt.is_attached, receipt.finished_at, receipt.polls = False, None, 0
    receipt.due_at = account.now
    for queued in account.having(Receipt, "payment_id", receipt.payment_id):
        if queued.state == State.QUEUED:
            queued.asked_at = account.now
    nudge(Queue.GATEWAYS)


def may_send_again(receipt: Receipt) -> bool:
    """One that the till is known to hold would be issued twice."""
    return receipt.state == State.FAILED or (receipt.is_unfinished and not receipt.external_id)


def describe(receipt: Receipt) -> dict[str, Any]:
    """A receipt as the product sees it."""
    return {
        "id": receipt.id,
        "payment": receipt.payment_id,
        "kind": receipt.kind,
        "amount": money.to_text(receipt.amount),
        "status": "pending" if receipt.is_unfinished else receipt.state,
        "url": receipt.url or None,
        "fiscal_data": receipt.fiscal_data or None,
        "created_at": receipt.created_at,
    }


def _try_later(account: Account, receipt: Receipt, heard: ReceiptState) -> None:
    receipt.polls += 1
    is_late = receipt.needs_staff(account.now)
    wait = back_off(receipt.polls, first=timedelta(minutes=1), longest=timedelta(hours=6 if is_late else 1))
    deadline = receipt.asked_at + PATIENCE
    receipt.due_at = account.now + wait if is_late else min(account.now + wait, deadline)
    if heard == ReceiptState.NOT_SENT:
        _start_round(receipt)
    elif heard == ReceiptState.PENDING:
        receipt.state = State.PENDING
    elif heard == ReceiptState.AWAITED:
        receipt.state, receipt.due_at = State.PENDING, None if is_late else deadline


def _start_round(receipt: Receipt) -> None:
    receipt.state, receipt.round, receipt.external_id = State.QUEUED, receipt.round + 1, ""
    receipt.first_sent_at = receipt.last_sent_at = None


def _take_over(account: Account, receipt: Receipt) -> None:
    if not receipt.needs_staff(account.now):
        raise NotInTrouble
    if is_leased(receipt):
        raise BeingAsked
    account.find(Receipt, payment_id=receipt.payment_id)


def _leave_trouble(account: Account, receipt: Receipt) -> None:
    if receipt.needs_staff(account.now):
        aftermath.after_commit(partial(_close_task, receipt.gateway, account.now, account.batch.actor))


def _close_task(gateway: str, now: datetime, actor: str) -> None:
    if not Receipt.objects.filter(in_trouble(now), gateway=gateway).exists():
        staff_tasks.close_general_task(TROUBLE, gateway, now=now, actor=actor)
