"""What a subscription's own dates call for: its next invoice, a planned change, or its end."""

from collections.abc import Generator, Iterator
from datetime import date, datetime, time

from billing import cancellation, pausing, rebill, settling
from core import workdays
from customers.batch import Account
from dunning import brakes, reminders, seller_gaps
from invoices.models import Receivable
from subscriptions import agreements, states
from subscriptions.models import Reason, Status, Subscription


def advance(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    if subscription.is_postpaid and subscription.status == Status.TRIALING and not subscription.cancel_on:
        if _has_come(account, subscription.billed_until):
            states.move(account, subscription, subscription.activate, Reason.TRIAL_ENDED)
        else:
            yield workdays.first_chance(subscription.billed_until, account.now)
    # A pause that ends is followed by a renewal, and one that begins in arrears comes after its last invoice.
    if subscription.status == Status.PAUSED:
        yield from pausing.advance(account, subscription)
    # Credit may pay an invoice at once, and the next may be due already.
    while _renews(subscription) and (yield from _renew(account, subscription)):
        settling.settle(account)
    if subscription.is_running:
        yield from pausing.advance(account, subscription)
    for day, _terms in agreements.planned(account, subscription):
        if day > account.today:
            yield datetime.combine(day, time(), account.now.tzinfo)
    if subscription.cancel_on and not brakes.waits_for_staff(account, subscription):
        if not _has_come(account, subscription.cancel_on):
            yield workdays.first_chance(subscription.cancel_on, account.now)
        # Days used in arrears get their last invoice first.
        elif not (_renews(subscription) and seller_gaps.holds_invoice(account, subscription)):
            cancellation.end_as_scheduled(account, subscription)


def _has_come(account: Account, day: date) -> bool:
    return workdays.first_chance(day, account.now) <= account.now


def _renews(subscription: Subscription) -> bool:
    if subscription.is_postpaid:
        return subscription.is_running and subscription.billed_until < (
            subscription.cancel_on or subscription.pauses_on or date.max
        )
    return (
        subscription.status in (Status.PENDING, Status.TRIALING, Status.ACTIVE)
        and not subscription.cancel_on
        and subscription.paid_until == subscription.billed_until < (subscription.pauses_on or date.max)
    )


def _renew(account: Account, subscription: Subscription) -> Generator[datetime, None, bool]:
    """Returns whether it went on to another period."""
    reason, day = _next_invoice(account, subscription)
    if reason != Receivable.Reason.SIGN_UP:
        if not _has_come(account, day):
            yield workdays.first_chance(day, account.now)
            if reason == Receivable.Reason.RENEWAL and reminders.pays_by_saved_card(account, subscription):
                yield from reminders.remind(account, subscription)
            return False
        if brakes.holds_renewal(account, subscription):
            return False
    if seller_gaps.holds_invoice(account, subscription):
        yield workdays.next_morning(account.now)
        return False
    if rebill.pass_free_period(account, subscription):
        return True
    if reason == Receivable.Reason.ARREARS:
        rebill.bill_in_arrears(account, subscription, day)
    else:
        rebill.bill_in_advance(account, subscription, reason)
    return True


def _next_invoice(account: Account, subscription: Subscription) -> tuple[str, date]:
    """What it will be for, and the day on which to issue it."""
    if subscription.status == Status.PENDING:
        return Receivable.Reason.SIGN_UP, account.today
    day = reminders.invoice_day(account, subscription)
    if subscription.is_postpaid:
        return Receivable.Reason.ARREARS, day
    if reminders.pays_by_saved_card(account, subscription):
        return Receivable.Reason.RENEWAL, reminders.first_chance_to_renew(account, subscription, day)
    if subscription.status != Status.TRIALING:
        return Receivable.Reason.RENEWAL, day
    return (
        Receivable.Reason.TRIAL_END,
        day if subscription.by_transfer else subscription.billed_until - workdays.DAY,
    )
