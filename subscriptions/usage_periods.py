"""Which days each period of usage has, and at which rates and cap.

The running period is worked out from the schedule. Once it is over it is stored, a row for each meter, and from
then on nothing that happens to the subscription changes its days or its prices.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal

from django.db.models import Q

from core import clock
from core.workdays import DAY
from customers.batch import Account
from subscriptions import agreements, catalogue
from subscriptions.cycle import Cycle, Span
from subscriptions.models import Concession, Meter, Reason, Status, Subscription, UsagePeriod
from subscriptions.rating import Schedule
from subscriptions.tariffs import Tariff, Tier

LONGEST_PERIOD = timedelta(days=31)


def follow(account: Account, subscription: Subscription) -> None:
    """Part of settling: store the periods that are over, and start or stop counting as access does."""
    _store(account, subscription, goes_on=is_served(subscription))


def stop(account: Account, subscription: Subscription) -> None:
    """It is about to end or be suspended. Its last period is stored while the schedule still says what was served."""
    _store(account, subscription, goes_on=False)


def all_running(account: Account) -> list[tuple[Subscription, UsagePeriod]]:
    return [
        (one, period)
        for one in account.rows(Subscription)
        for days in running_days(account, one)
        for period in for_days(account, one, days)
    ]


def is_billed_before(account: Account, subscription: Subscription, day: date | None) -> bool:
    """Whether usage from now until that day may cost anything. Counting also runs for a plan that was left or is
    still to come."""
    if not (day and subscription.metered_from):
        return False
    return _has_meters(account, subscription, min(account.today, day - DAY), day)


def parts_around(account: Account, subscription: Subscription, day: date) -> list[UsagePeriod]:
    """The stored ones of the period that has this day."""
    start = _shared_start(account, subscription, day)
    return [period for period in _stored(account, subscription, start) if period.whole_start == start]


def _stored(account: Account, subscription: Subscription, since: date) -> list[UsagePeriod]:
    account.batch.load(UsagePeriod, Q(subscription=subscription.id, end__gt=since))
    return [one for one in account.having(UsagePeriod, "subscription_id", subscription.id) if one.end > since]


def _store(account: Account, subscription: Subscription, *, goes_on: bool) -> None:
    if not account.batch.once(catalogue.has_usage) and subscription.metered_from is None:
        return
    start = subscription.metered_from or (
        _first_day(account, subscription) if is_served(subscription) else None
    )
    if start is None:
        return
    returns = subscription.cap_floor and not subscription.metered_from
    if returns and not parts_around(account, subscription, start):
        subscription.cap_floor = 0
    agreed = agreements.schedule(account, subscription)
    # The day on which access closes is counted to its end, unless it was planned as the first with none.
    until = min(_planned_stop(subscription), account.today + (not goes_on) * DAY)
    while start < until and ((days := period_from(agreed, start)).end <= until or not goes_on):
        part = Span(start, min(days.end, until))
        for period in for_days(account, subscription, part):
            account.add(period)
        if part == days:
            subscription.cap_floor = 0
        subscription.usage_told, start = [], part.end
    subscription.metered_from = start if goes_on and _has_meters(account, subscription, start) else None


def is_served(subscription: Subscription) -> bool:
    return subscription.status in (Status.ACTIVE, Status.PAST_DUE)


def _planned_stop(subscription: Subscription) -> date:
    return subscription.pauses_on or subscription.cancel_on or date.max


def _has_meters(account: Account, subscription: Subscription, since: date, until: date = date.max) -> bool:
    """On that day or later. One that is behind is still on the terms of an earlier day."""
    agreed, since = (
        agreements.schedule(account, subscription),
        min(since, agreements.day_in_force(account, subscription)),
    )
    coming = (phase.rate for phase in agreed.phases if since < phase.start < until)
    return any(one.plan.usage for rate in (agreed.on(since).rate, *coming) for one in (rate, *rate.add_ons))


def trial_end(account: Account, subscription: Subscription) -> date:
    """A trial that is waiting for its first payment runs on."""
    end = subscription.trial_ends_on or date.min
    return max(end, account.today + DAY) if subscription.status == Status.TRIALING else end


def _first_day(account: Account, subscription: Subscription) -> date | None:
    """Where counting begins for one that is served, unless it has no meters."""
    has_meters = _has_meters(account, subscription, account.today)
    return start_of_count(account, subscription) if has_meters else None


def start_of_count(account: Account, subscription: Subscription) -> date:
    start = _whole_start(agreements.schedule(account, subscription), account.today)
    if subscription.status_reason not in (Reason.CREATED, Reason.IMPORTED):
        start = max(start, clock.day_of(subscription.status_changed_at))
    stored = _stored(account, subscription, start)
    return max(start, subscription.trial_ends_on or start, *(period.end for period in stored))


def _whole_start(agreed: Schedule, day: date) -> date:
    """Of the period of usage that has this day."""
    start = min(agreed.period_around(day).start, day)
    while start < day and (end := period_from(agreed, start).end) <= day:
        start = end
    return start


def _shared_start(account: Account, subscription: Subscription, day: date) -> date:
    """Free days are counted from wherever they are met, so only a stored part can say where their period began."""
    agreed = agreements.schedule(account, subscription)
    if _is_given(subscription, agreed, day):
        for part in _stored(account, subscription, day - LONGEST_PERIOD):
            if part.whole_start <= day < period_from(agreed, part.whole_start).end:
                return part.whole_start
    return _whole_start(agreed, day)


def _is_given(subscription: Subscription, agreed: Schedule, day: date) -> bool:
    return (subscription.trial_ends_on or date.min) <= day < agreed.first_billable(day)


def _is_added(account: Account, subscription: Subscription, start: date) -> bool:
    """In arrears, free days come before months that are counted already. They move those to come, and whatever
    that leaves in between stands for them."""
    if not subscription.is_postpaid:
        return False
    agreed = agreements.schedule(account, subscription)
    gifts = (row for row in agreements.concessions(account, subscription) if row.kind == Concession.Kind.GIFT)
    was_moved = any(agreed.takes_effect_on[row.id] < start <= row.given_on for row in gifts)
    return was_moved and _whole_start(agreed, start) < start


def period_from(agreed: Schedule, start: date) -> Span:
    """To the end of the billing period, or of the month within a longer one. Free days are a period of their own."""
    if start < (billable := agreed.first_billable(start)):
        return Span(start, min(billable, Cycle("month", 1, start, start.day).boundary(1)))
    phase = agreed.on(start)
    whole = phase.cycle.around(start)
    end = whole.end
    if whole.days > LONGEST_PERIOD.days:
        anchor_day = phase.cycle.anchor_day if phase.cycle.interval in ("month", "year") else whole.start.day
        end = min(end, Cycle("month", 1, whole.start, anchor_day).around(start).end)
    breaks = (
        later.start
        for later in agreed.phases
        if start < later.start < end and (later.cycle != phase.cycle or later.free_until > later.start)
    )
    return Span(start, min(breaks, default=end))


def for_days(
    account: Account, subscription: Subscription, days: Span, rates: Mapping[str, Tariff] | None = None
) -> Iterator[UsagePeriod]:
    """By default at the rates held on the last of these days or, while they run, today."""
    reached = agreements.day_in_force(account, subscription)
    agreed, cap = agreements.schedule(account, subscription), subscription.usage_cap
    rate = agreed.on(min(days.last_day, max(account.today, days.start), reached)).rate
    are_given = _is_given(subscription, agreed, days.start) or _is_added(account, subscription, days.start)
    if not (tariffs := rates or rate.tariffs):
        return
    whole_start = _shared_start(account, subscription, days.start)
    for code, tariff in tariffs.items():
        meter = catalogue.meter_with_code(account, code)
        if are_given and meter.aggregation != Meter.Aggregation.SUM:
            # A level is priced by the period, so one free day would cost a month's storage.
            tariff = replace(tariff, tiers=(Tier(None, Decimal()),))
        yield UsagePeriod(
            subscription_id=subscription.id,
            meter_id=meter.id,
            start=days.start,
            end=days.end,
            whole_start=whole_start,
            tariff=tariff.stored(),
            vat_rate=rate.plan.vat_on(days.last_day),
            cap=None if cap is None else max(cap, subscription.cap_floor),
        )


def running_days(account: Account, subscription: Subscription) -> Iterator[Span]:
    """Between midnight and the next settling, the period that has just ended comes first."""
    if not subscription.is_running:
        return
    agreed = agreements.schedule(account, subscription)
    if not (subscription.metered_from or _has_meters(account, subscription, account.today)):
        return
    if account.today < (free_until := trial_end(account, subscription)):
        yield Span(clock.day_of(subscription.started_at), free_until)
        return
    start = subscription.metered_from or _first_day(account, subscription)
    while start and start < _planned_stop(subscription):
        yield (days := period_from(agreed, start))
        start = days.end if days.end <= account.today else None
