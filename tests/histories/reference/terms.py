"""The terms of each day, worked out from what was wished for, a day at a time."""

from calendar import monthrange
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import count
from math import inf
from typing import NamedTuple

DAY = timedelta(days=1)
BASE = ""


def days(start, end):
    return [date.fromordinal(number) for number in range(start.toordinal(), end.toordinal())]


@dataclass(frozen=True)
class Plan:
    code: str
    price: int
    months: int  # in a period; with none, a period is a week
    trial_days: int = 0
    group: str = ""
    can_pause: bool = False
    tariffs: tuple = field(default=(), compare=False)

    @property
    def nominal_days(self):
        return 30 * self.months or 7

    def step(self, day, anchor_day, periods=1):
        if not self.months:
            return day + 7 * periods * DAY
        year, month = divmod(day.year * 12 + day.month - 1 + self.months * periods, 12)
        return date(year, month + 1, min(anchor_day, monthrange(year, month + 1)[1]))

    def renews_on(self, day, anchor, anchor_day):
        while anchor < day:
            anchor = self.step(anchor, anchor_day)
        return anchor == day


@dataclass(frozen=True)
class Discount:
    """Given by staff, or by a promo code."""

    percent: int = 0
    off: int = 0
    periods: float = inf
    code: str = ""
    plans: tuple[str, ...] = ()

    @property
    def suits_any_interval(self):
        return self.periods == inf and not self.off

    def is_for(self, plan):
        return plan.code in self.plans or not self.plans


NO_DISCOUNT = Discount(periods=0)


class Item(NamedTuple):
    """The base plan or an add-on, for a whole period."""

    plan: Plan
    count: int
    price: int
    percent: int
    off: int
    code: str

    @property
    def amount(self):
        return (self.price * self.count * (100 - self.percent) + 50) // 100 - self.off


@dataclass(frozen=True)
class Terms:
    plan: Plan
    seats: int
    price: int
    add_ons: tuple[tuple[Plan, int], ...] = ()
    discount: Discount = NO_DISCOUNT
    negotiated: bool = field(default=False, compare=False)

    @cached_property
    def items(self):
        """By the add-on's code, or BASE. An amount comes off the base first, then off each add-on."""
        priced = {BASE: (self.plan, self.seats, self.price)}
        for add_on, number in self.add_ons:
            scaled = (2 * add_on.price * self.plan.nominal_days // add_on.nominal_days + 1) // 2
            priced[add_on.code] = (add_on, number, scaled)
        items, left, percent = {}, self.discount.off, self.discount.percent
        for key, (plan, number, price) in priced.items():
            off = min(left, price * number)
            items[key] = Item(plan, number, price, percent, off, self.discount.code if off or percent else "")
            left -= off
        return items

    @property
    def amount(self):
        return sum(item.amount for item in self.items.values())

    def with_add_on(self, add_on, number):
        wanted = dict(self.add_ons) | {add_on: number}
        return replace(self, add_ons=tuple(pair for pair in wanted.items() if pair[1]))


@dataclass(frozen=True)
class Day:
    terms: Terms
    # Of its period. A free day has none.
    start: date | None = None
    end: date | None = None
    anchor_day: int = 0

    @cached_property
    def costs(self):
        return {key: item.amount / (self.end - self.start).days for key, item in self.terms.items.items()}


@dataclass(eq=False)
class Wish:
    kind: str
    day: date
    value: object
    waits: bool = True  # for a period to begin
    plan: Plan | None = None
    negotiated: bool = False
    given_on: date | None = None
    counts: bool = True  # a rise does not, until its letter has gone out
    turn: int = field(default_factory=count().__next__)

    @property
    def subject(self):
        return self.plan if self.kind == "add-on" else self.kind


class Calendar:
    """The terms of every day from `first`, as far as anyone asks."""

    def __init__(self, first, anchor_day, terms, wishes):
        self.first, self.took_effect, self._days = first, {}, []
        self._walk = self._each_day(anchor_day, terms, [wish for wish in wishes if wish.counts])

    def on(self, day):
        index = max((day - self.first).days, 0)
        while len(self._days) <= index:
            self._days.append(next(self._walk))
        return self._days[index]

    def first_billable(self, day):
        while not self.on(day).start:
            day += DAY
        return day

    def next_period(self, day):
        """The first day, from this one on, that begins a period."""
        day = max(day, self.first)
        while self.on(day).start != day:
            day += DAY
        return day

    def day_of(self, wish):
        while wish not in self.took_effect:
            self._days.append(next(self._walk))
        return self.took_effect[wish]

    def _each_day(self, anchor_day, terms, waiting):
        anchor = period_end = free_until = self.first
        discount, discounted_periods, bought_on, today = NO_DISCOUNT, 0, None, None
        for day in map(date.fromordinal, count(self.first.toordinal())):
            while waiting:
                between_periods = day >= max(period_end, free_until) and day != bought_on
                due = [wish for wish in waiting if wish.day <= day and (between_periods or not wish.waits)]
                if not due:
                    break
                wish = min(due, key=lambda wish: _place_in_day(wish, day, due))
                waiting.remove(wish)
                self.took_effect[wish], today = day, None
                if wish.kind == "seats":
                    terms = replace(terms, seats=wish.value)
                elif wish.kind == "price" and wish.plan == terms.plan:
                    terms = replace(terms, price=wish.value, negotiated=wish.negotiated)
                elif wish.kind == "discount":
                    discount, discounted_periods = wish.value, wish.value.periods
                elif wish.kind == "add-on":
                    terms = terms.with_add_on(wish.plan, wish.value)
                elif wish.kind == "plan" and wish.plan != terms.plan:
                    if wish.plan.months != terms.plan.months:
                        start = max(day, free_until)
                        if not (terms.plan.months and terms.plan.renews_on(start, anchor, anchor_day)):
                            anchor_day = start.day
                        anchor, period_end = start, day
                        for one in [
                            one for one in waiting if one.kind == "discount" and one.turn < wish.turn
                        ]:
                            waiting.remove(one)
                            discount = one.value
                        discounted_periods = inf if discount.suits_any_interval else 0
                    terms = Terms(wish.plan, terms.seats, wish.plan.price, terms.add_ons)
                elif wish.kind in ("gift", "gap", "late start"):
                    free_until, period_end = max(day + wish.value * DAY, free_until), day
                    if not terms.plan.renews_on(free_until, anchor, anchor_day):
                        anchor, anchor_day = free_until, free_until.day
                    if wish.kind == "late start":
                        bought_on = free_until
            if day < free_until:
                yield Day(terms)
                continue
            if day >= period_end:
                period_start, period_end, today = day, terms.plan.step(day, anchor_day), None
                running = discount if discounted_periods else NO_DISCOUNT
                discounted_periods = max(discounted_periods - 1, 0)
            if today is None:
                held = replace(terms, discount=running if running.is_for(terms.plan) else NO_DISCOUNT)
                today = Day(held, period_start, period_end, anchor_day)
            yield today


def _place_in_day(wish, day, due):
    """Free days given in advance push back what is planned. Any others begin on that day's terms."""
    if wish.kind == "gift" and wish.given_on < day:
        return 0
    if wish.kind == "price" and any(
        one.kind == "plan" and one.waits and one.plan == wish.plan for one in due
    ):
        return 2
    return 3 if wish.kind in ("gift", "gap", "late start") else 1
