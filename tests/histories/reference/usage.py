"""Which days' usage a subscription is billed for, in which periods, and what each period comes to."""

from dataclasses import dataclass, field, replace
from datetime import date
from fractions import Fraction
from math import inf

from .terms import DAY, Plan, days

MONTH = Plan("month", 0, months=1)


@dataclass(frozen=True)
class Meter:
    code: str
    counts: str

    def count(self, events):
        """Each event is its time and its quantity, in the order in which they came."""
        quantities = [quantity for _at, quantity in sorted(events, key=lambda event: event[0])] or [0]
        return {"sum": sum(quantities), "max": max(quantities), "last": quantities[-1]}[self.counts]


@dataclass(frozen=True)
class Tariff:
    meter: Meter
    included: int
    # Where each ends, and the price of a unit in roubles.
    tiers: tuple[tuple[int | None, str], ...]

    def cost(self, quantity):
        total, floor = Fraction(0), 0
        for up_to, price in self.tiers:
            total += max(min(quantity, up_to or inf) - max(floor, self.included), 0) * Fraction(price) * 100
            floor = up_to
        return int(total + Fraction(1, 2))


@dataclass(eq=False)
class Reading:
    """One meter over one period."""

    start: date
    end: date
    # The first day of the period that a suspension has cut it from, or its own.
    whole: date
    tariff: Tariff
    cap: float
    events: list = field(repr=False)  # all the customer's, of this meter
    # Its days, less those that another subscription is billed for.
    days: frozenset = field(default=frozenset(), repr=False)
    billed: float = 0
    # How much of it may not wait for the subscription's next invoice.
    due: float = 0

    @property
    def quantity(self):
        return self.tariff.meter.count([event for event in self.events if event[0].date() in self.days])


def unbilled(readings):
    """What is left to bill of each. A period's meters and parts share its cap, its parts share a level, and nothing
    billed is ever lowered."""
    amounts = {one: one.billed for one in readings}
    for one in readings:
        whole = [other for other in readings if other.whole == one.whole]
        is_level = one.tariff.meter.counts != "sum"
        same = [other for other in whole if other.tariff.meter == one.tariff.meter] if is_level else [one]
        left = one.tariff.cost(one.quantity) - sum(amounts[other] for other in same)
        room = one.cap - sum(amounts[other] for other in whole)
        amounts[one] += max(min(left, room), 0) if one.events else 0
    return {one: amount - one.billed for one, amount in amounts.items()}


