"""Showing staff what is holding a chase: on the timeline, on the case, and as tasks that close themselves."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from django.utils.translation import gettext_lazy as _

from core.models import load_workdays
from core.phrases import phrase, terms
from customers import staff_tasks
from customers.batch import SYSTEM, Account, Batch
from customers.models import StaffTask
from dunning import blockers, cases, seller_gaps
from dunning.blockers import Blockers, Step
from dunning.calendar import delays
from dunning.calendar.decision import Decision
from dunning.holds import ASK, CLAIMED, EXTENDED, PART_PAID, PROMISED, UNWARNED
from dunning.models import Case, Hold
from invoices import ledger, receivables
from invoices.models import Invoice
from payments.bank import coverage
from subscriptions import catalogue
from subscriptions.models import Status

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
        (blockers.REVIEW, _("a transfer from this customer is waiting for review")),
        (blockers.GATEWAY, _("the payment page cannot take cards")),
        (blockers.SELLER, _("the seller's details are incomplete")),
    ],
)


def note(account: Account, invoice: Invoice, decisions: Sequence[Decision] = ()) -> None:
    """Show staff what is holding an invoice's next step today."""
    subscription = receivables.subscription_of(account, invoice)
    for_access = next((one.access_held_for for one in decisions if one.access_held_for), "")
    reason = (
        for_access
        or next((one.letters_held_for for one in decisions if one.letters_held_for), "")
        or delays.dated(Blockers(account, [invoice]).waits(Step.CLOSE_ACCESS), account.today)
    )
    # A hold is on the timeline already.
    if reason not in ("", cases.case_for(account, invoice).held_for, *Hold.Kind.values):
        account.record(WAITING, number=invoice.eventual_number, hold=reason)
    show(account, invoice, reason, urgent=bool(for_access))
    if subscription and reason in (delays.STATEMENT, delays.APPROVAL):
        plan = catalogue.plan(account, subscription.plan_id).name
        # Also beside a missing statement, since staff can approve a suspension without one.
        if for_access and cases.is_unwarned(account, invoice):
            staff_tasks.raise_task(account, UNWARNED, subscription.id, blocking=True, plan=plan)
        elif reason == delays.APPROVAL and account.customer.ask_before_suspending:
            staff_tasks.raise_task(account, ASK, subscription.id, blocking=True, plan=plan)


def note_outside_hours(account: Account, invoice: Invoice) -> None:
    """Nothing is chased before the morning, but staff are at work then, and must see what they have just done."""
    case = cases.case_for(account, invoice)
    by_people = (blockers.REVIEW, *Hold.Kind.values)
    if case.held_for in by_people or (not case.held_for and cases.holds_on(account, invoice)):
        reason = delays.dated(Blockers(account, [invoice]).waits(Step.CLOSE_ACCESS), account.today)
        # Any other reason comes with a task or a timeline entry, which are left to the morning.
        case.held_for = reason if reason in (case.held_for, *Hold.Kind.values) else ""


def show(account: Account, invoice: Invoice, reason: str, *, urgent: bool) -> None:
    case = cases.case_for(account, invoice)
    case.held_for = reason
    if reason:
        case.last_held_on = account.today
    if reason == delays.STATEMENT:
        _ask_for_statement(account.batch, urgent=urgent)
    elif reason == blockers.REVIEW:
        staff_tasks.raise_task(account, REVIEW, account.customer.id)
    elif reason == blockers.SELLER:
        seller_gaps.ask_about_transfers(account.batch)
    elif reason == blockers.PART_PAID:
        staff_tasks.raise_task(account, PART_PAID, invoice.id, blocking=True, number=invoice.eventual_number)


def close_finished_tasks(account: Account) -> None:
    ours = (CLAIMED, PROMISED, EXTENDED, ASK, UNWARNED, REVIEW, PART_PAID)
    tasks = {(t.kind, t.about) for t in account.rows(StaffTask) if t.kind in ours and not t.closed_at}
    for kind, about in tasks and tasks.difference(_tasks_that_matter(account)):
        staff_tasks.close_task(account, kind, about)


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


def _tasks_that_matter(account: Account) -> Iterator[tuple[str, str]]:
    for invoice in ledger.open_invoices(account):
        yield from ((kind, invoice.receivable.thread) for kind in (CLAIMED, PROMISED, EXTENDED))
        subscription = receivables.subscription_of(account, invoice)
        held_for = {case.held_for for case in account.having(Case, "receivable_id", invoice.receivable_id)}
        if blockers.REVIEW in held_for:
            yield REVIEW, str(account.customer.id)
        elif not invoice.is_debt:
            if (
                delays.standing(Blockers(account, [invoice]).waits(Step.END), account.today)
                == blockers.PART_PAID
            ):
                yield PART_PAID, str(invoice.id)
        elif (
            subscription
            and subscription.status == Status.PAST_DUE
            and held_for & {delays.APPROVAL, delays.STATEMENT}
        ):
            yield ASK, str(subscription.id)
            if cases.is_unwarned(account, invoice):
                yield UNWARNED, str(subscription.id)


def _statement_task(batch: Batch) -> StaffTask:
    if task := StaffTask.objects.filter(kind=STATEMENT, closed_at=None).first():
        return batch.collector.track(task)
    return batch.collector.add(StaffTask(kind=STATEMENT, about="", opened_at=batch.now))


def _ask_for_statement(batch: Batch, *, urgent: bool) -> None:
    """One task in all. Letters go out without the statement in the end; a suspension really waits for staff."""
    task = batch.once(_statement_task)
    if urgent and not task.blocks_billing:
        task.blocks_billing, task.opened_at = True, batch.now
