"""The reminders before a saved card is charged, when there is no invoice yet."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from math import ceil

from core import workdays
from customers.batch import Account
from dunning import cases, kinds, offers, policies
from dunning.calendar.decision import next_reminder_day, reminder_due
from invoices import due_dates, ledger, receivables
from notifications.outbox import queue_letter
from payments import settlement
from payments.methods import cards
from subscriptions import agreements, metering, states
from subscriptions.metering import Reading
from subscriptions.models import Collection, Subscription
from subscriptions.tariffs import quotation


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
        + sum(reading.unbilled for reading in usage_to_charge(account, subscription))
        + account.customer.carried
        - credit_left(account, subscription)
    )


def credit_left(account: Account, subscription: Subscription, day: date | None = None) -> int:
    """The balance, less what other invoices take of it before its next renewal, or that day."""
    lapsing = _held_by_upgrades(account, day or subscription.paused_until or subscription.billed_until)
    if not (credit := settlement.credit(account) + lapsing):
        return 0
    own_day = day or _next_claim(account, subscription)
    for one in states.live_subscriptions(account):
        # On the same day, the older subscription is invoiced first.
        before = own_day + timedelta(days=one.id < subscription.id)
        renewals = 0
        if one is not subscription and (renews_on(one) or one.paused_until):
            coming = agreements.upcoming(account, one)
            renewals = ceil(max((before - _next_claim(account, one)).days, 0) / coming.period.days)
            credit -= renewals * coming.amount
        credit -= _usage_billed_before(
            account, one, before, renews=bool(renewals), is_own=one is subscription
        )
    return max(credit, 0)


def _held_by_upgrades(account: Account, day: date) -> int:
    """What unpaid upgrades have taken of the balance, and give back by that day as they lapse. Debts come first."""
    held = sum(
        settlement.held_by(account, upgrade)
        for one in states.live_subscriptions(account)
        if (upgrade := offers.open_upgrade(account, one)) and offers.last_chance(account, one, upgrade) <= day
    )
    return held and max(held - sum(one.balance for one in ledger.open_invoices(account) if one.is_debt), 0)


def _usage_billed_before(
    account: Account, subscription: Subscription, day: date, *, renews: bool, is_own: bool
) -> int:
    """Late events go with the first invoice, unless they are counted in the very sum that is being worked out."""
    readings = [one for one in metering.readings(account) if one.period.subscription_id == subscription.id]
    used = sum(one.unbilled for one in readings if one.is_running and one.period.end < day)
    stops = (subscription.pauses_on or subscription.cancel_on or date.max) < day
    if (renews or used or stops) and not (is_own and usage_to_charge(account, subscription)):
        used += sum(one.unbilled for one in readings if not one.is_running)
    return used


def invoice_day(account: Account, subscription: Subscription) -> date:
    """Of its next period. Whoever has no card to charge needs the link before the due date."""
    if pays_by_saved_card(account, subscription):
        return subscription.billed_until
    lead = -min(policies.current(account, subscription).rules.reminder_days, default=0)
    return due_dates.invoice_date(account, subscription, link_lead_days=lead)


def first_chance_to_renew(account: Account, subscription: Subscription, day: date) -> date:
    """Of a renewal for `day`. It waits out the night, and by card a day whose one charge has been made."""
    is_taken = pays_by_saved_card(account, subscription) and cases.charged_today(account, subscription)
    return max(day, account.today + workdays.DAY if is_taken else workdays.acting_day(account.now))


def _next_claim(account: Account, subscription: Subscription) -> date:
    if subscription.paused_until and not renews_on(subscription):
        return subscription.paused_until
    return invoice_day(account, subscription)


def renews_on(subscription: Subscription) -> date | None:
    """When a prepaid subscription's next period begins, unless something comes between."""
    pauses_first = subscription.billed_until >= (subscription.pauses_on or date.max)
    is_next = subscription.is_running and not (subscription.cancel_on or pauses_first)
    return subscription.billed_until if is_next else None


def takes_usage(account: Account, subscription: Subscription) -> bool:
    """Whether usage may go on the renewal. Apart, it does not stop a card whose consent is for the plan alone."""
    if not pays_by_saved_card(account, subscription):
        return True
    rates = metering.rates_to_bill(metering.over(account, subscription))
    return cases.card_for_usage(account, subscription, rates) is not None


def usage_to_charge(account: Account, subscription: Subscription) -> list[Reading]:
    """The usage so far that the next renewal will bill."""
    day = renews_on(subscription)
    own = [one for one in metering.readings(account) if one.period.subscription_id == subscription.id]
    if not (own and day):
        return []
    if pays_by_saved_card(account, subscription):
        own = [
            one
            for one in own
            if (one.period.end == day if one.is_running else one.unbilled) and not one.is_free
        ]
    else:
        # Its invoice is issued before the running period ends.
        own = [one for one in own if one.unbilled and not one.is_running]
    # While nothing is owed, the question is whether what may yet be used would be charged.
    rates = metering.rates_to_bill(own) or [quotation(one.meter.code, one.tariff) for one in own]
    is_covered = not pays_by_saved_card(account, subscription) or cases.card_for_usage(
        account, subscription, rates
    )
    return own if is_covered else []
