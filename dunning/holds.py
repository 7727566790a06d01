"""What people say about a chase: wait, or go ahead. `blockers` says what a hold stops.

Each has an end, a reason on the timeline, and a task for the manager.
"""

from datetime import date, timedelta
from typing import Any

from django.utils.translation import gettext_lazy as _

from core.models import load_workdays
from core.phrases import phrase, show_date
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account
from dunning import cases, debts, kinds, limits, offers
from dunning.blockers import Blockers, Step
from dunning.calendar import delays
from dunning.models import Case, Hold
from invoices import receivables, transfer
from invoices.models import Invoice
from notifications.outbox import queue_letter
from subscriptions import catalogue, states
from subscriptions.models import Access, Status, Subscription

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
WITHDRAWN = phrase(
    "hold.withdrawn", _("The extension of grace for invoice %(number)s is withdrawn. %(note)s")
)
OPENED = phrase(
    "hold.access_opened", _("Access to “%(plan)s” is open without payment until %(end_date)s. %(note)s")
)
PART_PAID = phrase(
    "hold.part_paid",
    _("Invoice %(number)s is only partly paid, and its time has run out. Give more time, or let it lapse."),
)
LET_LAPSE = phrase("hold.let_lapse", _("Invoice %(number)s may lapse, although it is partly paid."))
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
    """Once per invoice, not counting a word given early that has run out, and only while there is something to hold."""
    words = (h for h in cases.holds_on(account, invoice) if h.kind in (Hold.Kind.CLAIMED, Hold.Kind.PROMISED))
    # A company may pay its first invoice by transfer although it chose a link, and that one lapses too.
    subscription = receivables.subscription_of(account, invoice)
    is_first = subscription and subscription.status in (Status.PENDING, Status.TRIALING)
    may_wait = can_be_held(account, invoice) or bool(
        is_first and invoice.is_open and transfer.is_offered(account, invoice)
    )
    return may_wait and all(h.is_early and h.until <= account.today for h in words)


def can_be_held(account: Account, invoice: Invoice) -> bool:
    return cases.is_chased(invoice, receivables.subscription_of(account, invoice))


def closing_day(account: Account, invoice: Invoice, *, extended: bool = True) -> date | None:
    """When its subscription loses access, or its offer lapses, if nothing is paid. None if no day is in sight."""
    subscription = receivables.subscription_of(account, invoice)
    if subscription is None:
        return None
    if not invoice.is_debt:
        waits = Blockers(account, [invoice], extended=extended).waits(Step.END)
        return max([offers.last_chance(account, subscription, invoice), *(one.access_until for one in waits)])
    unpaid = (one for one in receivables.open_invoices(account, subscription) if one.is_debt)
    decisions = [debts.decision_for(account, one, extended=extended) for one in unpaid]
    if breach := cases.open_breach(account, subscription):
        decisions.append(limits.decision_for(account, subscription, breach, extended=extended))
    return min(filter(None, (decision.deadlines.access_ends for decision in decisions)), default=None)


def sooner_closing_day(account: Account, invoice: Invoice, own_day: date | None) -> date | None:
    """The day on which another debt of its subscription closes access, if that is before its own."""
    subscription = receivables.subscription_of(account, invoice)
    if not (own_day and subscription and subscription.access != Access.NONE):
        return None
    day = (
        closing_day(account, invoice)
        if receivables.overdue_invoices(account, subscription) not in ([], [invoice])
        else None
    )
    return day if day and day < own_day else None


def claim_paid(account: Account, invoice: Invoice, note: str = "") -> Hold:
    _require_word(account, invoice)
    until, is_early = account.today + CUSTOMERS_WORD, account.today < invoice.day_zero
    hold = add_hold(account, invoice, Hold.Kind.CLAIMED, until, note=note, is_early=is_early)
    return _announce(account, invoice, hold, CLAIMED)


def promise(account: Account, invoice: Invoice, day: date, note: str = "") -> Hold:
    """The promised day is the customer's to its end."""
    _require_word(account, invoice)
    if not account.today <= day <= account.today + CUSTOMERS_WORD:
        raise BadHold(_("Choose a date within the next seven days."))
    said = {"note": note, "promised_date": day, "is_early": day < invoice.day_zero}
    hold = add_hold(account, invoice, Hold.Kind.PROMISED, day + timedelta(days=1), **said)
    return _announce(account, invoice, hold, PROMISED)


def extend_grace(account: Account, invoice: Invoice, until: date, note: str) -> Hold:
    """Access closes on `until`, whatever an earlier extension said. For a transfer that is a working day."""
    if not can_be_held(account, invoice):
        raise BadHold(_("This invoice is not being chased, so there is nothing to hold."))
    if not account.today < until <= account.today + LONGEST_EXTENSION:
        raise BadHold(_("Choose a date after today and within a year."))
    if invoice.by_transfer:
        until = account.batch.shared(load_workdays).on_or_after(until)
    for hold in cases.holds_on(account, invoice)[-1:]:
        if (hold.kind, hold.until) == (Hold.Kind.EXTENDED, until):
            return hold
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.is_live and subscription.cancel_on and subscription.cancel_on < until:
        ends = {"date": show_date(subscription.cancel_on)}
        raise BadHold(_("The subscription is cancelled, and ends on %(date)s in any case.") % ends)
    if (earliest := closing_day(account, invoice, extended=False)) and until < earliest:
        raise BadHold(
            _("Access cannot close before %(date)s. Choose that day or a later one.")
            % {"date": show_date(earliest)}
        )
    return _announce(
        account, invoice, _hold_together(account, invoice, Hold.Kind.EXTENDED, until, note), EXTENDED
    )


