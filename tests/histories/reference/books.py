"""One subscription's wishes and bills, and how it stands by them."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date

from .terms import DAY, NO_DISCOUNT, Calendar, Day, Terms, Wish, days
from .usage import Usage

PAST = date.min


@dataclass(eq=False)
class Period:
    """Days that were billed together, and the terms on which each was last priced."""

    start: date
    end: date
    billed: dict[date, Day]


@dataclass(eq=False)
class Bill:
    """What one invoice should ask for, by period, day and item. Usage has its reading for a period, and is PAST."""

    asked: dict[tuple, float]
    period: Period | None = None
    is_upgrade: bool = False
    is_open: bool = True
    given_back: dict[tuple, float] = field(default_factory=dict)
    # What credit from staff paid.
    given: dict[tuple, float] = field(default_factory=dict)
    refunded: float = 0  # with what was written off
    written_off: bool = False
    # The sum that was written off, and whether a later invoice has asked for a balance of this one.
    given_up: float = 0
    is_reissued: bool = False
    # Shared with the bills for its reissued balances.
    obligation: object = field(default_factory=object)
    # Of a move to a longer period: where the days handed in end, and any free days after them.
    handed_in_until: date = date.min
    was_paid_until: date = date.min

    @property
    def total(self):
        return sum(self.asked.values()) - sum(self.given_back.values()) - sum(self.given.values())

    @property
    def usage(self):
        """By reading, less what was refunded or written off."""
        return {
            key[0]: part - self.given_back.get(key, 0) for key, part in self.asked.items() if key[1] == PAST
        }

    def worth(self, since=date.min, until=date.max, period=None):
        """What is to be paid in money for these days, before anything is given back."""
        return sum(
            part - self.given.get(key, 0)
            for key, part in self.asked.items()
            if since <= key[1] < until and period in (None, key[0])
        )


def costs_of(period, billed):
    return {(period, day, item): cost for day, on in billed.items() for item, cost in on.costs.items()}


def count_lines(parts):
    return len({(period, item) for period, _day, item in parts})


class Books:
    """Set `today` before telling it anything."""

    def __init__(self, customer, today, plan, *, collection, seats, price, add_ons, paid_until, trial):
        self.customer, self.today, self.collection = customer, today, collection
        price = plan.price if price is None else price
        self.terms = Terms(plan, seats, price, add_ons, negotiated=price != plan.price)
        self.wishes, self.periods, self.bills = [], [], {}
        self.offer = self.to_invoice = self.cancel_on = self.paid_on = None
        self.pauses_on = self.paused_until = self.usage_billed_on = None
        self.never_began = False
        self.status = "active" if paid_until or self.postpaid else "pending"
        self.reason, self.since, self.settled, self.served = "created", today, [], True
        self.days_closed, self.taken_back = set(), []
        # Each line for part of a period, and each credit note, may be a kopeck off.
        self.roundings = 0
        self.first = paid_until or today
        self.anchor_day = self.first.day
        while self.first > today:
            self.first = plan.step(self.first, self.anchor_day, -1)
        if trial:
            self.status = "trialing"
            self.wishes.append(Wish("gap", today, plan.trial_days, waits=False))
        self._agree()
        self.reached = self.first
        while paid_until and (start := self.reached) < paid_until:
            self.bills["elsewhere", start] = bill = self._bill_days(start, self.calendar.on(start).end)
            bill.is_open = False
        self.usage = Usage(self)
        customer.subscriptions.append(self)

    # How things stand

    @property
    def postpaid(self):
        return self.collection == "postpaid"

    @property
    def live(self):
        return self.status != "cancelled"

    @property
    def billed_until(self):
        return self.calendar.first_billable(self.reached)

    @property
    def unpaid(self):
        """The open bills for periods, earliest first."""
        bills = [bill for bill in self.bills.values() if bill.is_open and bill.period in self.periods]
        return sorted(bills, key=lambda bill: bill.period.start)

    @property
    def paid_until(self):
        return self.unpaid[0].period.start if self.unpaid else self.billed_until

    @property
    def held(self):
        """The plan, seats, price and add-ons in force."""
        return replace(self.calendar.on(self.day_in_force()).terms, discount=NO_DISCOUNT)

    def costs(self, without=()):
        """What each day, and each reading of a meter, should have been billed, net."""
        costs = defaultdict(float)
        for bill in (one for one in self.bills.values() if one.period not in without):
            for sign, parts in ((1, bill.asked), (-1, bill.given_back), (-1, bill.given)):
                for (period, day, _item), amount in parts.items():
                    costs[period if day == PAST else day] += sign * amount
        return costs

    def days_on_other_terms(self):
        """Billed days, from today on, whose invoices do not say what is agreed for them."""
        return [
            day
            for period in self._priced(self.periods)
            for day, billed in period.billed.items()
            if self.today <= day < period.end and billed.terms.items != self.calendar.on(day).terms.items
        ]

    def days_billed_twice(self):
        """Billed days, from today on, that an upgrade charged for as part of a period that is no more."""
        # What staff kept after a part refund that ended access is their decision.
        costs = self.costs(without=self.taken_back)
        stray = {
            day
            for bill in self.bills.values()
            for period, day, _item in bill.asked
            if bill.is_upgrade
            and period is not bill.period
            and day >= self.today
            and period in self.taken_back
        }

        def excess(day):
            if (on := self.calendar.on(day)).start:
                return costs[day] - sum(on.costs.values())
            # A free day may have been paid for in an earlier period, so only what is left of the upgrade counts.
            return sum(
                sign * amount
                for bill in self.bills.values()
                if bill.period not in self.taken_back
                for sign, parts in ((1, bill.asked), (-1, bill.given_back), (-1, bill.given))
                for (period, own, _item), amount in parts.items()
                if own == day and period in self.taken_back
            )

        return sorted(day for day in stray if excess(day) > self.roundings)

    def must_have_access(self, *, overdue):
        """True, False, or None where that is for dunning to say."""
        if self.status in ("cancelled", "paused") or (
            self.status == "pending" and (self.unpaid or not self.periods)
        ):
            return False
        return None if overdue else True

    def is_invoice_late(self):
        """Whether its next invoice should be out by the end of today."""
        if self.billed_until >= (self.pauses_on or date.max):
            return False
        if self.postpaid:
            ends = min(self.calendar.on(self.billed_until).end, self.cancel_on or date.max)
            return self.status in ("active", "past_due") and self.billed_until < ends <= self.today
        # A card is charged once a day, so one that has just paid an old period has the next tomorrow.
        waits = self.unpaid or self.cancel_on or self.paid_on == self.today
        return self.status in ("trialing", "active") and not waits and self.billed_until <= self.today

    def days_left(self):
        """For each settled bill, what its days from today are worth, less all that was refunded of it."""
        left = {}
        for key, bill in self.bills.items():
            for_usage = sum(part for (_period, day, _item), part in bill.given_back.items() if day == PAST)
            worth = bill.worth(self.today) - (bill.refunded - for_usage)
            added = [(day, part) for (_period, day, _item), part in bill.asked.items() if part > 0]
            if bill.is_reissued and added:
                # What was only moved to another invoice comes off each day alike.
                served = sum(part for day, part in added if day != PAST and day < self.today)
                worth += bill.given_up * served / sum(part for _day, part in added)
            worth = min(worth, bill.total)
            if not bill.is_open and worth >= 0.5 and not isinstance(key, tuple):
                left[bill] = worth
        return left

    # Terms

    def _calendar(self, wishes):
        return Calendar(self.first, self.anchor_day, self.terms, wishes)

    def _agree(self, *wishes):
        self.wishes = [*self.wishes, *wishes]
        self.calendar = self._calendar(self.wishes)

    def _leave_unbilled(self, start, end, kind="gap"):
        self._agree(Wish(kind, start, (end - start).days, waits=False))

    def day_in_force(self):
        """A change starts with its period, so it waits while the period before is unpaid."""
        day = min(self.today, self.cancel_on - DAY if self.cancel_on else date.max)
        if self.postpaid:
            return min(day, self.billed_until) if self.status == "suspended" else day
        is_behind = self.status == "suspended" or (self.unpaid and self.status != "paused")
        return min(day, self.billed_until - DAY if is_behind else self.billed_until)

    def _planned(self, *kinds):
        """The wishes that are not in force yet, each with its day; earliest first."""
        waiting = [wish for wish in self.wishes if wish.kind in kinds and wish.waits and wish.counts]
        dated = sorted(((wish, self.calendar.day_of(wish)) for wish in waiting), key=lambda pair: pair[1])
        return {wish: day for wish, day in dated if day > self.day_in_force()}

    def _with(self, wishes):
        """New wishes take the place of what is planned for the same things, from their day on."""
        subjects = {wish.subject for wish in wishes}
        planned = self._planned(*(wish.kind for wish in wishes))
        gone = [one for one, day in planned.items() if one.subject in subjects and day >= wishes[0].day]
        return [*(one for one in self.wishes if one not in gone), *wishes]

    def _replaceable(self):
        """The last invoice, if it is unpaid and for days that have not begun."""
        for bill in self.unpaid[-1:]:
            not_begun = bill.period.start >= self.today or self.status in ("pending", "trialing")
            is_last = bill.period is self.periods[-1]
            if not_begun and is_last and not bill.is_upgrade and self.status != "past_due":
                return bill
        return None

    def _next_open_day(self):
        return bill.period.start if (bill := self._replaceable()) else self.billed_until

    def _next_changeable_day(self):
        """The start of the next period that has neither begun nor been paid for."""
        if self.status == "paused":
            return self.paused_until
        day = self._next_open_day()
        if self.status != "pending" and not self._replaceable():
            has_begun = day < self.today or (day == self.today and self.postpaid)
            day = self.today + DAY if has_begun else day
        return self.calendar.next_period(day)

    # Bills

    def _bill_days(self, start, end, into=None):
        billed = {day: on for day in days(start, end) if (on := self.calendar.on(day)).start}
        period = into or Period(start, end, {})
        period.end, self.reached = end, end
        period.billed |= billed
        self.periods = [one for one in self.periods if one is not period] + [period]
        pieces = set(billed.values())
        self.roundings += sum(
            len(one.costs) for one in pieces if one.start < start or one.end > end or len(pieces) > 1
        )
        return Bill(costs_of(period, billed), period)

    def _priced(self, periods):
        """Less those whose invoices were all voided: their days are free on any terms."""
        priced = {period for bill in self.bills.values() for period, _day, _item in bill.asked}
        return [period for period in periods if period in priced]

    def _worth(self, key):
        """Days that credit from staff paid for are worth their price."""
        return sum(bill.asked.get(key, 0) - bill.given_back.get(key, 0) for bill in self.bills.values())

    def _give_back(self, bill, amount, since=date.min, until=date.max):
        self._spread(bill, bill.given_back, amount, since, until)

    def _spread(self, bill, parts, amount, since=date.min, until=date.max):
        """A credit note comes off the days in proportion to what the invoice added to each."""
        added = {key: part for key, part in bill.asked.items() if since <= key[1] < until and part > 0}
        whole = sum(added.values())
        for key, part in added.items() if amount >= 0.5 else ():
            parts[key] = parts.get(key, 0) + amount * part / whole
        self.roundings += count_lines(added) if amount > 0 else 0

    def _void(self, bill):
        """With the other parts of its obligation. The usage on them is still to be paid for."""
        for key in [key for key, one in self.bills.items() if one.obligation is bill.obligation]:
            self.usage.put_back(self.bills.pop(key).usage)

    def _take_back(self, bill, *, voiding=True):
        """Its period is as if it had never been billed. Paid days that were handed in for it stay the customer's."""
        if voiding:
            self._void(bill)
        self.periods.remove(bill.period)
        self.taken_back.append(bill.period)
        for other in self.bills.values() if (self.cancel_on or date.max) > self.today else ():
            if other.period is not bill.period:
                # What an upgrade added to these days goes back too.
                own = [key for key in other.given_back if key[0] is bill.period and key[1] >= self.today]
                added = other.worth(self.today, period=bill.period) - sum(
                    other.given_back[key] for key in own
                )
                added = min(added, other.total)
                other.refunded += max(added, 0)
                self._give_back(other, added, max(bill.period.start, self.today), bill.period.end)
        self.reached = bill.period.start
        if bill.handed_in_until > bill.period.start:
            self._leave_unbilled(bill.period.start, bill.handed_in_until)
