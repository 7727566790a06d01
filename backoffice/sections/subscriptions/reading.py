"""For pages and forms that ask the engine about a subscription."""

from core import clock
from customers import locking
from customers.batch import Account
from subscriptions.models import Subscription


def in_snapshot(subscription: Subscription) -> tuple[Account, Subscription]:
    """The first two arguments of the engine's functions. Nothing done to them is written."""
    account = locking.snapshot(subscription.customer_id, now=clock.now())
    return account, account.get(Subscription, subscription.id)
