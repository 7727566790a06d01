"""Suspension for a policy with no grace clock: a final warning once the overdue invoices pass a limit."""

from dataclasses import dataclass
from datetime import date, timedelta

from core import clock, workdays
from core.models import load_workdays
from customers.batch import Account
from dunning import cases, kinds
from dunning.calendar import delays
from dunning.calendar.decision import Decision
from dunning.calendar.facts import Debt
from dunning.models import LimitBreach, PolicyVersion
from invoices import receivables
from invoices.models import Invoice
from notifications.models import Message
from notifications.outbox import queue_letter
from subscriptions.models import Subscription


@dataclass(frozen=True)
class Standing:
    suspends_on: date
    warned: bool
    suspend: bool
    letters_held_for: str
    access_held_for: str


def open_breach(account: Account, subscription: Subscription) -> LimitBreach | None:
    return next(
        (t for t in account.rows(LimitBreach) if t.subscription_id == subscription.id and not t.closed_at),
        None,
    )


def is_over(account: Account, subscription: Subscription) -> bool:
    if not (subscription.is_running and (overdue := receivables.overdue_invoices(account, subscription))):
        return False
    policy = cases.governing_policy(account, subscription)
    return policy.suspend_day is None and _exceed(account, overdue, policy)


def is_over_its_only_limits(account: Account, subscription: Subscription) -> bool | None:
    """None if limits are not all that counts, because its policy or a later invoice has a grace clock."""
    policy = cases.governing_policy(account, subscription)
    if policy.suspend_day is not None or any(
        cases.policy_of(account, invoice).suspend_day is not None
        for invoice in receivables.open_invoices(account, subscription)
        if invoice.is_debt and (subscription.is_running or invoice.day_zero <= account.today)
    ):
        return None
    return _exceed(account, receivables.overdue_invoices(account, subscription), policy)


def _exceed(account: Account, overdue: list[Invoice], policy: PolicyVersion) -> bool:
    credit_limit = account.customer.credit_limit
    return bool(overdue) and (
        len(overdue) >= policy.overdue_invoice_limit
        or any((account.today - invoice.day_zero).days >= policy.overdue_day_limit for invoice in overdue)
        or (credit_limit is not None and sum(invoice.balance for invoice in overdue) > credit_limit)
    )


def watch(account: Account, subscription: Subscription, decisions: list[Decision]) -> Standing | None:
    """Open or lift the breach. Returns where it stands, if there is one."""
    over, breach = is_over(account, subscription), open_breach(account, subscription)
    warning = next(iter(cases.letters(account, str(breach.id))), None) if breach else None
    if breach and (not over or (warning and not _stands(account, subscription, warning))):
        breach.closed_at, breach, warning = account.now, None, None
    free_to_act = not any(decision.waiting_for for decision in decisions)
    if not over or not (breach or free_to_act):
        return None
    if breach is None:
        breach = account.add(LimitBreach(subscription_id=subscription.id, opened_at=account.now))
    letters_held_for = "" if warning and warning.went_out else warning_held_for(account, subscription, breach)
    if free_to_act and not (warning or letters_held_for):
        queue_letter(account, kinds.FINAL_WARNING, subscription.id, thread=str(breach.id), daytime_only=True)
    named = warning.named("suspension") if warning else None
    day = suspension_day(account, subscription, named)
    due = bool(named) and day <= account.today and free_to_act
    calendar = account.batch.shared(load_workdays)
    held = (delays.access_held_for(debt, calendar, account.today) for debt in _debts(account, subscription))
    access_held_for = next(filter(None, held), "") if due else ""
    return Standing(
        day,
        warned=bool(named),
        suspend=due and not access_held_for,
        letters_held_for=letters_held_for,
        access_held_for=access_held_for,
    )


def warning_held_for(account: Account, subscription: Subscription, breach: LimitBreach) -> str:
    """A hold on any of the overdue invoices holds the warning about them all."""
    calendar, since = account.batch.shared(load_workdays), clock.day_of(breach.opened_at)
    held = (
        delays.letters_held_for(debt, since, calendar, account.today)
        for debt in _debts(account, subscription)
    )
    return next(filter(None, held), "")


def suspension_day(account: Account, subscription: Subscription, named: date | None) -> date:
    policy = cases.governing_policy(account, subscription)
    today, debts = workdays.acting_day(account.now), _debts(account, subscription)
    warned_on = max([today, *map(delays.letters_resume_on, debts)])
    promises = cases.letters(account, cases.promise_thread(subscription))
    day = max(
        [
            today,
            named or warned_on + timedelta(days=policy.warning_days),
            *map(delays.access_kept_until, debts),
            # A hold leaves with its invoice, but the day that the customer was told stays.
            *filter(None, (letter.named("promised") for letter in promises)),
        ]
    )
    return account.batch.shared(load_workdays).on_or_after(day) if subscription.by_transfer else day


def _stands(account: Account, subscription: Subscription, warning: Message) -> bool:
    """Once all that a warning asked for is paid, invoices that fell overdue later need one of their own."""
    return warning.status != Message.Status.SKIPPED and any(
        invoice.receivable.overdue_since
        and invoice.receivable.overdue_since <= clock.day_of(warning.queued_at)
        for invoice in receivables.overdue_invoices(account, subscription)
    )


def _debts(account: Account, subscription: Subscription) -> list[Debt]:
    return [
        cases.debt_of(account, invoice) for invoice in receivables.overdue_invoices(account, subscription)
    ]
