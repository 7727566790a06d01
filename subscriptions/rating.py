"""What days should cost. It is pure: it reads what was agreed, and knows nothing of what was billed or paid.

`schedule` plays a subscription's terms and concessions in the order in which they take effect, and `rate` prices
days from the result.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from decimal import Decimal
from operator import attrgetter
from uuid import UUID

from core import money
from core.workdays import DAY
from subscriptions.cycle import Cycle, Span
from subscriptions.models import FOR_GOOD, Concession, Plan, Terms
from subscriptions.tariffs import Tariff

_START = attrgetter("start")


@dataclass(frozen=True)
class Rate:
    plan: Plan
    quantity: int
    price: int
    discount_percent: int = 0
    discount_amount: int = 0
    promo_code: str = ""
    # Each is priced for its own interval, and has no discount. `items` gives both.
    add_ons: tuple["Rate", ...] = ()

    @property
    def amount(self) -> int:
        """For a whole period, with its add-ons."""
        if self.add_ons:
            return sum(item.amount for item in self.items)
        return max(
            money.share(self.price * self.quantity, 100 - self.discount_percent, 100) - self.discount_amount,
            0,
        )

    @property
    def items(self) -> list["Rate"]:
        """The base plan, then each add-on as priced for the base's interval. An amount comes off them in turn."""
        if not (self.add_ons or self.discount_amount):
            return [self]
        items, left = [], self.discount_amount
        for one in (self, *self.add_ons):
            price = money.share(one.price, self.plan.nominal_days, one.plan.nominal_days)
            off = min(left, price * one.quantity)
            code = self.promo_code if off or self.discount_percent else ""
            items.append(Rate(one.plan, one.quantity, price, self.discount_percent, off, code))
            left -= off
        return items

    @property
    def name(self) -> str:
        """Like "Pro + Storage × 2"."""
        extras = (f"{one.plan.name} × {one.quantity}".removesuffix(" × 1") for one in self.add_ons)
        return " + ".join([self.plan.name, *extras])

    @property
    def undiscounted(self) -> "Rate":
        return Rate(self.plan, self.quantity, self.price, add_ons=self.add_ons)

    def item(self, add_on: Plan | None) -> "Rate":
        """The base plan or one add-on. Of an add-on that is not held, the quantity is zero."""
        if add_on is None:
            return self.items[0]
        return next((item for item in self.items if item.plan == add_on), Rate(add_on, 0, 0))

    def with_add_on(self, plan: Plan, quantity: int, price: int | None = None) -> "Rate":
        """One that is held already keeps its price."""
        held = {one.plan: one for one in self.add_ons}
        if price is None:
            price = held[plan].price if plan in held else plan.price
        held[plan] = Rate(plan, quantity, price)
        return replace(self, add_ons=tuple(one for one in held.values() if one.quantity))

    @property
    def tariffs(self) -> dict[str, Tariff]:
        """By the code of the meter. Allowances add up, and the first item that has a meter sets its tiers."""
        found = self.plan.tariffs
        for one in self.add_ons:
            for code, own in one.plan.tariffs.items():
                first = found.get(code, replace(own, included=Decimal()))
                found[code] = replace(first, included=first.included + own.included * one.quantity)
        return found


@dataclass(frozen=True)
class Stretch:
    """Days of one period at one rate: that of a single item, or of the whole subscription."""

    rate: Rate
    span: Span
    period: Span

    @property
    def amount(self) -> int:
        return sum(money.share(item.amount, self.span.days, self.period.days) for item in self.rate.items)

    @property
    def discounted(self) -> int:
        """What its discount takes off."""
        if not (self.rate.discount_percent or self.rate.discount_amount):
            return 0
        return replace(self, rate=self.rate.undiscounted).amount - self.amount


@dataclass(frozen=True)
class Phase:
    """How things stand from `start` until the next phase."""

    start: date
    rate: Rate  # with no discount
    negotiated: bool
    cycle: Cycle
    free_until: date = date.min
    discount: Concession | None = None
    discount_until: date = date.min
    # What waits for a period does not take one that begins before this day.
    fixed_until: date = date.min

    def rate_on(self, day: date) -> Rate:
        return (
            discounted(self.rate, self.discount) if self.discount and day < self.discount_until else self.rate
        )

    def period_from(self, day: date) -> date:
        """The start of the first period on or after `day`."""
        return self.cycle.boundary(self.cycle.index_from(max(day, self.start, self.free_until)))

    def discounted_periods_from(self, day: date) -> int:
        if day >= self.discount_until:
            return 0
        if self.discount_until == date.max:
            return FOR_GOOD
        return self.cycle.index_from(self.discount_until) - self.cycle.index_from(max(day, self.free_until))


