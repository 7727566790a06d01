"""What was used in each period of usage, and what that costs.

If a suspension cuts a period into parts, the cap of the last is that of them all.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from uuid import UUID

from django.db import connection
from django.db.models import Min, Q

from core import clock, money
from core.rows import as_array, one_of
from customers.batch import Account, Batch
from subscriptions import agreements, catalogue, usage_periods
from subscriptions.models import Meter, Status, Subscription, UsageArrival, UsagePeriod
from subscriptions.tariffs import Tariff, quotation
from subscriptions.usage_periods import LONGEST_PERIOD

# No line is larger, so that an invoice's total stays in range whatever the product sends.
LARGEST_LINE = money.MAX_AMOUNT // 100

_DAYS = """
SELECT customer_id, meter_id, day, quantity FROM unnest(%s::uuid[], %s::date[]) AS wanted (id, since)
JOIN subscriptions_usageday ON customer_id = wanted.id AND day >= since ORDER BY day
"""

# By meter, then by day.
Days = defaultdict[UUID, dict[date, Decimal]]

_counts_today = ContextVar("counts_today", default=True)


@dataclass(frozen=True)
class Reading:
    """One meter over one period."""

    period: UsagePeriod  # unsaved while it runs
    meter: Meter
    tariff: Tariff
    by_day: dict[date, Decimal]
    quantity: Decimal
    cost: int
    # What is still to bill, within the cap.
    unbilled: int
    is_running: bool
    is_free: bool  # in a trial
    # What the period's other parts come to, on all their meters; and what they took off a level's `cost`.
    in_other_parts: int
    level_shared: int

    @property
    def amount(self) -> int:
        return self.period.billed + self.unbilled


def run_up(found: Sequence[Reading]) -> int:
    """What counts towards the cap of these running ones."""
    return sum(one.amount for one in found) + (found[0].in_other_parts if found else 0)


def is_at_cap(found: Sequence[Reading], cap: int) -> bool:
    return bool(found) and sum(one.cost for one in found) + found[0].in_other_parts >= max(cap, 1)


def rates_to_bill(found: Iterable[Reading]) -> list[str]:
    """What a consent must cover for a card to pay these."""
    return [quotation(one.meter.code, one.tariff) for one in found if one.unbilled]


@contextmanager
def without_today() -> Iterator[None]:
    """Snapshots read in here have no usage from today on, so their figures hold still. Never write one."""
    token = _counts_today.set(False)
    try:
        yield
    finally:
        _counts_today.reset(token)


def readings(account: Account) -> list[Reading]:
    """The running periods, and those that are over and may have something unbilled; in the order of their ends.

    If two subscriptions have the same meter on a day, that day's usage goes to the first of these alone.
    """
    if not account.batch.once(catalogue.has_usage):
        return []
    return _read(account, usage_periods.all_running(account))


def _read(account: Account, running: list[tuple[Subscription, UsagePeriod]]) -> list[Reading]:
    since, used = _used(account, min((period.start for _one, period in running), default=date.max))
    closed = account.rows(UsagePeriod)
    # As they will be stored. A trial never is, so it takes nothing from the others.
    running.sort(key=lambda pair: (pair[1].end <= usage_periods.trial_end(account, pair[0]), pair[1].end))
    meters, taken = account.batch.shared(catalogue.load_meters), set[tuple[UUID, date]]()
    # By whole period, what each of its parts comes to so far.
    parts, found = defaultdict[tuple[UUID, date], dict[UsagePeriod, int]](dict), []
    for period in closed:
        parts[period.subscription_id, period.whole_start][period] = period.billed
    in_turn = [*((None, period) for period in closed), *running]
    last_parts = {
        (period.subscription_id, period.whole_start): period
        for _one, period in sorted(in_turn, key=lambda pair: pair[1].start)
    }
    for subscription, period in in_turn:
        meter, last = meters[period.meter_id], last_parts[period.subscription_id, period.whole_start]
        by_day = {
            day: quantity
            for day, quantity in used[meter.id].items()
            if period.start <= day < period.end and (meter.id, day) not in taken
        }
        taken.update((meter.id, day) for day in by_day)
        if subscription is None and last.end <= since:
            continue
        tariff, quantity = Tariff.of(period.tariff), _counted(meter, list(by_day.values()))
        is_free = subscription is not None and period.end <= usage_periods.trial_end(account, subscription)
        cost = 0 if is_free else min(tariff.cost(quantity), LARGEST_LINE)
        whole = parts[period.subscription_id, period.whole_start]
        others = {one: amount for one, amount in whole.items() if one.start != period.start}
        is_level = meter.aggregation != Meter.Aggregation.SUM
        shared = min(sum(n for one, n in others.items() if is_level and one.meter_id == meter.id), cost)
        unbilled = max(cost - shared - period.billed, 0)
        if last.cap is not None:
            unbilled = min(unbilled, max(last.cap - sum(whole.values()), 0))
        whole[period] = period.billed + unbilled
        found.append(
            Reading(
                period,
                meter,
                tariff,
                by_day,
                quantity,
                cost - shared,
                unbilled,
                is_running=subscription is not None,
                is_free=is_free,
                in_other_parts=sum(others.values()),
                level_shared=shared,
            )
        )
    return found


def running(account: Account, subscription: Subscription) -> list[Reading]:
    if not subscription.is_running:
        return []
    return [
        one for one in readings(account) if one.is_running and one.period.subscription_id == subscription.id
    ]


def over(account: Account, subscription: Subscription) -> list[Reading]:
    return [
        one
        for one in readings(account)
        if not one.is_running and one.period.subscription_id == subscription.id
    ]


def above_cap(account: Account, subscription: Subscription) -> int:
    """What a higher cap would add to the running period, in all its parts."""
    wholes = {one.period.whole_start for one in running(account, subscription)}
    own = (one for one in readings(account) if one.period.subscription_id == subscription.id)
    return sum(max(one.cost - one.amount, 0) for one in own if one.period.whole_start in wholes)


def run_up_so_far(account: Account, subscription: Subscription) -> int:
    """In the running period or, in a suspension, in the one that may yet go on."""
    if subscription.status != Status.SUSPENDED:
        return run_up(running(account, subscription))
    parts = usage_periods.parts_around(account, subscription, account.today)
    unbilled_there = (one.unbilled for one in over(account, subscription) if one.period in parts)
    return sum(period.billed for period in parts) + sum(unbilled_there)


def owed_before_today(account: Account, subscription: Subscription) -> int:
    """What the running period would be billed for if it had ended yesterday."""
    total = 0
    for one in running(account, subscription):
        earlier = [quantity for day, quantity in one.by_day.items() if day < account.today]
        cost = one.tariff.cost(_counted(one.meter, earlier))
        total += min(max(cost - one.level_shared, 0), one.unbilled)
    return total


def rise_at(account: Account, subscription: Subscription, rates: Mapping[str, Tariff]) -> int:
    """How much more the usage so far would be billed for if the running period had these rates, and these meters."""
    if not (rates and usage_periods.is_served(subscription)) or account.today < usage_periods.trial_end(
        account, subscription
    ):
        return 0
    starts = [
        days.start for days in usage_periods.running_days(account, subscription) if account.today < days.end
    ]
    start = starts[0] if starts else usage_periods.start_of_count(account, subscription)
    days = usage_periods.period_from(agreements.schedule(account, subscription), start)
    tried = [
        (one, own)
        for one, own in usage_periods.all_running(account)
        if (one, own.start) != (subscription, start)
    ]
    tried += [(subscription, period) for period in usage_periods.for_days(account, subscription, days, rates)]
    found = _read(account, sorted(tried, key=lambda pair: pair[0].id))
    return max(sum(reading.unbilled for reading in found) - unbilled(account), 0)


def lower_cap_floor(account: Account, subscription: Subscription) -> None:
    """After a change of terms or rates. What was run up above the cap, and now costs less, leaves no room for more.

    If the change has cut the period in two, each part keeps what was run up in its own days.
    """
    if not (subscription.is_running and (floor := subscription.cap_floor)):
        return
    found = running(account, subscription)
    if ended := [reading for reading in found if reading.period.end <= account.today]:
        subscription.cap_floor = min(floor, run_up(ended))
        floor -= subscription.cap_floor
        usage_periods.follow(account, subscription)
    subscription.cap_floor = min(floor, run_up(found) - run_up(ended))


def unbilled(account: Account) -> int:
    return sum(reading.unbilled for reading in readings(account))


def note_progress(account: Account) -> None:
    """Move `usage_from` past the days that have nothing left to bill, so that later steps load less."""
    waiting = (one.period.start for one in readings(account) if one.unbilled and not one.is_running)
    account.customer.usage_from = min(waiting, default=None)


def put_back(account: Account, period: UsagePeriod, amount: int) -> None:
    """The invoice that billed this much is being withdrawn."""
    period.billed, period.wants_invoice = max(period.billed - amount, 0), True
    account.customer.usage_from = min(account.customer.usage_from or date.max, period.start)


def _counted(meter: Meter, days: Sequence[Decimal]) -> Decimal:
    if meter.aggregation == Meter.Aggregation.SUM or not days:
        return sum(days, Decimal())
    return max(days) if meter.aggregation == Meter.Aggregation.MAX else days[-1]


def _used(account: Account, at_latest: date) -> tuple[date, Days]:
    """The first day that may have unbilled usage, and the usage of every period that reaches it."""
    arrivals, loaded = account.batch.once(_load_arrivals), account.batch.shared(_nothing_loaded)

    def wanted(one: Account) -> date:
        waiting = [period.start for period in one.rows(UsagePeriod) if period.wants_invoice]
        waiting += [
            days.start for own in one.rows(Subscription) for days in usage_periods.running_days(one, own)
        ]
        return min(
            filter(None, [one.customer.usage_from, arrivals.get(one.customer.id), *waiting]), default=date.max
        )

    since = min(wanted(account), at_latest)
    if since < loaded.get(account.customer.id, (date.max,))[0]:
        others = {} if loaded else {pk: wanted(one) for pk, one in account.batch.accounts.items()}
        days = {pk: day for pk, day in (others | {account.customer.id: since}).items() if day < date.max}
        loaded.update(_load(account.batch, days))
    return loaded.get(account.customer.id) or (date.max, defaultdict(dict))


def _nothing_loaded() -> dict[UUID, tuple[date, Days]]:
    return {}


def _load_arrivals(batch: Batch) -> dict[UUID, date]:
    arrivals = UsageArrival.objects.filter(one_of("customer_id", batch.accounts))
    return dict(arrivals.values_list("customer_id").annotate(Min("day")))


def _load(batch: Batch, since: dict[UUID, date]) -> dict[UUID, tuple[date, Days]]:
    """A period that reaches a day began a month before it at most."""
    batch.load(UsagePeriod, Q(one_of("customer_id", since), end__gt=min(since.values()) - LONGEST_PERIOD))
    loaded: dict[UUID, tuple[date, Days]] = {pk: (day, defaultdict(dict)) for pk, day in since.items()}
    for customer_id, meter_id, day, quantity in _stored_days(
        {pk: day - LONGEST_PERIOD for pk, day in since.items()}
    ):
        if _counts_today.get() or day < clock.day_of(batch.now):
            loaded[customer_id][1][meter_id][day] = quantity
    return loaded


def _stored_days(since: dict[UUID, date]) -> list[tuple[UUID, UUID, date, Decimal]]:
    with connection.cursor() as cursor:
        cursor.execute(_DAYS, [as_array(since), list(since.values())])
        return list(cursor.fetchall())
