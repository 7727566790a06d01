"""A suspension does not last for ever: after a letter, the subscription is cancelled."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from billing import nonpayment
from billing.engine.lapses import wait_for
from core import workdays
from customers.batch import Account
from dunning import cases, kinds, retention
from dunning.blockers import Step
from invoices import receivables
from notifications.outbox import queue_letter
from subscriptions.models import Reason, Subscription


def expire(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    unpaid = receivables.open_invoices(account, subscription)
    if opened_until := subscription.grace_ends_on:
        if later := wait_for(account, unpaid, Step.CLOSE_ACCESS, opened_until):
            yield later
            return
        nonpayment.close_again(account, subscription)
    policy, thread = cases.governing_policy(account, subscription), cases.retention_thread(subscription)
    ends_on = retention.cancellation_day(account, subscription)
    if cases.letters(account, thread):
        if later := wait_for(account, unpaid, Step.END, ends_on):
            yield later
        else:
            nonpayment.cancel(account, subscription, Reason.RETENTION)
    elif later := wait_for(
        account, unpaid, Step.WRITE, ends_on - timedelta(days=policy.retention_notice_days)
    ):
        yield later
    else:
        queue_letter(account, kinds.RETENTION_WARNING, subscription.id, thread=thread, daytime_only=True)
        yield workdays.first_chance(ends_on, account.now)
