"""Showing staff what is holding a chase: on the timeline, on the case, and as tasks that close themselves."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

from django.utils.translation import gettext_lazy as _

from core.models import load_workdays
from core.phrases import phrase, terms
from customers import staff_tasks
from customers.batch import SYSTEM, Account, Batch
from customers.models import StaffTask
from dunning import cases, gateway_gaps, seller_gaps
from dunning.calendar import delays
from dunning.holds import ASK, CLAIMED, EXTENDED, PROMISED, UNWARNED
from dunning.models import Case, Hold
from invoices import ledger
from invoices.models import Invoice
from payments.bank import coverage
from subscriptions import catalogue, states
from subscriptions.models import Status, Subscription

WAITING = phrase("hold.waiting", _("The next step on invoice %(number)s is held back: %(hold)s."))
REVIEW = phrase(
    "hold.review", _("A transfer from this customer is waiting for review, and dunning waits for it.")
)
STATEMENT = phrase(
    "hold.statement", _("Dunning is waiting for a bank statement. Import one through the last working day.")
)
HOLD_TERMS = terms("hold", Hold.Kind.choices)
DELAY_TERMS = terms(
    "hold",
    [
        (delays.STATEMENT, _("no statement covers the last working day")),
        (delays.APPROVAL, _("the manager must approve it")),
        (cases.REVIEW, _("a transfer from this customer is waiting for review")),
        (gateway_gaps.HOLD, _("the payment page cannot take cards")),
        (seller_gaps.HOLD, _("the seller's details are incomplete")),
    ],
)


class Held(Protocol):
    @property
    def letters_held_for(self) -> str: ...

    @property
    def access_held_for(self) -> str: ...


def note(account: Account, subscription: Subscription | None, invoice: Invoice, held: Sequence[Held]) -> None:
    """Show staff what is holding an invoice's next step today."""
    case = cases.case_for(account, invoice)
    for_access = next((one.access_held_for for one in held if one.access_held_for), "")
    dated = next(
        (hold.reason for hold in cases.debt_of(account, invoice).holds if hold.access_until > account.today),
        "",
    )
    blocking = for_access or next((one.letters_held_for for one in held if one.letters_held_for), "")
    reason = blocking or dated
    unannounced = (delays.STATEMENT, delays.APPROVAL, cases.REVIEW, gateway_gaps.HOLD, seller_gaps.HOLD)
    if reason in unannounced and reason != case.held_for:
        account.record(WAITING, number=invoice.eventual_number, hold=reason)
    _show(account, case, reason, urgent=bool(for_access))
    if subscription and reason in (delays.STATEMENT, delays.APPROVAL):
        plan = catalogue.plan(account, subscription.plan_id).name
        # Also beside a missing statement, since staff can approve a suspension without one.
        if for_access and cases.is_unwarned(account, invoice):
            staff_tasks.raise_task(account, UNWARNED, subscription.id, blocking=True, plan=plan)
        elif reason == delays.APPROVAL and account.customer.ask_before_suspending:
            staff_tasks.raise_task(account, ASK, subscription.id, blocking=True, plan=plan)


def holds_ending(account: Account, invoice: Invoice) -> bool:
    """Whether a lapse, the end of a trial or a cancellation must wait, since a transfer may have paid this
    invoice unseen. Staff are shown why."""
    debt = replace(cases.debt_of(account, invoice), needs_approval=False, approved=False)
    reason = delays.access_held_for(debt, account.batch.shared(load_workdays), account.today)
    _show(account, cases.case_for(account, invoice), reason, urgent=True)
    return bool(reason)


def _show(account: Account, case: Case, reason: str, *, urgent: bool) -> None:
    case.held_for = reason
    if reason:
        case.last_held_on = account.today
    if reason == delays.STATEMENT:
        _ask_for_statement(account.batch, urgent=urgent)
    elif reason == cases.REVIEW:
        staff_tasks.raise_task(account, REVIEW, account.customer.id)
    elif reason == seller_gaps.HOLD:
        seller_gaps.ask_about_transfers(account.batch)


def close_finished_tasks(account: Account) -> None:
    for task in account.rows(StaffTask):
        if task.kind in (CLAIMED, PROMISED, EXTENDED, ASK, UNWARNED, REVIEW) and not _still_matters(
            account, task
        ):
            staff_tasks.close_task(account, task.kind, task.about)


def close_statement_task(now: datetime) -> int:
    """A chore. The one task for a missing statement ends when no invoice waits for one."""
    waiting = Case.objects.filter(receivable__invoices__status=Invoice.Status.OPEN, held_for=delays.STATEMENT)
    if not StaffTask.objects.filter(kind=STATEMENT, closed_at=None).exists():
        return 0
    through = coverage.complete_through()
    if waiting.exists() and through is not None and through < load_workdays().before(now.date()):
        return 0
    staff_tasks.close_general_task(STATEMENT, "", now=now, actor=SYSTEM)
    return 1


def _still_matters(account: Account, task: StaffTask) -> bool:
    unpaid = ledger.open_invoices(account)
    if task.kind == REVIEW:
        return any(cases.case_for(account, invoice).held_for == cases.REVIEW for invoice in unpaid)
    if task.kind == UNWARNED:
        unpaid = [invoice for invoice in unpaid if cases.is_unwarned(account, invoice)]
    if task.kind in (ASK, UNWARNED):
        past_due = {s.id for s in states.live_subscriptions(account) if s.status == Status.PAST_DUE}
        asking = (
            invoice.receivable.subscription_id
            for invoice in unpaid
            if cases.case_for(account, invoice).held_for in (delays.APPROVAL, delays.STATEMENT)
        )
        return any(str(pk) == task.about and pk in past_due for pk in asking)
    return any(invoice.receivable.thread == task.about for invoice in unpaid)


def _statement_task(batch: Batch) -> StaffTask:
    if task := StaffTask.objects.filter(kind=STATEMENT, closed_at=None).first():
        return batch.collector.track(task)
    return batch.collector.add(StaffTask(kind=STATEMENT, about="", opened_at=batch.now))


def _ask_for_statement(batch: Batch, *, urgent: bool) -> None:
    """One task in all. Letters go out without the statement in the end; a suspension really waits for staff."""
    task = batch.once(_statement_task)
    if urgent and not task.blocks_billing:
        task.blocks_billing, task.opened_at = True, batch.now