@dataclass(frozen=True)
class Schedule:
    phases: Sequence[Phase]
    # By the id of each row of terms and each concession.
    takes_effect_on: Mapping[UUID, date]

    @property
    def add_ons(self) -> list[Plan]:
        """All that are ever held."""
        return list(dict.fromkeys(one.plan for phase in self.phases for one in phase.rate.add_ons))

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

    def discount_ends_on(self, day: date) -> date:
        """The first day without the discount that runs on `day`, or `date.max`."""
        end = self.on(day).discount_until
        for later in self.phases:
            if day < later.start < end:
                goes_on = later.discount is self.on(day).discount
                end = max(later.discount_until, later.start) if goes_on else later.start
        return end


def discounted(held: Rate, discount: Concession) -> Rate:
    if discount.plan_ids and held.plan.id not in discount.plan_ids:
        return held
    return replace(
        held,
        discount_percent=discount.percent,
        discount_amount=discount.amount,
        promo_code=discount.promo_code,
    )


def rate_all(schedule: Schedule, days: Span) -> list[Stretch]:
    """What these days should cost: the base plan's stretches, then each add-on's."""
    return [
        stretch
        for add_on in (None, *schedule.add_ons)
        for stretch in rate(schedule, days, add_on)
        if stretch.rate.quantity
    ]


def rate(schedule: Schedule, days: Span, add_on: Plan | None = None) -> Iterator[Stretch]:
    """What these days of the base plan, or of one add-on, should cost; earliest first. Free days are left out."""
    day = schedule.first_billable(days.start)
    while day < days.end:
        phase = schedule.on(day)
        period, held = phase.cycle.around(day), phase.rate_on(day).item(add_on)
        end = min(period.end, days.end)
        for later in schedule.phases:
            if day < later.start < end and (
                later.free_until > later.start
                or later.cycle != phase.cycle
                or later.rate_on(later.start).item(add_on) != held
            ):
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
    for overtaken in _overtaken_discounts(coming):
        coming.remove(overtaken)
    assert start.plan_id and start.quantity and start.anchor_day and start.price is not None  # noqa: PT018
    plan = plans[start.plan_id]
    cycle = Cycle(plan.interval, plan.interval_count, start.starts_on, start.anchor_day)
    phases = [Phase(date.min, Rate(plan, start.quantity, start.price), start.negotiated, cycle)]
    takes_effect_on = {}
    while coming:
        phase = phases[-1]
        turns = [_turn(phase, row, coming) for row in coming]
        row, day = coming.pop(turns.index(min(turns))), min(turns)[0]
        phase = replace(phase, start=day)
        phase = _agree(phase, row, plans) if isinstance(row, Terms) else _concede(phase, row)
        if not phase.rate.plan.renews_like(phases[-1].rate.plan):
            # A discount that was waiting for the next period has met it. Rows are ordered by their ids.
            for given in _discounts_before(row, coming):
                coming.remove(given)
                phase, takes_effect_on[given.id] = _on_another_interval(phase, given), day
        phases[len(phases) - (phases[-1].start == day) :] = [phase]
        takes_effect_on[row.id] = day
    return Schedule(phases, takes_effect_on)


def periods_from(plan: Plan, start: date, count: int = 1) -> Span:
    """Whole periods that make `start` the anchor."""
    return Span(start, _cycle_from(plan, start).boundary(count))


def _turn(
    phase: Phase, row: Terms | Concession, coming: Iterable[Terms | Concession]
) -> tuple[date, int, int]:
    """The day on which the row would take effect if it came next, and its place among that day's rows."""
    if isinstance(row, Terms):
        waits, place = row.waits_for_period, 2 if _follows_a_move(row, coming) else 1
    else:
        waits = row.kind in (Concession.Kind.DISCOUNT, Concession.Kind.GIFT)
        place = 1 if row.kind == Concession.Kind.DISCOUNT else 3
    day = (
        phase.period_from(max(row.starts_on, phase.fixed_until)) if waits else max(row.starts_on, phase.start)
    )
    if isinstance(row, Concession) and row.kind == Concession.Kind.GIFT and row.given_on < day:
        # Days given in advance are on the present terms, and push back what is planned.
        place = 0
    return day, place, row.id.int


