"""Changes of terms other than plan and seats: how it is paid, its price, discounts and free days."""

from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from notifications.outbox import letter_kind, queue_letter
from subscriptions import holdings, lifecycle, renewal, states, terms
from subscriptions.cancellation import AlreadyEnded
from subscriptions.lifecycle import BadTerms
from subscriptions.models import Collection, Plan, PlanChange, Reason, Status, Subscription
from subscriptions.quotes import PayFirst

NOTICE_OF_A_RISE = timedelta(days=7)
MOST_FREE_DAYS = 366
MOST_DISCOUNTED_PERIODS = 120

PRICE_LETTER = letter_kind("price_change", _("notice of a new price"))

COLLECTION_SET = phrase("subscription.collection_set", _("“%(plan)s” is now paid by: %(collection)s."))
PRICE_SET = phrase(
    "subscription.price_set", _("“%(plan)s” costs %(amount)s a seat from %(start_date)s. %(note)s")
)
DISCOUNTED = phrase(
    "subscription.discounted", _("“%(plan)s”: %(percent)s%% off, periods: %(periods)s. %(note)s")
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
    _require_live(subscription)
    if collection == subscription.collection:
        return
    if Collection.POSTPAID in (collection, subscription.collection):
        raise BadTerms(
            _("To move between paying in advance and in arrears, end this subscription and start another.")
        )
    if collection == Collection.TRANSFER:
        seller.require(account.batch, by_transfer=True)
    first_invoice = renewal.reissuable(account, subscription) if subscription.status == Status.PENDING else []
    for period in first_invoice:
        renewal.withdraw(account, subscription, period, Reason.CHANGED)
    with states.announcing(account, subscription):
        subscription.collection, subscription.touched_at = collection, account.now
    if first_invoice:
        renewal.bill_in_advance(account, subscription, is_debt=False)
    account.record(COLLECTION_SET, plan=_plan_name(account, subscription), collection=collection)


def agree_price(
    account: Account, subscription: Subscription, price: int, *, reason: str, from_date: date | None = None
) -> date:
    """`set_price` as a promise to one customer, which a move to another plan would break."""
    for plan in _coming_plans(account, subscription):
        if plan.id != subscription.plan_id:
            raise ChangeWaiting(plan)
    return set_price(account, subscription, price, reason=reason, from_date=from_date)


def set_price(
    account: Account, subscription: Subscription, price: int, *, reason: str, from_date: date | None = None
) -> date:
    """A new price per seat, and a letter that says so. Returns the day it starts: that of the first period not
    yet paid that begins on or after `from_date` and, for a rise, at least a week from today."""
    _require_live(subscription)
    held = terms.current(account, subscription)
    lifecycle.check_terms(account, held.plan, held.quantity, price, of=subscription)
    if from_date and from_date - account.today > lifecycle.DATE_RANGE:
        raise BadTerms(_("The date is more than twenty years from today."))
    notice = account.today + NOTICE_OF_A_RISE if price > held.price else date.min
    start = renewal.next_changeable_day(account, subscription)
    while start < max(from_date or start, notice):
        start = terms.on(account, subscription, start)[1].end

    planned = [
        change
        for change in holdings.changes(account, subscription, PlanChange.State.PLANNED)
        if change.price_only
    ]
    replaced = [change for change in planned if change.effective_date >= start]
    repeated = [(change.effective_date, change.price) for change in replaced] == [(start, price)]
    if repeated or (price == held.price and not planned):
        return start
    with renewal.reissuing(account, subscription, start):
        for change in replaced:
            change.state = PlanChange.State.DROPPED
        change = account.add(
            PlanChange(
                subscription_id=subscription.id,
                state=PlanChange.State.PLANNED,
                effective_date=start,
                plan_id=held.plan.id,
                quantity=held.quantity,
                price=price,
                price_only=True,
            )
        )
    account.record(PRICE_SET, plan=held.plan.name, amount=price, start_date=start, note=reason)
    queue_letter(account, PRICE_LETTER, change.id, daytime_only=True)
    return start


def give_discount(
    account: Account, subscription: Subscription, *, percent: int, periods: int, reason: str
) -> None:
    """For the next `periods` invoices, in place of any earlier discount. Zero periods ends a discount."""
    _require_live(subscription)
    if not (1 <= percent <= 100 and 0 <= periods <= MOST_DISCOUNTED_PERIODS):
        raise BadTerms(_("A discount is from 1 to 100 percent, for 120 periods at most."))
    for plan in _coming_plans(account, subscription):
        if periods and not plan.renews_like(holdings.plan(account, subscription.plan_id)):
            raise ChangeWaiting(plan)
    with renewal.reissuing(account, subscription, renewal.next_changeable_day(account, subscription)):
        subscription.discount_percent, subscription.discount_periods = percent, periods
    account.record(
        DISCOUNTED, plan=_plan_name(account, subscription), percent=percent, periods=periods, note=reason
    )


def give_free_days(account: Account, subscription: Subscription, *, days: int, reason: str) -> None:
    """Push back the renewal, or the end of the trial, and every renewal after it."""
    _require_live(subscription)
    if not 1 <= days <= MOST_FREE_DAYS:
        raise BadTerms(_("Give from 1 to 366 free days."))
    withdrawn = renewal.reissuable(account, subscription)
    behind = not subscription.is_postpaid and holdings.unpaid_periods(account, subscription) != withdrawn
    if behind or subscription.status not in (Status.TRIALING, Status.ACTIVE):
        raise PayFirst
    for period in withdrawn:
        renewal.withdraw(account, subscription, period, Reason.CHANGED)
    start, gift = subscription.billed_until, timedelta(days=days)
    with states.announcing(account, subscription):
        if subscription.status == Status.TRIALING:
            subscription.trial_ends_on = subscription.paid_until = subscription.billed_until = start + gift
        else:
            renewal.grant(account, subscription, start + gift)
        if subscription.cancel_on:
            subscription.cancel_on += gift
    renewal.move_anchor(account, subscription, start + gift, instead_of=start)
    for used in holdings.periods(account, subscription):
        if used.start >= subscription.billed_until:
            # Postpaid days not billed yet now belong to a period that may be of another length.
            used.whole_days = terms.cycle(account, subscription).around(used.start).days
    account.record(FREE_DAYS, plan=_plan_name(account, subscription), days=days, note=reason)


def _coming_plans(account: Account, subscription: Subscription) -> list[Plan]:
    return [
        holdings.plan(account, change.plan_id)
        for state in (PlanChange.State.PLANNED, PlanChange.State.AWAITING_PAYMENT)
        for change in holdings.changes(account, subscription, state)
        if not change.price_only
    ]


def _require_live(subscription: Subscription) -> None:
    if not subscription.is_live:
        raise AlreadyEnded


def _plan_name(account: Account, subscription: Subscription) -> str:
    return holdings.plan(account, subscription.plan_id).name
