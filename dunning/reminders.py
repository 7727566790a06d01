"""The reminders before a saved card is charged, when there is no invoice yet."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from core import workdays
from customers.batch import Account
from dunning import cases, kinds, policies
from dunning.calendar.decision import next_reminder_day, reminder_due
from invoices import due_dates, receivables
from notifications.outbox import queue_letter
from payments import settlement
from payments.methods import cards
from subscriptions import agreements
from subscriptions.models import Collection, Subscription


def pays_by_saved_card(account: Account, subscription: Subscription) -> bool:
    return subscription.collection == Collection.CARD and cards.chargeable(account) is not None


def remind(account: Account, subscription: Subscription) -> Iterator[datetime]:
    rules, start = policies.current(account, subscription).rules, subscription.billed_until
    first = start + timedelta(days=min(rules.reminder_days, default=0))
    not_before = due_dates.not_before_previous_period(account, subscription, first)
    if start > account.today:
        yield workdays.morning_of(
            next_reminder_day(rules, start, account.today, not_before=not_before), account.now
        )
    step = reminder_due(rules, start, account.today, not_before=not_before)
    if step is None or amount_to_charge(account, subscription) <= 0:
        return
    thread = receivables.renewal_thread(subscription.id, start)
    if any(letter.step is not None and letter.step >= step for letter in cases.letters(account, thread)):
        return
    if workdays.is_daytime(account.now):
        queue_letter(account, kinds.UPCOMING, subscription.id, thread=thread, step=step, daytime_only=True)
    else:
        yield workdays.next_morning(account.now)


def amount_to_charge(account: Account, subscription: Subscription) -> int:
    """What the next renewal will ask for, once credit is used."""
    return (
        agreements.upcoming(account, subscription).amount
        + account.customer.carried
        - settlement.credit(account)
    )
