"""What may be done to a subscription for not paying. Only the step may import this."""

from billing import cancellation, pausing, rebill
from customers.batch import Account
from dunning import retention
from notifications.outbox import publish
from subscriptions import catalogue, states, usage_periods
from subscriptions.models import Access, Reason, Subscription


def mark_past_due(account: Account, subscription: Subscription) -> None:
    states.move(account, subscription, subscription.fall_past_due, Reason.DUNNING)


def restrict(account: Account, subscription: Subscription, access: str) -> None:
    with states.announcing(account, subscription):
        subscription.access = access
    account.record(states.RESTRICTED, plan=catalogue.plan(account, subscription.plan_id).name, access=access)


def close_again(account: Account, subscription: Subscription) -> None:
    """The days for which staff opened a suspended subscription are over."""
    subscription.grace_ends_on = None
    restrict(account, subscription, Access.NONE)


def suspend(account: Account, subscription: Subscription, reason: str) -> None:
    if subscription.is_postpaid and subscription.billed_until < account.today:
        rebill.bill_in_arrears(account, subscription, account.today)
    usage_periods.stop(account, subscription)
    if subscription.pauses_on:
        pausing.call_off(account, subscription)
    states.move(account, subscription, subscription.suspend, reason)


def cancel(account: Account, subscription: Subscription, reason: str) -> None:
    frees_data = reason == Reason.RETENTION and retention.frees_data(account, subscription)
    cancellation.credit_days_left(account, subscription)
    cancellation.end(account, subscription, reason)
    if frees_data:
        publish(account, "subscription.data_may_be_deleted", states.describe(account, subscription))
