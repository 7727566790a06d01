"""The day on which a long suspension ends in cancellation."""

from datetime import date, timedelta

from core import clock, workdays
from customers.batch import Account
from dunning import cases
from subscriptions import states
from subscriptions.models import Status, Subscription

# Among a letter's named days: it gave the day of the cancellation, and said nothing of deleting data then.
DATA_KEPT = "data_kept"


def frees_data(account: Account, subscription: Subscription) -> bool:
    """Whether cancelling it now lets the product delete: the customer was told so, and has no other use for the
    data. Of several suspended subscriptions, the last to go does."""
    letters = cases.letters(account, cases.retention_thread(subscription))
    others = (one for one in states.live_subscriptions(account) if one is not subscription)
    return not any(letter.named(DATA_KEPT) for letter in letters) and not any(
        one.is_running or one.status in (Status.SUSPENDED, Status.PAUSED) for one in others
    )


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
