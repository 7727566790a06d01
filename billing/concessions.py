"""What staff can give on one subscription, and how it is paid. Prices are in `billing.prices`."""

from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from billing import rebill
from billing.changes import PayFirst
from core.phrases import phrase
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from notifications.outbox import letter_kind, queue_letter
from subscriptions import agreements, catalogue, metering, opening, promo_codes, rating, states
from subscriptions.cycle import Span
from subscriptions.models import (
    MOST_DISCOUNTED_PERIODS,
    Collection,
    Concession,
    Plan,
    Status,
    Subscription,
    Terms,
)
from subscriptions.opening import BadTerms

MOST_FREE_DAYS = 366

CUT_LETTER = letter_kind("discount_cut", _("discount is ended or reduced"))

DISCOUNTED = phrase(
    "subscription.discounted", _("“%(plan)s”: %(percent)s%% off, periods: %(periods)s. %(note)s")
)
DISCOUNT_ENDED = phrase(
    "subscription.discount_ended", _("“%(plan)s”: no discount from %(start_date)s. %(note)s")
)
FREE_DAYS = phrase("subscription.free_days", _("“%(plan)s”: free days given: %(days)s. %(note)s"))


class ChangeWaiting(Refusal):
    code = "change_waiting"

    def __init__(self, plan: Plan) -> None:
        super().__init__(
            _("This would be lost in the coming change to “%(plan)s”. Undo that change, or wait for it.")
            % {"plan": plan.name}
        )


def set_collection(account: Account, subscription: Subscription, collection: str) -> None:
    """Between card, link and transfer. An invoice already owed keeps its due date, and can be paid any way."""
    opening.require_live(subscription)
    if collection == subscription.collection:
        return
    if Collection.POSTPAID in (collection, subscription.collection):
        raise BadTerms(
            _("To move between paying in advance and in arrears, end this subscription and start another.")
        )
    if collection == Collection.TRANSFER:
        seller.require(account.batch, by_transfer=True)
    states.set_collection(account, subscription, collection)
    rebill.apply(account, rebill.plan(account, subscription, since=subscription.billed_until))


def give_discount(
    account: Account, subscription: Subscription, *, percent: int, periods: int, reason: str
) -> None:
    """For the next `periods` invoices, in place of any earlier discount. Zero periods ends a discount."""
    opening.require_live(subscription)
    if not (1 <= percent <= 100 and 0 <= periods <= MOST_DISCOUNTED_PERIODS):
        raise BadTerms(_("A discount is from 1 to 100 percent, for 120 periods at most."))
    held, *coming = (catalogue.plan(account, pk) for pk in opening.plans_in_view(account, subscription))
    for plan in coming:
        if periods and not plan.renews_like(held):
            raise ChangeWaiting(plan)
    _replace_discount(account, subscription, percent=percent, periods=periods)
    account.record(DISCOUNTED, plan=held.name, percent=percent, periods=periods, note=reason)


def end_discount(account: Account, subscription: Subscription, *, reason: str) -> None:
    """From the next period that is not paid for. A promo code stays used."""
    opening.require_live(subscription)
    start = _replace_discount(account, subscription)
    plan, agreed = catalogue.plan(account, subscription.plan_id), agreements.expected(account, subscription)
    account.record(DISCOUNT_ENDED, plan=plan.name, start_date=agreed.period_from(start), note=reason)


def _replace_discount(account: Account, subscription: Subscription, **size: int) -> date:
    """Returns the day from which it counts. The customer is told if any period now costs more."""
    start, before = rebill.next_open_day(account, subscription), agreements.expected(account, subscription)
    agreements.concede(account, subscription, Concession.Kind.DISCOUNT, start, **size)
    rebill.apply(account, rebill.plan(account, subscription, since=start))
    after = agreements.expected(account, subscription)
    turns = {start, *(day for phase in after.phases for day in (phase.start, phase.discount_until))}
    days = (after.period_from(day) for day in turns if start <= day < date.max)
    if any(after.on(day).rate_on(day).amount > before.on(day).rate_on(day).amount for day in days):
        queue_letter(account, CUT_LETTER, subscription.id, occasion=account.now.isoformat())
    return start


