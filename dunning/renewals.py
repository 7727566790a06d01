"""When a subscription's next period is invoiced, and the reminders before a card is charged."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from core import workdays
from customers.batch import Account
from dunning import brakes, cases, kinds, policies, seller_gaps
from dunning.calendar.decision import next_reminder_day, reminder_due
from notifications.outbox import queue_letter
from payments import settlement
from payments.methods import cards
from subscriptions import cancellation, changes, holdings, renewal, states
from subscriptions.models import Collection, PlanChange, Reason, Status, Subscription


def advance(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """Do what the subscription's own dates call for. Yields the moments at which to look again."""
    if subscription.status == Status.PENDING:
        if subscription.billed_until != subscription.paid_until:
            return
        if seller_gaps.holds_invoice(account, subscription):
            yield workdays.next_morning(account.now)
        else:
            renewal.bill_in_advance(account, subscription, is_debt=False)
        return
    if subscription.is_postpaid and subscription.status == Status.TRIALING and not subscription.cancel_on:
        if _has_come(account, subscription.billed_until):
            states.move(account, subscription, subscription.activate, Reason.TRIAL_ENDED)
        else:
            yield workdays.first_chance(subscription.billed_until, account.now)
    yield from _apply_planned_changes(account, subscription)
    if _renews(account, subscription):
        yield from _renew(account, subscription)
    if subscription.cancel_on and not brakes.waits_for_staff(account, subscription):
        if not _has_come(account, subscription.cancel_on):
            yield workdays.first_chance(subscription.cancel_on, account.now)
        # Days used in arrears get their last invoice first.
        elif not (_renews(account, subscription) and seller_gaps.holds_invoice(account, subscription)):
            cancellation.end_as_scheduled(account, subscription)


def pays_by_saved_card(account: Account, subscription: Subscription) -> bool:
    return subscription.collection == Collection.CARD and cards.chargeable(account) is not None


def _has_come(account: Account, day: date) -> bool:
    return workdays.first_chance(day, account.now) <= account.now


def _apply_planned_changes(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """A change starts with its period, so it waits while the days before that are unbilled or unpaid."""
    reached = subscription.billed_until if subscription.is_postpaid else subscription.paid_until
    for planned in holdings.changes(account, subscription, PlanChange.State.PLANNED):
        if planned.effective_date > reached or planned.effective_date >= (subscription.cancel_on or date.max):
            return
        if not _has_come(account, planned.effective_date):
            yield workdays.first_chance(planned.effective_date, account.now)
            return
        changes.apply_planned(account, subscription, planned)


def _renews(account: Account, subscription: Subscription) -> bool:
    if subscription.is_postpaid:
        return subscription.is_running and subscription.billed_until < (subscription.cancel_on or date.max)
    return (
        subscription.status in (Status.TRIALING, Status.ACTIVE)
        and not subscription.cancel_on
        and not holdings.unpaid_periods(account, subscription)
    )


def _renew(account: Account, subscription: Subscription) -> Iterator[datetime]:
    rules = policies.current(account, subscription).rules
    day = renewal.invoice_date(account, subscription, link_lead_days=-min(rules.reminder_days, default=0))
    by_card = pays_by_saved_card(account, subscription)
    is_offer = subscription.status == Status.TRIALING and not by_card and not subscription.is_postpaid
    if is_offer and not subscription.by_transfer:
        day = subscription.billed_until - workdays.DAY
    if by_card and cases.charged_today(account, subscription):
        day = max(day, account.today + workdays.DAY)

    if not _has_come(account, day):
        yield workdays.first_chance(day, account.now)
        if subscription.collection == Collection.CARD and not is_offer:
            yield from _remind(account, subscription)
    elif not brakes.holds_renewal(account, subscription):
        if seller_gaps.holds_invoice(account, subscription):
            yield workdays.next_morning(account.now)
        elif subscription.is_postpaid:
            renewal.bill_in_arrears(account, subscription, day)
        else:
            renewal.bill_in_advance(account, subscription, is_debt=not is_offer)


def _remind(account: Account, subscription: Subscription) -> Iterator[datetime]:
    rules, start = policies.current(account, subscription).rules, subscription.billed_until
    first = start + timedelta(days=min(rules.reminder_days, default=0))
    not_before = renewal.not_before_previous_period(account, subscription, first, start)
    if start > account.today:
        yield workdays.morning_of(
            next_reminder_day(rules, start, account.today, not_before=not_before), account.now
        )
    step = reminder_due(rules, start, account.today, not_before=not_before)
    if step is None or amount_to_charge(account, subscription) <= 0:
        return
    thread = cases.renewal_thread(subscription.id, start)
    if any(letter.step is not None and letter.step >= step for letter in cases.letters(account, thread)):
        return
    if workdays.is_daytime(account.now):
        queue_letter(account, kinds.UPCOMING, subscription.id, thread=thread, step=step, daytime_only=True)
    else:
        yield workdays.next_morning(account.now)


def amount_to_charge(account: Account, subscription: Subscription) -> int:
    """What the next renewal will ask for, once credit is used."""
    return (
        renewal.upcoming(account, subscription).amount + account.customer.carried - settlement.credit(account)
    )