def withdraw_extension(account: Account, invoice: Invoice, note: str) -> None:
    """The policy's day applies again, but never before a final warning and its gap, nor a day that one named."""
    extension = cases.extension_of(account, invoice)
    if not (extension and can_be_held(account, invoice)):
        raise BadHold(_("Grace for this invoice has not been extended."))
    if (earliest := closing_day(account, invoice, extended=False)) and earliest >= extension.until:
        raise BadHold(
            _("It is too late to withdraw it: access cannot close before %(date)s.")
            % {"date": show_date(earliest)}
        )
    _announce(
        account,
        invoice,
        _hold_together(account, invoice, Hold.Kind.WITHDRAWN, account.today, note),
        WITHDRAWN,
    )


def open_access(account: Account, subscription: Subscription, until: date, note: str) -> None:
    """It stays suspended, so nothing is billed or charged and paying restores it as usual. Access closes on `until`."""
    if subscription.status != Status.SUSPENDED or subscription.awaiting_release:
        raise BadHold(_("Only a suspended subscription that is billed here can be opened."))
    is_open = subscription.grace_ends_on is not None
    if not (
        account.today < until <= account.today + LONGEST_EXTENSION or (is_open and until == account.today)
    ):
        raise BadHold(_("Choose a date after today and within a year."))
    if subscription.by_transfer and until > account.today:
        until = account.batch.shared(load_workdays).on_or_after(until)
    if until == subscription.grace_ends_on:
        return
    with states.announcing(account, subscription):
        subscription.access, subscription.grace_ends_on, subscription.touched_at = (
            Access.FULL,
            until,
            account.now,
        )
    account.record(OPENED, plan=catalogue.plan(account, subscription.plan_id).name, end_date=until, note=note)
    queue_letter(account, kinds.GRACE_EXTENDED, subscription.id, occasion=f"{until}/{account.now}")


def let_lapse(account: Account, invoice: Invoice) -> None:
    """The answer for a sign-up or the end of a trial that is partly paid."""
    if not staff_tasks.open_task(account, PART_PAID, invoice.id):
        raise BadHold(_("This invoice is not waiting for a decision."))
    add_hold(account, invoice, Hold.Kind.APPROVED, account.today)
    staff_tasks.close_task(account, PART_PAID, invoice.id)
    account.record(LET_LAPSE, number=invoice.number)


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
        add_hold(account, invoice, Hold.Kind.APPROVED, account.today)
        cases.case_for(account, invoice).held_for = ""
    for kind in (ASK, UNWARNED):
        staff_tasks.close_task(account, kind, subscription.id)
    account.record(APPROVED, plan=catalogue.plan(account, subscription.plan_id).name)


def record_call(account: Account, note: str) -> None:
    account.record(CALLED, note=note)


def _require_word(account: Account, invoice: Invoice) -> None:
    if not takes_customers_word(account, invoice):
        raise BadHold(_("This can be done once for an invoice, and only before access closes."))


def add_hold(account: Account, invoice: Invoice, kind: str, until: date, **fields: object) -> Hold:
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


def _hold_together(account: Account, invoice: Invoice, kind: str, until: date, note: str) -> Hold:
    """Grace is the subscription's: no other debt may close access sooner, or keep an earlier extension."""
    subscription = receivables.subscription_of(account, invoice)
    for one in receivables.open_invoices(account, subscription) if subscription else ():
        has_clock = one.is_debt and cases.policy_of(account, one).suspend_day is not None
        if one is not invoice and (has_clock or cases.extension_of(account, one)):
            staff_tasks.close_task(account, EXTENDED, one.receivable.thread)
            add_hold(account, one, kind, until, note=note)
    staff_tasks.close_task(account, EXTENDED, invoice.receivable.thread)
    return add_hold(account, invoice, kind, until, note=note)


def _announce(account: Account, invoice: Invoice, hold: Hold, entry: str) -> Hold:
    data: dict[str, Any] = {
        "number": invoice.number,
        "end_date": hold.until,
        "promised_date": hold.promised_date or hold.until,
        "note": hold.note,
    }
    account.record(entry, **data)
    if entry != WITHDRAWN:
        staff_tasks.close_task(account, entry, hold.thread)
        staff_tasks.raise_task(account, entry, hold.thread, blocking=False, **data)
    subscription = receivables.subscription_of(account, invoice)
    if subscription and (warned_of := subscription.suspends_on):
        is_staffs = entry in (EXTENDED, WITHDRAWN)
        if warned_of < hold.until or (is_staffs and warned_of != hold.until):
            thread = cases.promise_thread(subscription)
            queue_letter(account, kinds.GRACE_EXTENDED, invoice.id, occasion=hold.id, thread=thread)
    return hold
