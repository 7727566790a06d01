"""What days should cost. It is pure: it reads what was agreed, and knows nothing of what was billed or paid.

`schedule` plays a subscription's terms and concessions in the order in which they take effect, and `rate` prices
days from the result.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from operator import attrgetter
from uuid import UUID

from core import money
from core.workdays import DAY
from subscriptions.cycle import Cycle, Span
from subscriptions.models import Concession, Plan, Terms

_START = attrgetter("start")


@dataclass(frozen=True)
class Rate:
    plan: Plan
    quantity: int
    price: int
    discount_percent: int = 0

    @property
    def amount(self) -> int:
        """For a whole period."""
        return money.share(self.price * self.quantity, 100 - self.discount_percent, 100)


@dataclass(frozen=True)
class Stretch:
    """Days of one period at one rate."""

    rate: Rate
    span: Span
    period: Span

    @property
    def amount(self) -> int:
        return money.share(self.rate.amount, self.span.days, self.period.days)


@dataclass(frozen=True)
class Phase:
    """How things stand from `start` until the next phase."""

    start: date
    rate: Rate  # with no discount
    negotiated: bool
    cycle: Cycle
    free_until: date = date.min
    discount_percent: int = 0
    discount_until: date = date.min
    # What waits for a period does not take one that begins before this day.
    fixed_until: date = date.min
    # The terms that last changed the interval. Rows are ordered by their ids.
    interval_set_by: UUID | None = None

    def rate_on(self, day: date) -> Rate:
        discounted = day < self.discount_until
        return replace(self.rate, discount_percent=self.discount_percent) if discounted else self.rate

    def period_from(self, day: date) -> date:
        """The start of the first period on or after `day`."""
        return self.cycle.boundary(self.cycle.index_from(max(day, self.start, self.free_until)))

    def discounted_periods_from(self, day: date) -> int:
        if day >= self.discount_until:
            return 0
        return self.cycle.index_from(self.discount_until) - self.cycle.index_from(max(day, self.free_until))


@dataclass(frozen=True)
class Schedule:
    phases: Sequence[Phase]
    # By the id of each row of terms and each concession.
    takes_effect_on: Mapping[UUID, date]

    def on(self, day: date) -> Phase:
        return self.phases[bisect_right(self.phases, day, key=_START) - 1]

    def first_billable(self, day: date) -> date:
        while day < (free_until := self.on(day).free_until):
            day = free_until
        return day

    def period_around(self, day: date) -> Span:
        """Or, for a free day, the period that comes next."""
        day = self.first_billable(day)
        return self.on(day).cycle.around(day)

    def period_from(self, day: date) -> date:
        """The start of the first period on or after `day`."""
        period = self.period_around(day)
        return period.start if period.start >= day else self.first_billable(period.end)


def rate(schedule: Schedule, days: Span) -> Iterator[Stretch]:
    """What these days should cost, earliest first. Free days are left out."""
    day = schedule.first_billable(days.start)
    while day < days.end:
        phase = schedule.on(day)
        period, held = phase.cycle.around(day), phase.rate_on(day)
        end = min(period.end, days.end)
        for later in schedule.phases:
            goes_on = later.rate_on(later.start) == held and later.free_until <= later.start
            if day < later.start < end and not goes_on:
                end = later.start
        yield Stretch(held, Span(day, end), period)
        day = schedule.first_billable(end)


def schedule(
    terms: Iterable[Terms], concessions: Iterable[Concession], plans: Mapping[UUID, Plan]
) -> Schedule:
    """`terms` are those that count, one of which is the start."""
    coming: list[Terms | Concession] = [*terms, *concessions]
    start = next(row for row in coming if isinstance(row, Terms) and row.kind == Terms.Kind.START)
    coming = [row for row in coming if row is not start]
    assert start.plan_id and start.quantity and start.anchor_day and start.price is not None  # noqa: PT018
    plan = plans[start.plan_id]
    cycle = Cycle(plan.interval, plan.interval_count, start.starts_on, start.anchor_day)
    phases = [Phase(date.min, Rate(plan, start.quantity, start.price), start.negotiated, cycle)]
    takes_effect_on = {}
    while coming:
        phase = phases[-1]
        turns = [_turn(phase, row) for row in coming]
        row, day = coming.pop(turns.index(min(turns))), min(turns)[0]
        phase = replace(phase, start=day)
        phase = _agree(phase, row, plans) if isinstance(row, Terms) else _concede(phase, row)
        phases[len(phases) - (phases[-1].start == day) :] = [phase]
        takes_effect_on[row.id] = day
    return Schedule(phases, takes_effect_on)


def periods_from(plan: Plan, start: date, count: int = 1) -> Span:
    """Whole periods that make `start` the anchor."""
    return Span(start, _cycle_from(plan, start).boundary(count))


def _turn(phase: Phase, row: Terms | Concession) -> tuple[date, int, int]:
    """The day on which the row would take effect if it came next, and its place among that day's rows."""
    if isinstance(row, Terms):
        waits, place = row.waits_for_period, 1
    else:
        waits = row.kind in (Concession.Kind.DISCOUNT, Concession.Kind.GIFT)
        place = 1 if row.kind == Concession.Kind.DISCOUNT else 2
    day = (
        phase.period_from(max(row.starts_on, phase.fixed_until)) if waits else max(row.starts_on, phase.start)
    )
    if isinstance(row, Concession) and row.kind == Concession.Kind.GIFT and row.given_on < day:
        # Days given in advance are on the present terms, and push back what is planned.
        place = 0
    return day, place, row.id.int


