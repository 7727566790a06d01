"""A suspension does not last for ever: after a letter, the subscription is cancelled."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from billing import nonpayment
from core import workdays
from customers.batch import Account
from dunning import cases, hold_tasks, kinds, retention
from dunning.calendar import charging
from invoices import receivables
from notifications.outbox import queue_letter
from payments.attempts import in_flight
from subscriptions.models import Reason, Subscription


def expire(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    policy, thread = cases.governing_policy(account, subscription), cases.retention_thread(subscription)
    ends_on = retention.cancellation_day(account, subscription)
    warned = bool(cases.letters(account, thread))
    day = ends_on if warned else ends_on - timedelta(days=policy.retention_notice_days)
    waits = [workdays.first_chance(day, account.now)]
    unpaid = receivables.open_invoices(account, subscription)
    for invoice in unpaid:
        if in_flight.awaits_verdict(account, invoice):
            return
        waits.append(charging.wait_for_pages(cases.pages(account, invoice), account.now) or account.now)
    if max(waits) > account.now:
        for invoice in unpaid:
            cases.ask_about_pages_by(account, invoice, max(waits))
        yield max(waits)
    elif warned and any(hold_tasks.holds_ending(account, invoice) for invoice in unpaid):
        yield workdays.next_morning(account.now)
    elif warned:
        nonpayment.cancel(account, subscription, Reason.RETENTION)
    else:
        queue_letter(account, kinds.RETENTION_WARNING, subscription.id, thread=thread, daytime_only=True)
        yield workdays.first_chance(ends_on, account.now)
