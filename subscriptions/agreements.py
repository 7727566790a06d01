"""Reading and adding to what was agreed for a subscription."""

from collections.abc import Collection
from copy import copy
from datetime import date, timedelta
from typing import Any

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from core.workdays import DAY
from customers.batch import Account
from subscriptions import catalogue, rating
from subscriptions.cycle import Span
from subscriptions.models import Concession, Period, Status, Subscription, Terms
from subscriptions.rating import Rate, Schedule, Stretch

NOTICE_OF_A_RISE = timedelta(days=7)

GRANTED = phrase("period.granted", _("“%(plan)s”: no charge from %(start_date)s until %(end_date)s."))


def terms(account: Account, subscription: Subscription, state: str) -> list[Terms]:
    return [row for row in account.having(Terms, "subscription_id", subscription.id) if row.state == state]


def concessions(account: Account, subscription: Subscription) -> list[Concession]:
    return [
        row for row in account.having(Concession, "subscription_id", subscription.id) if not row.withdrawn
    ]


def periods(account: Account, subscription: Subscription) -> list[Period]:
    """The last one paid, and all that are unpaid, running or still to come; earliest first."""
    own = (p for p in account.having(Period, "subscription_id", subscription.id) if not p.superseded)
    return sorted(own, key=lambda period: period.start)


def schedule(
    account: Account,
    subscription: Subscription,
    *,
    adding: Collection[Terms | Concession] = (),
    dropping: Collection[Terms] = (),
) -> Schedule:
    """As it stands or, for a preview, as it would with some rows added and others dropped."""
    agreed = [
        *(row for row in terms(account, subscription, Terms.State.AGREED) if row not in dropping),
        *(row for row in adding if isinstance(row, Terms)),
    ]
    given = [*concessions(account, subscription), *(row for row in adding if isinstance(row, Concession))]
    known = account.batch.shared(_schedules)
    # A renewal asks eight times, and rows that count never change.
    key = tuple(row.id.int for row in (*agreed, *given))
    if not (found := None if adding else known.get(key)):
        found = rating.schedule(agreed, given, account.batch.shared(catalogue.load_plans))
    return found if adding else known.setdefault(key, found)


def _schedules() -> dict[tuple[int, ...], Schedule]:
    return {}


def expected(account: Account, subscription: Subscription) -> Schedule:
    """The schedule, with any rise in price whose letter has yet to go out, and any pause that has yet to end."""
    return schedule(
        account, subscription, adding=[*_rises(account, subscription), *_pause(account, subscription)]
    )


def with_pause(account: Account, subscription: Subscription) -> Schedule:
    """The schedule, if any pause runs as planned."""
    return schedule(account, subscription, adding=_pause(account, subscription))


def _rises(account: Account, subscription: Subscription) -> list[Terms]:
    """Copies of those that wait for their letter, as they would count if it went out today."""
    rises = [copy(row) for row in terms(account, subscription, Terms.State.ANNOUNCING)]
    for row in rises:
        day = max(row.starts_on, account.today + NOTICE_OF_A_RISE, subscription.paid_until)
        row.starts_on = with_pause(account, subscription).period_from(day)
    return rises


def _pause(account: Account, subscription: Subscription, *, not_before: date = date.min) -> list[Concession]:
    """It becomes a stored row only when it ends, since it may end on any day."""
    if not (subscription.pauses_on and subscription.paused_until and not_before < subscription.paused_until):
        return []
    days = Span(max(subscription.pauses_on, not_before), max(subscription.paused_until, account.today))
    return [
        Concession(kind=Concession.Kind.GAP, given_on=account.today, starts_on=days.start, days=days.days)
    ]


def renewal(
    account: Account,
    subscription: Subscription,
    day: date,
    *,
    adding: Collection[Terms] = (),
    dropping: Collection[Terms] = (),
) -> tuple[date, int]:
    """The day and amount of the renewal that is due on `day`, or after a pause that covers it."""
    # A longer period that ends on `day` would put off a pause that has not begun.
    pause = _pause(account, subscription, not_before=day if subscription.is_running else date.min)
    coming = [*adding, *_rises(account, subscription)]
    agreed = schedule(account, subscription, adding=[*coming, *pause], dropping=dropping)
    day = agreed.first_billable(day) if pause else day
    return day, agreed.on(day).rate_on(day).amount


def held(account: Account, subscription: Subscription) -> Rate:
    """The plan, seats, price and add-ons in force."""
    add_ons = tuple(
        Rate(catalogue.plan_with_code(account, one["plan"]), one["quantity"], one["price"])
        for one in subscription.add_ons
    )
    plan = catalogue.plan(account, subscription.plan_id)
    return Rate(plan, subscription.quantity, subscription.price, add_ons=add_ons)


def stored_add_ons(rate: Rate) -> list[dict[str, Any]]:
    return [{"plan": one.plan.code, "quantity": one.quantity, "price": one.price} for one in rate.add_ons]


def upcoming(account: Account, subscription: Subscription) -> Stretch:
    """The first days that no invoice covers: a whole period, or what is left of one."""
    agreed = expected(account, subscription)
    start = agreed.first_billable(subscription.billed_until)
    period = agreed.period_around(start)
    end = min(period.end, subscription.cancel_on or period.end) if subscription.is_postpaid else period.end
    return Stretch(agreed.on(start).rate_on(start), Span(start, end), period)


def day_in_force(account: Account, subscription: Subscription) -> date:
    """The day whose terms the subscription is on: today, unless it has not got that far.

    A change starts with its period, so it waits while the period before is unpaid.
    """
    days = [account.today, subscription.cancel_on - DAY if subscription.cancel_on else date.max]
    stopped = subscription.status == Status.SUSPENDED
    if not subscription.is_postpaid:
        is_behind = stopped or subscription.paid_until < subscription.billed_until
        # A pause puts what was planned in force, whatever is owed.
        waits = is_behind and subscription.status != Status.PAUSED
        days.append(subscription.billed_until - waits * DAY)
    elif stopped:
        days.append(subscription.billed_until)
    return min(days)


def planned(account: Account, subscription: Subscription, *kinds: str) -> list[tuple[date, Terms]]:
    """The agreed rows that are not in force yet, of these kinds or of any, each after its day; earliest first."""
    rows = [
        row
        for row in terms(account, subscription, Terms.State.AGREED)
        if row.waits_for_period and (not kinds or row.kind in kinds)
    ]
    if not (rows and subscription.is_live):
        return []
    days, today = schedule(account, subscription).takes_effect_on, day_in_force(account, subscription)
    return sorted(((days[row.id], row) for row in rows if days[row.id] > today), key=lambda pair: pair[0])


def withdraw(rows: Collection[Terms]) -> None:
    for row in rows:
        row.state = Terms.State.WITHDRAWN


def concede(account: Account, subscription: Subscription, kind: str, starts_on: date, **size: Any) -> None:
    account.add(
        Concession(
            subscription_id=subscription.id, kind=kind, given_on=account.today, starts_on=starts_on, **size
        )
    )
    account.unsettled = True


def leave_unbilled(
    account: Account, subscription: Subscription, days: Span, kind: str = Concession.Kind.GAP
) -> None:
    """The next period then begins where these days end."""
    concede(account, subscription, kind, days.start, days=days.days)


def note_free_days(account: Account, subscription: Subscription, days: Span) -> None:
    plan = catalogue.plan(account, subscription.plan_id)
    account.record(GRANTED, plan=plan.name, start_date=days.start, end_date=days.end)
