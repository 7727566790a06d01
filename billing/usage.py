"""What usage calls for in the step: an invoice of its own, a reminder, or a word to the product. And its cap."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from django.utils.translation import gettext_lazy as _

from billing import rebill
from core import money, workdays
from core.models import Controls
from core.phrases import phrase
from customers import seller
from customers.batch import Account
from dunning import cases, outlook, reminders, seller_gaps
from invoices import receivables
from invoices.models import Receivable
from notifications.outbox import letter_kind, publish, queue_letter
from payments.methods import cards
from subscriptions import catalogue, metering, opening, states, tariffs, usage_periods
from subscriptions.metering import Reading
from subscriptions.models import Status, Subscription
from subscriptions.opening import BadTerms

THRESHOLDS = (80, 100)
REMINDER_LEAD = timedelta(days=3)

ALLOWANCE_LETTER = letter_kind("allowance_used", _("included usage is used up"))
CAP_LETTER = letter_kind("cap_reached", _("spending cap is reached"))
REMINDER_LETTER = letter_kind("usage_upcoming", _("reminder before a charge for usage"))

THRESHOLD = phrase("usage.threshold_reached", _("“%(meter)s”: %(percent)s%% of what is included is used."))
CAP_REACHED = phrase("usage.cap_reached", _("“%(plan)s”: usage has reached the spending cap of %(amount)s."))
CAP_SET = phrase(
    "usage.cap_set",
    _("“%(plan)s”: the spending cap for usage is %(amount)s."),
    _("“%(plan)s”: usage has no spending cap."),
)


def set_cap(account: Account, subscription: Subscription, cap: int | None) -> None:
    """For each period of usage. What has been run up already stays owed, even if it is more."""
    opening.require_live(subscription)
    if cap is not None and not 0 <= cap <= money.MAX_AMOUNT:
        raise BadTerms(_("The spending cap is out of range."))
    usage_periods.follow(account, subscription)
    subscription.cap_floor = metering.run_up_so_far(account, subscription)
    if cap != subscription.usage_cap:
        _forget_cap(subscription)
    with states.announcing(account, subscription):
        subscription.usage_cap = cap
    plan = catalogue.plan(account, subscription.plan_id)
    account.record(CAP_SET, plan=plan.name, **({} if cap is None else {"amount": cap}))


def advance(account: Account, subscription: Subscription) -> Iterator[datetime]:
    """It comes after the renewal, which takes the usage if it is issued the same day. Yields when to look again."""
    if not account.batch.once(catalogue.has_usage):
        return
    if running := metering.running(account, subscription):
        _announce(account, subscription, running)
    if running and not running[0].is_free:
        yield workdays.first_chance(running[0].period.end, account.now)
        yield from _remind(account, subscription, running)
    # Late events wait for the next invoice, if one is to come.
    waits = subscription.is_live and subscription.status != Status.PAUSED
    due = [
        one
        for one in metering.over(account, subscription)
        if one.period.wants_invoice or (one.unbilled and not waits)
    ]
    # In a suspension there is one thing to pay, so its usage waits too.
    is_suspended = subscription.status == Status.SUSPENDED
    if (
        due
        and not is_suspended
        and (moment := workdays.first_chance(account.today, account.now)) > account.now
    ):
        # Even if nothing is owed yet: what is reported overnight is not late.
        yield moment
    elif is_suspended or not any(reading.unbilled for reading in due):
        for reading in due:
            reading.period.wants_invoice = False
    elif _was_billed_today(account, subscription, due) or seller_gaps.holds_invoice(account, subscription):
        yield workdays.next_morning(account.now)
    else:
        rebill.bill_usage(account, subscription)


def bill_last(account: Account, subscription: Subscription) -> None:
    """It has just ended. The step does this later if it cannot be done now."""
    if metering.over(account, subscription) and not (
        seller.gap(account.batch, by_transfer=subscription.by_transfer)
        or account.batch.shared(Controls.load).paused
    ):
        rebill.bill_usage(account, subscription)


def is_charged_alone(account: Account, subscription: Subscription, running: list[Reading]) -> bool:
    """Whether the saved card will be charged for these with no renewal, and so with no reminder of one."""
    rates = metering.rates_to_bill(running) and metering.rates_to_bill(on_next_invoice(account, subscription))
    is_alone = rates and _is_billed_alone(account, subscription, running[0].period.end)
    card = cases.card_for_usage(account, subscription, rates) if is_alone else None
    if card is None:
        return False
    amount = amount_to_charge(account, subscription)
    return amount >= max(cards.smallest_charge(account), 1) and cards.can_take(card, amount)


def _is_billed_alone(account: Account, subscription: Subscription, day: date) -> bool:
    if subscription.status != Status.PAST_DUE:
        return reminders.renews_on(subscription) != day
    # A debt holds the renewal back, but not usage, unless it leads to a suspension first.
    overdue = receivables.overdue_invoices(account, subscription)
    return all(day <= (outlook.deadlines(account, one).suspension or day) for one in overdue)


def on_next_invoice(account: Account, subscription: Subscription) -> list[Reading]:
    """The running period, and what came late for earlier ones."""
    late = [reading for reading in metering.over(account, subscription) if reading.unbilled]
    return [*late, *metering.running(account, subscription)]


def amount_to_charge(account: Account, subscription: Subscription) -> int:
    """What the next invoice for usage alone would ask for now, once credit is used."""
    used = sum(reading.unbilled for reading in on_next_invoice(account, subscription))
    return used + account.customer.carried - credit_left(account, subscription)


def credit_left(account: Account, subscription: Subscription) -> int:
    ends = (reading.period.end for reading in metering.running(account, subscription))
    return reminders.credit_left(account, subscription, min(ends, default=account.today))


def _was_billed_today(account: Account, subscription: Subscription, due: list[Reading]) -> bool:
    """So that a trickle of late events makes one invoice a day at most."""
    if any(reading.period.wants_invoice for reading in due):
        return False
    today = account.find(Receivable, reason=Receivable.Reason.USAGE, opened_on=account.today)
    return any(one.subscription_id == subscription.id for one in today)


def _remind(account: Account, subscription: Subscription, running: list[Reading]) -> Iterator[datetime]:
    if "reminder" in subscription.usage_told or not is_charged_alone(account, subscription, running):
        return
    end = running[0].period.end
    if (moment := workdays.first_chance(end - REMINDER_LEAD, account.now)) > account.now:
        yield moment
    elif _is_news(subscription, "reminder"):
        queue_letter(account, REMINDER_LETTER, subscription.id, occasion=end, daytime_only=True)


def _announce(account: Account, subscription: Subscription, running: list[Reading]) -> None:
    period, plan = running[0].period, catalogue.plan(account, subscription.plan_id)
    about = {"subscription": subscription.id, "period_start": period.start, "period_end": period.end}
    for reading in running:
        included = tariffs.plain(reading.tariff.included)
        for percent in THRESHOLDS if reading.tariff.included else ():
            # A larger allowance has thresholds of its own.
            news = f"{period.start}/{reading.meter.code}/{included}/{percent}"
            if reading.quantity * 100 >= reading.tariff.included * percent and _is_news(subscription, news):
                account.record(THRESHOLD, meter=reading.meter.name, percent=percent)
                facts = {
                    "meter": reading.meter.code,
                    "quantity": tariffs.plain(reading.quantity),
                    "included": included,
                }
                publish(account, THRESHOLD, {**about, **facts, "percent": percent})
                if percent == THRESHOLDS[-1] and not reading.is_free:
                    queue_letter(account, ALLOWANCE_LETTER, subscription.id, occasion=news, daytime_only=True)
    if (cap := subscription.usage_cap) is None or not metering.is_at_cap(running, cap):
        _forget_cap(subscription)
    elif _is_news(subscription, news := f"{period.start}/cap/{cap}"):
        account.record(CAP_REACHED, plan=plan.name, amount=cap)
        publish(account, CAP_REACHED, {**about, "cap": money.to_text(cap), "currency": plan.currency})
        queue_letter(account, CAP_LETTER, subscription.id, occasion=news, daytime_only=True)


def _is_news(subscription: Subscription, what: str) -> bool:
    if is_new := what not in subscription.usage_told:
        subscription.usage_told = [*subscription.usage_told, what]
    return is_new


def _forget_cap(subscription: Subscription) -> None:
    """The product may lift its limit now, so reaching the cap is news again. A meter's news has more parts."""
    subscription.usage_told = [news for news in subscription.usage_told if news.split("/")[1:-1] != ["cap"]]