class Usage:
    """Of one subscription. The days from `since` are being counted."""

    def __init__(self, books):
        self.books, self.over = books, []
        self.since = self.rest_of = None
        self.cap, self.run_up = inf, 0
        if books.status == "active":
            self.since = books.first
            while (end := self._end_of_period(self.since)) <= books.today:
                self.since = end

    def start(self):
        calendar, first = self.books.calendar, self.books.first
        trial_end = calendar.first_billable(first) if self.books.status == "trialing" else first
        self.since = max(self.books.today, trial_end, *(one.end for one in self.over))
        began = self.over[-1].whole if self.over else None
        self.rest_of = began if began and self.since < self._end_of_period(began) else None
        self.run_up = self.run_up if self.rest_of else 0
        self._share_cap()

    def stop(self):
        """The day on which access closes is counted, unless it was planned as the first with none."""
        if self.since:
            until = min(self._planned_stop(), self.books.today + DAY)
            while self.since < until:
                end, run_up = self._end_of_period(self.since), self.run_up
                self._close(min(end, until))
                self.run_up = run_up if until < end else 0
            self.since = None

    def set_cap(self, cap):
        self.run_up, self.cap = self._so_far(), inf if cap is None else cap
        self._share_cap()

    def _share_cap(self):
        """A period has one cap, however many parts it has."""
        for part in self.running()[:1] if self.rest_of else ():
            for one in self.over:
                one.cap = part.cap if one.whole == part.whole else one.cap

    def rates_changed(self):
        """Only as much as is still owed stands above the cap. A period that is cut in two shares that out."""
        if not (self.since and (whole := self.run_up)):
            return
        owed = self._running_amounts()
        before = (
            sum(n for one, n in owed.items() if one.end <= self.books.today) if self._closing_day() else 0
        )
        if end := self._closing_day():
            self.run_up = min(whole, before)
            self._close(end)
        self.run_up = min(max(whole - before, 0), sum(owed.values()) - before)
        self._share_cap()

    def _so_far(self):
        if not self.since and self.over:
            cut = [one for one in self.over if one.whole == self.over[-1].whole]
            return sum(one.billed + amount for one, amount in unbilled(cut).items())
        return sum(self._running_amounts().values())

    def _running_amounts(self):
        earlier = [one for one in self.over if one.whole == self.rest_of]
        left = unbilled(earlier + self.books.customer.running().get(self.books, []))
        return {one: one.billed + amount for one, amount in left.items()}

    def close(self, start, *, is_ending):
        """The product has closed a period that it began on this day."""
        self.skip_to(start)
        if end := self._closing_day():
            self._close(end)
        else:
            assert is_ending, f"wrong usage: the period from {start} was closed early"
            self.stop()

    def _close(self, end):
        closed = self.readings(self.since, end)
        self.books.customer.claim(closed, self.books.customer.claimed)
        self.over += closed
        self._move_on(end)
        left = unbilled(self.over)
        for one in closed:
            one.due = left[one]

    def close_unmetered(self, before=date.max):
        """Periods that end on a plan with no meter leave no trace."""
        while (end := self._closing_day()) and end <= before:
            assert not self.readings(self.since, end), (
                f"wrong usage: the days from {self.since} were not counted"
            )
            self._move_on(end)

    def skip_to(self, start):
        """The product says that its running period began on this day."""
        self.close_unmetered(start)
        if self.since and not any(self._tariffs(day) for day in days(self.since, start)):
            # The days before a first meter may be left out.
            self.since = max(self.since, start)
        if self.since and start < self.since < self._end_of_period(start) and not self.over:
            # In arrears, free days come before the days used, and move the periods that had no meter yet.
            was_moved = any(wish.kind == "gift" and wish.day < start for wish in self.books.wishes)
            if was_moved and not any(self._tariffs(day) for day in days(start, self.since)):
                self.since = start
        assert self.since == start, f"wrong usage: a period from {start}, not from {self.since}"

    def running(self):
        """Between midnight and its closing, a period that has just ended is still among these."""
        start, found = self.since, []
        while start and start < self._planned_stop():
            found += self.readings(start, end := self._end_of_period(start))
            start = end if end <= self.books.today else None
        return found

    def take(self):
        taken = [(one, amount) for one, amount in unbilled(self.over).items() if amount]
        for one, amount in taken:
            one.billed, one.due = one.billed + amount, 0
        return taken

    def put_back(self, amounts):
        for one, amount in amounts.items():
            one.billed, one.due = one.billed - amount, one.due + amount

    def unbilled(self):
        return sum(unbilled(self.over).values())

    def let_wait(self):
        for one in self.over:
            one.due = 0

    def stop_waiting(self):
        """The invoice that it waited for could not take it."""
        for one, amount in unbilled(self.over).items():
            one.due = amount

    def overdue(self):
        """What should be on an invoice by the end of today. A suspension has one thing to pay, so its usage waits."""
        left = unbilled(self.over)
        if self.books.status == "suspended":
            return 0
        if self.books.status in ("cancelled", "paused") and self.books.usage_billed_on != self.books.today:
            return sum(left.values())
        return sum(min(amount, one.due) for one, amount in left.items())

    def is_closing_late(self):
        end = self._closing_day()
        return bool(end and self.readings(self.since, end))

    def readings(self, start, end):
        books = self.books
        tariffs = self._tariffs(min(end - DAY, max(books.today, start), books.day_in_force()))
        if not books.calendar.on(start).start or self._is_added(start):
            # Free days cost nothing for a level, which is priced by the period.
            tariffs = [one if one.meter.counts == "sum" else replace(one, tiers=()) for one in tariffs]
        cap, whole = max(self.cap, self.run_up), (start == self.since and self.rest_of) or start
        return [Reading(start, end, whole, one, cap, books.customer.events[one.meter]) for one in tariffs]

    def _is_added(self, start):
        """In arrears, free days move the months to come away from those that are counted."""
        calendar = self.books.calendar
        gifts = (wish for wish in self.books.wishes if wish.kind == "gift" and start <= wish.given_on)
        if not (self.books.postpaid and any(calendar.day_of(wish) < start for wish in gifts)):
            return False
        month = calendar.on(start).start
        while month < start:
            month = self._end_of_period(month)
        return month != start

    def _tariffs(self, day):
        """Allowances add up, and the first item with a meter sets its prices."""
        terms, found = self.books.calendar.on(day).terms, {}
        for plan, number in ((terms.plan, 1), *terms.add_ons):
            for own in plan.tariffs:
                first = found.get(own.meter, replace(own, included=0))
                found[own.meter] = replace(first, included=first.included + own.included * number)
        return list(found.values())

    def _planned_stop(self):
        return self.books.pauses_on or self.books.cancel_on or date.max

    def _closing_day(self):
        """Where the first period that is not closed ends, if it is over."""
        if not self.since or self.since >= self._planned_stop():
            return None
        end = self._end_of_period(self.since)
        return end if end <= min(self.books.today, self._planned_stop()) else None

    def _move_on(self, end):
        self.since, self.run_up, self.rest_of = end, 0, None

    def _end_of_period(self, start):
        """A billing period, a month of a longer one, or free days for a month at most."""
        on = self.books.calendar.on(start)
        month_end, anchor_day = (
            (on.start, on.anchor_day) if on.start and on.terms.plan.months else (start, start.day)
        )
        while month_end <= start:
            month_end = MONTH.step(month_end, anchor_day)
        calendar = self.books.calendar
        return next((day for day in days(start, month_end) if calendar.on(day).start != on.start), month_end)
