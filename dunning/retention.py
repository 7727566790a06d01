"""The day on which a long suspension ends in cancellation."""

from datetime import date, timedelta

from core import clock, workdays
from customers.batch import Account
from dunning import cases
from subscriptions.models import Subscription


def cancellation_day(account: Account, subscription: Subscription) -> date:
    """The day its letter named or, until that has gone out, the day it would name."""
    for letter in cases.letters(account, cases.retention_thread(subscription)):
        if named := letter.named("cancellation"):
            return named
    policy = cases.governing_policy(account, subscription)
    return max(
        clock.day_of(subscription.status_changed_at) + timedelta(days=policy.retention_days),
        workdays.acting_day(account.now) + timedelta(days=policy.retention_notice_days),
    )
