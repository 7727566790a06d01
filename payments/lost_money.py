"""Payments that a restore lost together with their invoices, and the renewals that they were most likely for."""

from datetime import date, timedelta

from core import clock
from customers.batch import Account
from payments.models import Payment
from payments.receipts.offsets import RENEWAL_LEAD
from subscriptions import states
from subscriptions.models import Collection, Reason, Status, Subscription

# Who books them again.
ACTOR = "after_restore"


def unplaced(account: Account) -> list[Payment]:
    return [
        one
        for one in account.rows(Payment)
        if one.booked_by == ACTOR and one.spendable and not one.invoice_id
    ]


def awaited_renewals(account: Account, payment: Payment) -> list[Subscription]:
    """Those that the payment is kept for, until billing issues their invoices again."""
    live = states.live_subscriptions(account) if payment in unplaced(account) else []
    return [one for one in live if next_renewal(one) < date.max and _was_payable(one, payment)]


def has_paid(account: Account, subscription: Subscription) -> bool:
    return any(subscription in awaited_renewals(account, payment) for payment in unplaced(account))


def costs(subscription: Subscription, amount: int) -> bool:
    return subscription.price * subscription.quantity == amount


def next_renewal(subscription: Subscription) -> date:
    """The first day of the next period to be invoiced in advance; `date.max` if none is coming."""
    if (
        subscription.status not in (Status.TRIALING, Status.ACTIVE, Status.PAUSED)
        or subscription.paid_until < subscription.billed_until
        or subscription.is_postpaid
        or subscription.cancel_on
        or subscription.awaiting_release
    ):
        return date.max
    if subscription.paused_until and subscription.billed_until >= (subscription.pauses_on or date.max):
        return subscription.paused_until
    return subscription.billed_until


def _was_payable(subscription: Subscription, payment: Payment) -> bool:
    renews_on = next_renewal(subscription)
    if subscription.status_reason == Reason.PAUSE_ENDED and renews_on <= clock.day_of(
        subscription.status_changed_at
    ):
        # Its pause has been ended again, later than it first was.
        return True
    may_be_early = subscription.collection != Collection.CARD and costs(subscription, payment.amount)
    return renews_on <= payment.received_on + (RENEWAL_LEAD if may_be_early else timedelta())