def _follows_a_move(row: Terms, coming: Iterable[Terms | Concession]) -> bool:
    """A new price holds for whoever moves to its plan that day, even if it was set before they asked."""
    return row.kind == Terms.Kind.PRICE and any(
        isinstance(one, Terms)
        and one.waits_for_period
        and (one.kind, one.plan_id) == (Terms.Kind.PLAN, row.plan_id)
        for one in coming
    )


def _agree(phase: Phase, terms: Terms, plans: Mapping[UUID, Plan]) -> Phase:
    held = phase.rate
    if terms.kind == Terms.Kind.SEATS and terms.quantity:
        return replace(phase, rate=replace(held, quantity=terms.quantity))
    assert terms.plan_id and terms.price is not None  # noqa: PT018
    plan = plans[terms.plan_id]
    if terms.kind == Terms.Kind.ADD_ON:
        return replace(phase, rate=held.with_add_on(plan, terms.quantity or 0, terms.price))
    if (plan.id == held.plan.id) != (terms.kind == Terms.Kind.PRICE):
        # A price for a plan that the customer has left, or a move to the plan that they are on.
        return phase
    phase = replace(phase, rate=replace(held, plan=plan, price=terms.price), negotiated=terms.negotiated)
    if plan.renews_like(held.plan):
        return phase
    anchor, old = max(phase.start, phase.free_until), phase.cycle
    # The 31st stays the anchor day when the change falls on the last day of a short month.
    keeps_day = old.interval in ("month", "year") and old.around(anchor).start == anchor
    cycle = _cycle_from(plan, anchor, old.anchor_day if keeps_day else None)
    return _on_another_interval(replace(phase, cycle=cycle), phase.discount)


def _discounts(rows: Iterable[Terms | Concession]) -> list[Concession]:
    return [one for one in rows if isinstance(one, Concession) and one.kind == Concession.Kind.DISCOUNT]


def _discounts_before(row: Terms | Concession, rows: Iterable[Terms | Concession]) -> list[Concession]:
    return sorted((one for one in _discounts(rows) if one.id < row.id), key=attrgetter("id"))


def _overtaken_discounts(rows: Iterable[Terms | Concession]) -> list[Concession]:
    """A discount replaces those given before it, even one that was to start later."""
    given = _discounts(rows)
    return [old for old in given if any(old.id < new.id and new.starts_on < old.starts_on for new in given)]


def _on_another_interval(phase: Phase, discount: Concession | None) -> Phase:
    goes_on = discount and suits_any_interval(discount)
    return replace(phase, discount=discount, discount_until=date.max if goes_on else date.min)


def suits_any_interval(discount: Concession) -> bool:
    """A discount for some months is not one for as many years, nor is 500 off a year 500 off a month."""
    return discount.periods == FOR_GOOD and not discount.amount


def _concede(phase: Phase, concession: Concession) -> Phase:
    if concession.kind == Concession.Kind.DISCOUNT:
        return _discounted(replace(phase, discount=concession), concession.periods)
    first_day = phase.start if concession.kind == Concession.Kind.GIFT else concession.starts_on
    end = max(first_day + timedelta(days=concession.days), phase.start, phase.free_until)
    periods_left = phase.discounted_periods_from(phase.start)
    cycle = phase.cycle if phase.cycle.around(end).start == end else _cycle_from(phase.rate.plan, end)
    phase = replace(phase, cycle=cycle, free_until=end)
    if concession.kind == Concession.Kind.LATE_START:
        phase = replace(phase, fixed_until=end + DAY)
    return _discounted(phase, periods_left)


def _discounted(phase: Phase, periods: int) -> Phase:
    if periods == FOR_GOOD:
        return replace(phase, discount_until=date.max)
    first = phase.cycle.index_from(max(phase.start, phase.free_until))
    return replace(phase, discount_until=phase.cycle.boundary(first + periods) if periods else date.min)


def _cycle_from(plan: Plan, anchor: date, anchor_day: int | None = None) -> Cycle:
    return Cycle(plan.interval, plan.interval_count, anchor, anchor_day or anchor.day)
