"""Holds that people ask for. Each has an end, a reason on the timeline, and a task for the manager."""

from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from dunning import cases, kinds
from dunning.calendar import delays
from dunning.models import Case, Hold
from invoices import receivables
from invoices.models import Invoice
from notifications.outbox import queue_letter
from subscriptions import catalogue
from subscriptions.models import Subscription

CUSTOMERS_WORD = timedelta(days=7)
LONGEST_EXTENSION = timedelta(days=366)

CLAIMED = phrase(
    "hold.claimed",
    _("The customer says invoice %(number)s is paid. Dunning waits until %(end_date)s. %(note)s"),
)
PROMISED = phrase(
    "hold.promised", _("The customer promised to pay invoice %(number)s by %(promised_date)s. %(note)s")
)
EXTENDED = phrase("hold.extended", _("Grace for invoice %(number)s is extended to %(end_date)s. %(note)s"))
APPROVED = phrase("hold.approved", _("Closing access to “%(plan)s” is approved."))
ASK = phrase("hold.ask", _("Key account: may access to “%(plan)s” close? Approve it, or extend grace."))
UNWARNED = phrase(
    "hold.unwarned",
    _(
        "No address took the warning that access to “%(plan)s” will close. Correct the address to send it again, "
        "or warn the customer another way and approve the suspension."
    ),
)
CALLED = phrase("contact.call", _("Call: %(note)s"))


class BadHold(Refusal):
    code = "bad_hold"


def takes_customers_word(account: Account, invoice: Invoice) -> bool:
    """Once per invoice, and only while there is something to hold."""
    said = any(
        hold.kind in (Hold.Kind.CLAIMED, Hold.Kind.PROMISED) for hold in cases.holds_on(account, invoice)
    )
    return can_be_held(account, invoice) and not said


def can_be_held(account: Account, invoice: Invoice) -> bool:
    return (
        invoice.is_open
        and invoice.is_debt
        and cases.is_written_about(receivables.subscription_of(account, invoice))
    )


def claim_paid(account: Account, invoice: Invoice, note: str = "") -> Hold:
    _require_word(account, invoice)
    return _add(account, invoice, Hold.Kind.CLAIMED, CLAIMED, account.today + CUSTOMERS_WORD, note)


def promise(account: Account, invoice: Invoice, day: date, note: str = "") -> Hold:
    """Dunning goes on the day after the promised one, and within seven days in any case."""
    _require_word(account, invoice)
    if not account.today <= day <= account.today + CUSTOMERS_WORD:
        raise BadHold(_("Choose a date within the next seven days."))
    until = min(day + timedelta(days=1), account.today + CUSTOMERS_WORD)
    return _add(account, invoice, Hold.Kind.PROMISED, PROMISED, until, note, promised_date=day)


def extend_grace(account: Account, invoice: Invoice, until: date, note: str) -> Hold:
    """Access closes on `until` at the earliest."""
    if not can_be_held(account, invoice):
        raise BadHold(_("This invoice is not being chased, so there is nothing to hold."))
    if not account.today < until <= account.today + LONGEST_EXTENSION:
        raise BadHold(_("Choose a date after today and within a year."))
    for hold in cases.holds_on(account, invoice)[-1:]:
        if (hold.kind, hold.until) == (Hold.Kind.EXTENDED, until):
            return hold
    return _add(account, invoice, Hold.Kind.EXTENDED, EXTENDED, until, note)


def awaits_approval(account: Account, subscription: Subscription) -> bool:
    waiting = {
        case.receivable_id
        for case in account.rows(Case)
        if case.held_for in (delays.STATEMENT, delays.APPROVAL)
    }
    due = subscription.grace_ends_on is not None and subscription.grace_ends_on <= account.today
    overdue = {invoice.receivable_id for invoice in receivables.overdue_invoices(account, subscription)}
    asked = any(staff_tasks.open_task(account, kind, subscription.id) for kind in (ASK, UNWARNED))
    return bool(waiting & overdue) and (due or asked)


def approve_suspension(account: Account, subscription: Subscription) -> None:
    """The answer for a key account, for a company that no warning reached, or for going ahead without a
    statement. Letters that are still to be sent go first."""
    if not awaits_approval(account, subscription):
        raise BadHold(_("Nothing is waiting for approval on this subscription."))
    for invoice in receivables.overdue_invoices(account, subscription):
        _new_hold(account, invoice, Hold.Kind.APPROVED, account.today)
        cases.case_for(account, invoice).held_for = ""
    for kind in (ASK, UNWARNED):
        staff_tasks.close_task(account, kind, subscription.id)
    account.record(APPROVED, plan=catalogue.plan(account, subscription.plan_id).name)


def record_call(account: Account, note: str) -> None:
    account.record(CALLED, note=note)


def _require_word(account: Account, invoice: Invoice) -> None:
    if not takes_customers_word(account, invoice):
        raise BadHold(_("This can be done once for an invoice, and only before access closes."))


def _new_hold(account: Account, invoice: Invoice, kind: str, until: date, **fields: object) -> Hold:
    return account.add(
        Hold(
            invoice_id=invoice.id,
            thread=invoice.receivable.thread,
            kind=kind,
            until=until,
            created_at=account.now,
            created_by=account.batch.actor,
            **fields,
        )
    )


def _add(
    account: Account,
    invoice: Invoice,
    kind: str,
    entry: str,
    until: date,
    note: str,
    promised_date: date | None = None,
) -> Hold:
    hold = _new_hold(account, invoice, kind, until, note=note, promised_date=promised_date)
    data = {
        "number": invoice.number,
        "end_date": until,
        "promised_date": promised_date or until,
        "note": note,
    }
    account.record(entry, **data)
    staff_tasks.raise_task(account, entry, hold.thread, blocking=False, **data)
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.suspends_on and subscription.suspends_on < until:
        thread = cases.promise_thread(subscription)
        queue_letter(account, kinds.GRACE_EXTENDED, invoice.id, occasion=hold.id, thread=thread)
    return hold
