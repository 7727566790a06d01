"""Invoices that are not debts: a first period, the end of a trial, an upgrade. They are never chased."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from core import workdays
from customers.batch import Account
from dunning import cases, charges, hold_tasks, kinds
from dunning.calendar import charging
from invoices.models import Invoice
from notifications.outbox import queue_letter
from payments.attempts import in_flight
from subscriptions import cancellation, changes, holdings, nonpayment
from subscriptions.models import PlanChange, Reason, Status, Subscription

LAPSES_AFTER = timedelta(days=7)


def pursue(account: Account, subscription: Subscription, invoice: Invoice) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    case = cases.case_for(account, invoice)
    card = cases.card_for(account, subscription, invoice)
    if subscription.status == Status.TRIALING:
        card_may_go = workdays.first_chance(invoice.due_date, account.now) <= account.now
    else:
        card_may_go = subscription.status != Status.SUSPENDED or bool(
            card and charges.is_owed_a_try(account, card, invoice, subscription)
        )
    if card and card_may_go and (later := charges.try_card_once(account, invoice, subscription, card)):
        yield later
        return
    if in_flight.charge_under_way(account, invoice) or subscription.status == Status.SUSPENDED:
        return
    if later := charging.wait_for_other_cards(cases.tries(account, invoice), account.now):
        yield later
        return

    if not any(letter.about == invoice.id for letter in cases.letters(account, case.thread)):
        in_trial = subscription.status == Status.TRIALING
        kind = kinds.TRIAL_ENDING if in_trial else kinds.INVOICE
        queue_letter(account, kind, invoice.id, thread=case.thread, daytime_only=in_trial)
    ends_at = workdays.first_chance(last_chance(account, subscription, invoice), account.now)
    ends_at = max(ends_at, charging.wait_for_pages(cases.pages(account, invoice), account.now) or ends_at)
    if ends_at > account.now:
        cases.ask_about_pages_by(account, invoice, ends_at)
        yield ends_at
    elif in_flight.maybe_paid(account, invoice) or hold_tasks.holds_ending(account, invoice):
        yield workdays.next_morning(account.now)
    elif subscription.status == Status.TRIALING:
        nonpayment.suspend(account, subscription, Reason.TRIAL_ENDED)
        queue_letter(account, kinds.TRIAL_ENDED, subscription.id, occasion=account.now, daytime_only=True)
    elif subscription.status == Status.PENDING:
        nonpayment.cancel(account, subscription, Reason.LAPSED)
    else:
        for upgrade in holdings.changes(account, subscription, PlanChange.State.AWAITING_PAYMENT):
            cancellation.drop_change(account, upgrade, Reason.LAPSED)


def last_chance(account: Account, subscription: Subscription, invoice: Invoice) -> date:
    """The day the offer stops standing. A trial runs on until a letter has named its end a day ahead."""
    for upgrade in holdings.changes(account, subscription, PlanChange.State.AWAITING_PAYMENT):
        if changes.is_stale(account, subscription, upgrade):
            return account.today
        return min(
            invoice.due_date + LAPSES_AFTER, max(subscription.paid_until, invoice.due_date + workdays.DAY)
        )
    if subscription.status != Status.TRIALING:
        return invoice.due_date + LAPSES_AFTER
    named = (
        letter.named("suspension") for letter in cases.letters(account, cases.thread_of(account, invoice))
    )
    unwarned = max(invoice.due_date, workdays.acting_day(account.now) + workdays.DAY)
    return max(filter(None, named), default=unwarned)
