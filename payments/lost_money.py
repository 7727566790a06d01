"""Payments that a restore lost together with their invoices, and what they were most likely for."""

from collections import Counter
from datetime import date, datetime, timedelta
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Controls
from core.refusals import Refusal
from customers.batch import Account
from customers.models import StaffTask
from invoices.models import Invoice, Receivable
from payments.gateways.base import PAGE_LIFETIME
from payments.models import Payment
from payments.receipts.offsets import RENEWAL_LEAD
from payments.receipts.queueing import RESTORE_TASK, last_restore
from subscriptions import agreements, metering, states
from subscriptions.models import Collection, Reason, Status, Subscription

# Who books them again.
ACTOR = "after_restore"


class RenewalAwaited(Refusal):
    code = "restore_unfinished"
    message = _("A renewal is paid for, but not invoiced yet. Try again once billing has issued its invoice.")


def may_be_lost(account: Account, paid_on: date) -> bool:
    """Only a restore loses invoices. Other money with no order, as from a link made in a cabinet, never had one."""
    return paid_on <= account.batch.shared(_last_day_lost)


def paused_for_restore(account: Account) -> datetime | None:
    """Since when billing has been paused, if staff are to enter again in this pause what a restore lost."""
    paused_at = account.batch.shared(Controls.load).paused_at
    restored_at = paused_at and account.batch.shared(last_restore)
    return paused_at if paused_at and restored_at and paused_at <= restored_at else None


def unplaced(account: Account) -> list[Payment]:
    """Whether a restore booked them or staff did: a gateway's payment with an order here always names its invoice."""
    return [
        one
        for one in account.rows(Payment)
        if one.source == Payment.Source.CARD and one.spendable and not one.invoice_id
        if may_be_lost(account, one.received_on)
    ]


def awaited_renewals(account: Account, payment: Payment) -> list[Subscription]:
    """Those that the payment is kept for, until billing issues their invoices again."""
    live = states.live_subscriptions(account) if payment in unplaced(account) else []
    return [one for one in live if next_renewal(one) < date.max and _was_payable(account, one, payment)]


def is_awaited(account: Account, payment: Payment) -> bool:
    """Whether billing is about to issue again, of its own accord, the invoice that it paid."""
    return bool(awaited_renewals(account, payment)) or _fits_usage(account, payment)


def paid_for(account: Account, subscription: Subscription) -> list[Payment]:
    """The payments for its renewal, while the invoice waits for billing to resume or for the morning."""
    return [one for one in unplaced(account) if subscription in _held_up(account, one)]


def may_pay(account: Account, payment: Payment, invoice: Invoice) -> bool:
    """Whether a new invoice may be the lost one. Spent on another, it would leave its own to be charged again."""
    waiting, is_its_sum = _held_up(account, payment), payment.spendable == invoice.balance
    fits_another = any(costs(account, one, payment.amount) for one in waiting) or _fits_usage(
        account, payment
    )
    if invoice.receivable.reason in (Receivable.Reason.RENEWAL, Receivable.Reason.TRIAL_END):
        return is_its_sum or not fits_another
    return (is_its_sum or not waiting) and not fits_another


def costs(account: Account, subscription: Subscription, amount: int) -> bool:
    """Whether its next renewal comes to this, with add-ons and any discount. Usage may be on it or apart."""
    day, price = agreements.renewal(account, subscription, next_renewal(subscription))
    used = _usage_until(account, day)[subscription.id]
    return amount in _asked_for(account, price) | _asked_for(account, price + used)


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


def _asked_for(account: Account, total: int) -> set[int]:
    """An invoice takes what was carried and is paid from the balance first, unless another got there before it."""
    customer, lost = account.customer, unplaced(account)
    credit = customer.given_credit + sum(one.spendable for one in account.rows(Payment) if one not in lost)
    return {total, total + customer.carried - credit}


def _usage_until(account: Account, day: date) -> Counter[UUID]:
    """By subscription, what is unbilled in the periods that are over by that day."""
    used = Counter[UUID]()
    for reading in metering.readings(account):
        if reading.period.end <= day:
            used[reading.period.subscription_id] += reading.unbilled
    return used


def _fits_usage(account: Account, payment: Payment) -> bool:
    owed = _usage_until(account, payment.received_on).values()
    return any(payment.spendable in _asked_for(account, used) for used in owed if used)


def _last_day_lost() -> date:
    """A page that the latest restore lost could be paid for a while after it."""
    ends = StaffTask.objects.filter(kind=RESTORE_TASK, customer=None).values_list("closed_at", flat=True)
    return max((clock.day_of(end + PAGE_LIFETIME) if end else date.max for end in ends), default=date.min)


def _held_up(account: Account, payment: Payment) -> list[Subscription]:
    return [
        one
        for one in awaited_renewals(account, payment)
        if next_renewal(one) <= account.today or account.batch.shared(Controls.load).paused
    ]


def _was_payable(account: Account, subscription: Subscription, payment: Payment) -> bool:
    renews_on = next_renewal(subscription)
    if subscription.status_reason == Reason.PAUSE_ENDED and renews_on <= clock.day_of(
        subscription.status_changed_at
    ):
        # Its pause has been ended again, later than it first was.
        return True
    may_be_early = subscription.collection != Collection.CARD and costs(account, subscription, payment.amount)
    return renews_on <= payment.received_on + (RENEWAL_LEAD if may_be_early else timedelta())