def _agree(phase: Phase, terms: Terms, plans: Mapping[UUID, Plan]) -> Phase:
    held = phase.rate
    if terms.quantity:
        return replace(phase, rate=replace(held, quantity=terms.quantity))
    assert terms.plan_id and terms.price is not None  # noqa: PT018
    plan = plans[terms.plan_id]
    if (plan.id == held.plan.id) != (terms.kind == Terms.Kind.PRICE):
        # A price for a plan that the customer has left, or a move to the plan that they are on.
        return phase
    phase = replace(phase, rate=Rate(plan, held.quantity, terms.price), negotiated=terms.negotiated)
    if plan.renews_like(held.plan):
        return phase
    anchor, old = max(phase.start, phase.free_until), phase.cycle
    # The 31st stays the anchor day when the change falls on the last day of a short month.
    keeps_day = old.interval in ("month", "year") and old.around(anchor).start == anchor
    cycle = _cycle_from(plan, anchor, old.anchor_day if keeps_day else None)
    # A discount for some months is not one for as many years.
    return replace(phase, cycle=cycle, discount_until=date.min, interval_set_by=terms.id)


def _concede(phase: Phase, concession: Concession) -> Phase:
    if concession.kind == Concession.Kind.DISCOUNT:
        if phase.interval_set_by and concession.id < phase.interval_set_by:
            return phase
        return _discounted(replace(phase, discount_percent=concession.percent), concession.periods)
    first_day = phase.start if concession.kind == Concession.Kind.GIFT else concession.starts_on
    end = max(first_day + timedelta(days=concession.days), phase.start, phase.free_until)
    periods_left = phase.discounted_periods_from(phase.start)
    cycle = phase.cycle if phase.cycle.around(end).start == end else _cycle_from(phase.rate.plan, end)
    phase = replace(phase, cycle=cycle, free_until=end)
    if concession.kind == Concession.Kind.LATE_START:
        phase = replace(phase, fixed_until=end + DAY)
    return _discounted(phase, periods_left)


def _discounted(phase: Phase, periods: int) -> Phase:
    first = phase.cycle.index_from(max(phase.start, phase.free_until))
    return replace(phase, discount_until=phase.cycle.boundary(first + periods) if periods else date.min)


def _cycle_from(plan: Plan, anchor: date, anchor_day: int | None = None) -> Cycle:
    return Cycle(plan.interval, plan.interval_count, anchor, anchor_day or anchor.day)