def use_promo_code(
    account: Account, subscription: Subscription, code: str, *, moving_to: Plan | None = None
) -> None:
    """From the next period that is not paid for. `moving_to` is the plan of a change that comes with the code."""
    start = rebill.next_open_day(account, subscription)
    agree_promo_code(account, subscription, code, moving_to)
    rebill.apply(account, rebill.plan(account, subscription, since=start))


def agree_promo_code(
    account: Account, subscription: Subscription, code: str, moving_to: Plan | None = None
) -> None:
    """The caller rebills. Discounts never add up, so it is refused while one runs or waits."""
    opening.require_live(subscription)
    start, agreed = rebill.next_open_day(account, subscription), agreements.schedule(account, subscription)
    first_day = agreed.period_from(start)
    # In arrears that period is running, and its plan may have changed since it began.
    phase, present = agreed.on(first_day), max(start, agreements.day_in_force(account, subscription))
    promo = promo_codes.claim(account, code, moving_to or agreed.on(max(first_day, present)).rate.plan)
    ahead = [first_day, *(one.start for one in agreed.phases if one.start > first_day)]
    if any(agreed.on(day).rate_on(day) != agreed.on(day).rate for day in ahead):
        raise promo_codes.BadPromoCode(
            _("This subscription has a discount already, and can have one at a time.")
        )
    held, *coming = (catalogue.plan(account, pk) for pk in opening.plans_in_view(account, subscription))
    for plan in coming:
        if not (plan.renews_like(held) or rating.suits_any_interval(promo_codes.discount_of(promo))):
            raise ChangeWaiting(plan)
    if phase.rate == rating.discounted(phase.rate, promo_codes.discount_of(promo)):
        # It is for a later plan. In arrears, the running period would otherwise use up one of its own.
        moves = agreements.planned(account, subscription, Terms.Kind.PLAN)
        start = max([present if subscription.is_postpaid else start, *(day for day, _row in moves)])
    promo_codes.give(account, subscription, promo, start)


def give_free_days(account: Account, subscription: Subscription, *, days: int, reason: str) -> None:
    """Push back the renewal, or the end of the trial, and every renewal after it."""
    opening.require_live(subscription)
    if not 1 <= days <= MOST_FREE_DAYS:
        raise BadTerms(_("Give from 1 to 366 free days."))
    if subscription.status == Status.PAUSED:
        raise BadTerms(_("The subscription is paused. Give the days once it has resumed."))
    start = rebill.next_open_day(account, subscription)
    behind = subscription.paid_until < start and not subscription.is_postpaid
    if behind or subscription.status not in (Status.TRIALING, Status.ACTIVE):
        raise PayFirst
    gift, before = timedelta(days=days), agreements.schedule(account, subscription)
    agreements.concede(account, subscription, Concession.Kind.GIFT, start, days=days)
    difference = rebill.plan(account, subscription, since=start)
    rebill.apply(account, difference)
    if (ends_on := subscription.cancel_on) and not difference.outdated:
        # In arrears the last period itself moves, and may become longer or shorter.
        ends_with_period = subscription.is_postpaid and before.period_from(ends_on) == ends_on
        moved = agreements.schedule(account, subscription).period_from(ends_on)
        with states.announcing(account, subscription):
            subscription.cancel_on = moved if ends_with_period else ends_on + gift
    metering.lower_cap_floor(account, subscription)
    if subscription.status != Status.TRIALING:
        agreements.note_free_days(account, subscription, Span(start, start + gift))
    account.record(FREE_DAYS, plan=catalogue.plan(account, subscription.plan_id).name, days=days, note=reason)
