"""Suspension for a policy with no grace clock: a final warning once the overdue invoices pass a limit."""

from dataclasses import replace

from core import clock
from core.models import load_workdays
from customers.batch import Account
from dunning import cases, debts, kinds
from dunning.blockers import Blockers
from dunning.calendar.decision import Decision, decide
from dunning.calendar.facts import Rules
from dunning.models import LimitBreach, PolicyVersion
from invoices import receivables
from invoices.models import Invoice
from notifications.models import Message
from notifications.outbox import queue_letter
from subscriptions.models import Subscription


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


def watch(account: Account, subscription: Subscription, *, free_to_act: bool) -> Decision | None:
    """Open or lift the breach, and warn of it. `free_to_act` is false while an invoice waits for something."""
    over, breach = is_over(account, subscription), cases.open_breach(account, subscription)
    warnings = cases.letters(account, str(breach.id)) if breach else []
    if breach and not (over and all(_stands(account, subscription, one) for one in warnings)):
        breach.closed_at, breach = account.now, None
    if over and free_to_act and not breach:
        breach = account.add(LimitBreach(subscription_id=subscription.id, opened_at=account.now))
    if not breach:
        return None
    decision = decision_for(account, subscription, breach)
    if not free_to_act:
        return replace(decision, suspend=False, access_held_for="")
    if decision.letter_step is not None:
        queue_letter(account, kinds.FINAL_WARNING, subscription.id, thread=str(breach.id), daytime_only=True)
    return decision


def decision_for(
    account: Account,
    subscription: Subscription,
    breach: LimitBreach,
    *,
    extended: bool = True,
    afresh: bool = False,
) -> Decision:
    """A breach is chased like a debt that fell due when it began, with one notice: the final warning. Whatever
    holds one overdue invoice holds it. `afresh` is for a recipient who has not had the warning yet."""
    gap = cases.governing_policy(account, subscription).warning_days
    rules = Rules(reminder_days=(), charge_days=(), past_due_day=0, notice_days=[0], suspend_day=gap)
    opened_on = clock.day_of(breach.opened_at)
    warnings = debts.notices(account, str(breach.id), None)
    debt = debts.held_by(
        Blockers(account, receivables.overdue_invoices(account, subscription), extended=extended),
        subscription,
        day_zero=opened_on,
        issued_on=opened_on,
        working_days_only=subscription.by_transfer,
        notices=[] if afresh else [replace(one, step=0) for one in warnings],
    )
    return decide(rules, debt, account.batch.shared(load_workdays), account.now)


def _stands(account: Account, subscription: Subscription, warning: Message) -> bool:
    """Once all that a warning asked for is paid, invoices that fell overdue later need one of their own."""
    return warning.status != Message.Status.SKIPPED and any(
        invoice.receivable.overdue_since
        and invoice.receivable.overdue_since <= clock.day_of(warning.queued_at)
        for invoice in receivables.overdue_invoices(account, subscription)
    )
