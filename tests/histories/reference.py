"""What each day of one subscription should cost, and whether it should have access, worked out a day at a time.

It follows docs/rules.md and imports nothing from the product. It is told what people asked for, and outside facts:
that an invoice was issued, paid or reopened, that a letter went out, that the status changed. It is never told what an
invoice charges or for which days. Amounts are kopecks, and a day's share of a period is not rounded.
"""

from calendar import monthrange
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import count

DAY = timedelta(days=1)
NOTICE_OF_A_RISE = 7 * DAY


def days(start, end):
    return [date.fromordinal(number) for number in range(start.toordinal(), end.toordinal())]


@dataclass(frozen=True)
class Plan:
    code: str
    price: int
    months: int  # in a period; with none, a period is a week
    trial_days: int = 0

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
class Terms:
    plan: Plan
    seats: int
    price: int
    percent: int = 0
    negotiated: bool = field(default=False, compare=False)

    @property
    def amount(self):
        return (self.price * self.seats * (100 - self.percent) + 50) // 100


@dataclass(frozen=True)
class Day:
    terms: Terms
    # Of its period. A free day has none.
    start: date | None = None
    end: date | None = None
    cost: float = 0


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


@dataclass(eq=False)
class Period:
    """Days that were billed together, and the terms on which each was last priced."""

    start: date
    end: date
    billed: dict[date, Day]


@dataclass(eq=False)
class Bill:
    """What one invoice should ask for, by period and day."""

    asked: dict[tuple[Period, date], float]
    period: Period | None = None
    is_upgrade: bool = False
    is_open: bool = True
    given_back: dict[tuple[Period, date], float] = field(default_factory=dict)
    refunded: float = 0  # with what was written off
    written_off: bool = False
    # Of a move to a longer period: where the days handed in end, and any free days after them.
    handed_in_until: date = date.min
    was_paid_until: date = date.min

    @property
    def total(self):
        return sum(self.asked.values()) - sum(self.given_back.values())


@dataclass
class Change:
    """A change of plan or seats, priced on the day that it was asked for."""

    day: date
    wishes: list[Wish]
    bill: Bill | None
    repriced: dict[tuple[Period, date], Day]
    invoice: object = None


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
        percent, discounted_periods, bought_on, today = 0, 0, None, None
        order = list(waiting)
        for day in map(date.fromordinal, count(self.first.toordinal())):
            while waiting:
                between_periods = day >= max(period_end, free_until) and day != bought_on
                due = [wish for wish in waiting if wish.day <= day and (between_periods or not wish.waits)]
                if not due:
                    break
                wish = min(due, key=lambda wish: _place_in_day(wish, day))
                waiting.remove(wish)
                self.took_effect[wish], today = day, None
                if wish.kind == "seats":
                    terms = replace(terms, seats=wish.value)
                elif wish.kind == "price" and wish.plan == terms.plan:
                    terms = replace(terms, price=wish.value, negotiated=wish.negotiated)
                elif wish.kind == "discount":
                    percent, discounted_periods = wish.value
                elif wish.kind == "plan" and wish.plan != terms.plan:
                    if wish.plan.months != terms.plan.months:
                        start = max(day, free_until)
                        if not (terms.plan.months and terms.plan.renews_on(start, anchor, anchor_day)):
                            anchor_day = start.day
                        anchor, period_end, discounted_periods = start, day, 0
                        earlier = order[: order.index(wish)]
                        waiting = [one for one in waiting if not (one.kind == "discount" and one in earlier)]
                    terms = Terms(wish.plan, terms.seats, wish.plan.price)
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
                off = percent if discounted_periods else 0
                discounted_periods = max(discounted_periods - 1, 0)
            if today is None:
                held = replace(terms, percent=off)
                today = Day(held, period_start, period_end, held.amount / (period_end - period_start).days)
            yield today


def _place_in_day(wish, day):
    """Free days given in advance push back what is planned. Any others begin on that day's terms."""
    if wish.kind == "gift" and wish.given_on < day:
        return 0
    return 2 if wish.kind in ("gift", "gap", "late start") else 1


class Subscription:
    """Set `today` before telling it anything."""

    def __init__(self, today, plan, *, collection, seats, price, paid_until, trial):
        self.today, self.collection = today, collection
        price = plan.price if price is None else price
        self.terms = Terms(plan, seats, price, negotiated=price != plan.price)
        self.wishes, self.periods, self.bills = [], [], {}
        self.offer = self.to_invoice = self.cancel_on = self.paid_on = None
        self.status = "active" if paid_until or self.postpaid else "pending"
        self.since, self.settled, self.served = today, [], True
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
        """The plan, seats and price in force."""
        return replace(self.calendar.on(self._day_in_force()).terms, percent=0)

    def costs(self):
        """What each day should have been billed, net."""
        costs = defaultdict(float)
        for bill in self.bills.values():
            for (_period, day), amount in bill.asked.items():
                costs[day] += amount
            for (_period, day), amount in bill.given_back.items():
                costs[day] -= amount
        return costs

    def days_on_other_terms(self):
        """Billed days, from today on, whose invoices do not say what is agreed for them."""
        return [
            day
            for period in self._priced(self.periods)
            for day, billed in period.billed.items()
            if self.today <= day < period.end and billed.terms != self.calendar.on(day).terms
        ]

    def days_billed_twice(self):
        """Billed days, from today on, that an upgrade charged for as part of a period that is no more."""
        costs = self.costs()
        stray = {
            day
            for bill in self.bills.values()
            for period, day in bill.asked
            if bill.is_upgrade
            and period is not bill.period
            and day >= self.today
            and period in self.taken_back
        }
        return sorted(day for day in stray if costs[day] > self.calendar.on(day).cost + self.roundings)

    def must_have_access(self, *, overdue):
        """True, False, or None where that is for dunning to say."""
        if not self.live or (self.status == "pending" and (self.unpaid or not self.periods)):
            return False
        return None if overdue else True

    def is_invoice_late(self):
        """Whether its next invoice should be out by the end of today."""
        if self.postpaid:
            ends = min(self.calendar.on(self.billed_until).end, self.cancel_on or date.max)
            return self.status in ("active", "past_due") and self.billed_until < ends <= self.today
        # A card is charged once a day, so one that has just paid an old period has the next tomorrow.
        waits = self.unpaid or self.cancel_on or self.paid_on == self.today
        return self.status in ("trialing", "active") and not waits and self.billed_until <= self.today

    def next_renewal(self, change):
        """The day and amount to quote with a change that is for a running period or the next."""
        calendar = self._calendar(self._with(change.wishes))
        if change.bill and change.bill.period:
            day = calendar.first_billable(change.bill.period.end)
        else:
            day = calendar.next_period(self._next_changeable_day())
        return day, calendar.on(day).terms.amount

    def days_left(self):
        """For each settled bill, what its days from today are worth, less all that was refunded of it."""
        left = {}
        for key, bill in self.bills.items():
            ahead = sum(amount for (_period, day), amount in bill.asked.items() if day >= self.today)
            worth = min(ahead - bill.refunded, bill.total)
            if not bill.is_open and worth >= 0.5 and not isinstance(key, tuple):
                left[bill] = worth
        return left

    # What people ask for

    def quote(self, plan=None, seats=None, *, next_period=False):
        held = self.held
        plan, seats = plan or held.plan, seats or held.seats

        def starting(day, *, waits):
            wishes = [Wish("plan", day, None, waits, plan)] if plan != held.plan else []
            wishes += [Wish("seats", day, seats, waits)] if seats != held.seats else []
            return self._price(day, wishes, self._with(wishes))

        if self.status == "pending" or (self.status == "trialing" and not next_period):
            return starting(min(self.today, self.paid_until), waits=False)
        if not next_period and self._is_upgrade(plan, seats):
            at_once = starting(self.today, waits=False)
            if not at_once.bill or at_once.bill.total > -0.5:
                return at_once
        return starting(self._next_changeable_day(), waits=True)

    def change(self, change):
        if change.bill and self.collection in ("card", "link"):
            self.to_invoice = change
        else:
            self.offer, self.to_invoice = None, change.bill
            self._put_in_force(change)

    def undo_change(self):
        if self.offer:
            self.offer = None
            return
        planned = self._planned("plan", "seats")
        last_day = max(planned.values())
        kept = [wish for wish in self.wishes if planned.get(wish) != last_day]
        change = self._price(last_day, [], kept)
        self.wishes, self.to_invoice = kept, change.bill
        self._agree()
        self._reprice(change)

    def give_discount(self, percent, periods):
        self._agree(Wish("discount", self._next_open_day(), (percent, periods)))

    def give_free_days(self, number):
        self._agree(Wish("gift", self._next_open_day(), number, given_on=self.today))
        self.cancel_on = self.cancel_on and self.cancel_on + number * DAY

    def agree_price(self, price, from_date):
        self._set_price(self.held.plan, price, from_date or self.today, negotiated=True)

    def move_price(self, plan, price, from_date, *, negotiated_too):
        terms = self.calendar.on(self._arrives_on(plan)).terms
        coming = list(self._coming_prices(plan))
        is_spared = (terms.negotiated or any(wish.negotiated for wish in coming)) and not negotiated_too
        heading_for = coming[-1].value if coming else terms.price
        if self.live and terms.plan == plan and not is_spared and heading_for != price:
            self._set_price(plan, price, from_date, negotiated=False)

    def cancel(self, *, at_once=False):
        if not self.live or (self.cancel_on and not at_once):
            return
        last_day = self.today if at_once else max(self._paid_through(), self.today)
        self.offer, self.cancel_on = None, min(last_day, self.cancel_on or last_day)
        if self.cancel_on > self.today:
            self._withdraw_renewals()
            return
        self.served = self.status == "active" and not at_once
        if not at_once:
            self._credit_paid_days()

    def cancel_now(self, unused_days):
        if unused_days != "keep":
            self._credit_days_left()
        self.cancel(at_once=True)

    def resume(self):
        self.cancel_on = None

    def skip_missed(self):
        self._leave_unbilled(
            self.billed_until, self.calendar.on(self.calendar.first_billable(self.today)).start
        )

    def reissue(self, old, new):
        if self.offer and self.offer.invoice == old:
            self.offer.invoice = new
        else:
            self.bills[new] = self.bills.pop(old)

    def void(self, invoice, *, cancel):
        if self.offer and self.offer.invoice == invoice:
            self.offer = None
            return
        bill = self.bills.pop(invoice)
        if bill.is_open:
            self.settled.append((bill, None))
        if cancel:
            self._cancel_over(bill, refunded=False)

    def write_off(self, invoice, balance, *, cancel, reissued_as):
        bill = self.bills[invoice]
        if reissued_as:
            share = balance / sum(bill.asked.values())
            asked = {key: amount * share for key, amount in bill.asked.items()}
            new = self.bills.setdefault(reissued_as, replace(bill, asked={}, given_back={}, refunded=0))
            new.asked |= {key: new.asked.get(key, 0) + amount for key, amount in asked.items()}
            new.written_off = False
            self.roundings += 2 * len({period for period, _day in asked})
        else:
            self.settled.append((bill, None))
        self.refunded(invoice, balance)
        bill.is_open, bill.written_off = False, True
        if cancel:
            self._cancel_over(bill, refunded=False)

    # Outside facts

    def invoiced(self, invoice, kind):
        if invoice in self.bills or (self.offer and self.offer.invoice == invoice):
            return
        if kind == "upgrade":
            assert self.to_invoice, "a difference was invoiced that nobody owes"
            if isinstance(self.to_invoice, Change):
                self.offer, self.to_invoice.invoice = self.to_invoice, invoice
            else:
                self.bills[invoice] = self.to_invoice
            self.to_invoice = None
            return
        start = self.billed_until
        end = self.calendar.on(start).end
        if self.postpaid:
            end = min(end, self.today, self.cancel_on or date.max)
        while kind == "renewal" and (following := self.calendar.first_billable(end)) <= self.today:
            end = self.calendar.on(following).end
        assert start < end, "days were invoiced that have not been used"
        assert not self.days_closed & set(days(start, end)), "days with no access were invoiced"
        self.bills[invoice] = self._bill_days(start, end)

    def withdrawn(self, invoice):
        """It was voided because the terms changed."""
        if self.offer and self.offer.invoice == invoice:
            self.offer = None
        elif bill := self.bills.get(invoice):
            assert bill is self._replaceable(), "an invoice was replaced that was paid or owed"
            self._take_back(bill)

    def lapsed(self, invoice):
        if self.offer and self.offer.invoice == invoice:
            self.offer = None

    def paid(self, invoice, money_date):
        if self.offer and self.offer.invoice == invoice:
            asked, self.offer = self.offer, None
            change = self._price(asked.day, asked.wishes, self._with(asked.wishes))
            self.bills[invoice] = change.bill
            self.refunded(invoice, asked.bill.refunded)
            assert abs(change.bill.total - asked.bill.total) < 1, (
                "an upgrade was sold at a price that is stale"
            )
            self._put_in_force(change)
            waited = sum(amount for (_period, day), amount in change.bill.asked.items() if day < self.today)
            self._give_back(change.bill, min(waited, change.bill.total), until=self.today)
        if (bill := self.bills.get(invoice)) and bill.is_open:
            bill.is_open, self.paid_on = False, self.today
            self.settled.append((bill, money_date))

    def paid_too_late(self):
        """The upgrade on offer was paid when its price no longer held, so it is asked for again."""
        asked, self.offer = self.offer, None
        wanted = self._calendar(self._with(asked.wishes)).on(asked.day).terms
        owes = any(bill is not self._replaceable() for bill in self.unpaid) or self.paid_until < self.today
        is_behind = owes or self.status == "past_due"
        if self.status == "suspended" or (is_behind and self._is_upgrade(wanted.plan, wanted.seats)):
            return
        if (wanted.plan, wanted.seats) != (self.held.plan, self.held.seats):
            self.change(self.quote(wanted.plan, wanted.seats))

    def reopened(self, invoice):
        self.bills[invoice].is_open = True

    def refunded(self, invoice, amount):
        bill = self.bills.get(invoice) or self.offer.bill
        bill.refunded += amount
        self._give_back(bill, amount)

    def refund_ends_access(self, invoice):
        if self.live:
            bill = self.bills.get(invoice) or self.offer.bill
            self._cancel_over(bill, refunded=not (bill.is_open or bill.written_off))

    def told_of_price(self, plan_code, price):
        for wish in self.wishes:
            if not wish.counts and (wish.plan.code, wish.value) == (plan_code, price):
                wish.day, wish.counts = self._first_day_of_price(wish.day, is_rise=True), True
                self._agree()
                return

    def moved(self, status, reason, *, keeps_anchor):
        if reason in ("dunning", "trial_ended", "lapsed", "retention") and status != "active":
            assert any(bill.is_open for bill in self.bills.values()), f"{status} with nothing unpaid"
        if reason == "trial_ended":
            assert self.calendar.first_billable(self.first) <= self.today, "the trial ended early"
        if status == "cancelled":
            self._end(by_choice=reason in ("customer", "staff"))
        elif status == "active":
            self._restore(keeps_anchor)
        elif status == "suspended" and self.postpaid and self.billed_until < self.today:
            # The last invoice is for all the days used, however many periods they make.
            last = self.unpaid[-1]
            more = self._bill_days(self.billed_until, self.today, into=last.period)
            last.asked |= more.asked
        self.status, self.since, self.settled = status, self.today, []

    # Terms

    def _calendar(self, wishes):
        return Calendar(self.first, self.anchor_day, self.terms, wishes)

    def _agree(self, *wishes):
        self.wishes = [*self.wishes, *wishes]
        self.calendar = self._calendar(self.wishes)

    def _leave_unbilled(self, start, end, kind="gap"):
        self._agree(Wish(kind, start, (end - start).days, waits=False))

    def _day_in_force(self):
        """A change starts with its period, so it waits while the period before is unpaid."""
        day = min(self.today, self.cancel_on - DAY if self.cancel_on else date.max)
        if self.postpaid:
            return min(day, self.billed_until) if self.status == "suspended" else day
        is_behind = self.status == "suspended" or self.unpaid
        return min(day, self.billed_until - DAY if is_behind else self.billed_until)

    def _planned(self, *kinds):
        """The wishes that are not in force yet, each with its day; earliest first."""
        waiting = [wish for wish in self.wishes if wish.kind in kinds and wish.waits and wish.counts]
        dated = sorted(((wish, self.calendar.day_of(wish)) for wish in waiting), key=lambda pair: pair[1])
        return {wish: day for wish, day in dated if day > self._day_in_force()}

    def _with(self, wishes):
        """New wishes take the place of what is planned for the same things, from their day on."""
        planned = self._planned(*(wish.kind for wish in wishes))
        return [*(one for one in self.wishes if one not in planned or planned[one] < wishes[0].day), *wishes]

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
        day = self._next_open_day()
        if self.status != "pending" and not self._replaceable():
            has_begun = day < self.today or (day == self.today and self.postpaid)
            day = self.today + DAY if has_begun else day
        return self.calendar.next_period(day)

    def _is_upgrade(self, plan, seats):
        held = self.held
        if plan.months != held.plan.months:
            ahead = [period for period in self.periods if period.end > self.today]
            return plan.months > held.plan.months and not self.postpaid and self._priced(ahead) == ahead
        return (held.price if plan == held.plan else plan.price) * seats > held.amount

    # Prices

    def _arrives_on(self, plan):
        moves = (day for wish, day in self._planned("plan").items() if wish.plan == plan != self.held.plan)
        return next(moves, self._day_in_force())

    def _coming_prices(self, plan):
        rises = [wish for wish in self.wishes if not wish.counts]
        coming = self._planned("price") | {
            one: self._first_day_of_price(one.day, is_rise=True) for one in rises
        }
        return {wish: day for wish, day in coming.items() if wish.plan == plan}

    def _first_day_of_price(self, not_before, *, is_rise):
        day = max(not_before, self.today + NOTICE_OF_A_RISE) if is_rise else not_before
        earliest = self._next_changeable_day()
        # A first period begins on the day that it is paid.
        is_first = self.status == "pending" and day <= self.today
        return earliest if is_first else self.calendar.next_period(max(day, earliest))

    def _paid_ahead(self, start):
        """The last bill, if its period begins on this day and nothing was given back for it."""
        last = [period for period in self.periods[-1:] if self.today < period.start == start]
        if any(period in last for bill in self.bills.values() for period, _day in bill.given_back):
            return None
        return next((bill for bill in self.bills.values() if bill.period in last), None)

    def _set_price(self, plan, price, from_date, *, negotiated):
        coming = self._coming_prices(plan)
        final = [day for day in coming.values() if day < self._next_open_day() and not self._paid_ahead(day)]
        coming = {wish: day for wish, day in coming.items() if day not in final}
        arrives_on = max([self._arrives_on(plan), *final])
        held = self._calendar([wish for wish in self.wishes if wish not in coming]).on(arrives_on).terms.price
        not_before, is_rise = max(from_date, arrives_on), price > held
        start = self._first_day_of_price(not_before, is_rise=is_rise)
        # Only a deal can be given in steps.
        gone = [one for one, day in coming.items() if day >= start or not (negotiated and one.negotiated)]
        if [(coming[one], one.value, one.negotiated) for one in gone] == [(start, price, negotiated)]:
            return
        self.wishes = [wish for wish in self.wishes if wish not in gone]
        self._agree()
        if outdated := [day for day in self.days_on_other_terms() if day < self._next_open_day()]:
            self._take_back(self._paid_ahead(outdated[0]))
        if not is_rise:
            start = self._first_day_of_price(not_before, is_rise=False)
        self._agree(Wish("price", start, price, plan=plan, negotiated=negotiated, counts=not is_rise))

    # Bills

    def _bill_days(self, start, end, into=None):
        billed = {day: on for day in days(start, end) if (on := self.calendar.on(day)).start}
        period = into or Period(start, end, {})
        period.end, self.reached = end, end
        period.billed |= billed
        self.periods = [one for one in self.periods if one is not period] + [period]
        pieces = set(billed.values())
        self.roundings += sum(one.start < start or one.end > end or len(pieces) > 1 for one in pieces)
        return Bill({(period, day): on.cost for day, on in billed.items()}, period)

    def _priced(self, periods):
        """Less those whose invoices were all voided: their days are free on any terms."""
        priced = {period for bill in self.bills.values() for period, _day in bill.asked}
        return [period for period in periods if period in priced]

    def _worth(self, key):
        return sum(bill.asked.get(key, 0) - bill.given_back.get(key, 0) for bill in self.bills.values())

    def _price(self, since, wishes, all_wishes):
        """The days that are paid for or owed go back at what they came to, and are billed again."""
        calendar, unpaid = self._calendar(all_wishes), self._replaceable()
        firm = self._priced([period for period in self.periods if not (unpaid and period is unpaid.period)])
        ahead = [(period, day) for period in firm for day in period.billed if since <= day < period.end]
        repriced = {
            (period, day): on
            for period, day in ahead
            if (on := calendar.on(day)).start and on.terms != period.billed[day].terms
        }
        turns = [
            day
            for (period, day), on in repriced.items()
            if on.terms.plan.months != period.billed[day].terms.plan.months
        ]
        if not turns:
            asked = {key: on.cost - max(self._worth(key), 0) for key, on in repriced.items()}
            return Change(since, wishes, Bill(asked, is_upgrade=True) if asked else None, repriced)
        on = calendar.on(turns[0])
        new = Period(on.start, on.end, dict.fromkeys(days(on.start, on.end), on))
        handed_in = {
            (period, day): -max(self._worth((period, day)), 0) for period, day in ahead if day >= turns[0]
        }
        asked = handed_in | {(new, day): on.cost for day in new.billed}
        until = max(day for _period, day in handed_in) + DAY
        return Change(
            since,
            wishes,
            Bill(asked, new, is_upgrade=True, handed_in_until=until, was_paid_until=self.paid_until),
            {},
        )

    def _put_in_force(self, change):
        wishes, self.cancel_on = self._with(change.wishes), None
        if change.bill and (new := change.bill.period):
            if unpaid := self._replaceable():
                self._take_back(unpaid)
            self.periods = [period for period in self.periods if period.start < new.start]
            for period in self.periods:
                period.end = min(period.end, new.start)
            self.periods.append(new)
            self.reached = new.end
        self.wishes = wishes
        self._agree()
        self._reprice(change)

    def _reprice(self, change):
        for (period, day), on in change.repriced.items():
            period.billed[day] = on
        if change.bill:
            self.roundings += 2 * len({period for period, _day in change.bill.asked})

    def _give_back(self, bill, amount, since=date.min, until=date.max):
        """A credit note comes off the days in proportion to what the invoice added to each."""
        added = {key: part for key, part in bill.asked.items() if since <= key[1] < until and part > 0}
        whole = sum(added.values())
        for key, part in added.items() if amount >= 0.5 else ():
            bill.given_back[key] = bill.given_back.get(key, 0) + amount * part / whole
        self.roundings += amount > 0

    def _take_back(self, bill, *, voiding=True):
        """Its period is as if it had never been billed. Paid days that were handed in for it stay the customer's."""
        if voiding:
            self.bills = {key: one for key, one in self.bills.items() if one is not bill}
        self.periods.remove(bill.period)
        self.taken_back.append(bill.period)
        for other in self.bills.values() if (self.cancel_on or date.max) > self.today else ():
            if other.period is not bill.period:
                # What an upgrade added to these days goes back too.
                own = [key for key in other.asked if key[0] is bill.period and key[1] >= self.today]
                added = min(sum(other.asked[key] - other.given_back.get(key, 0) for key in own), other.total)
                other.refunded += max(added, 0)
                self._give_back(other, added, max(bill.period.start, self.today), bill.period.end)
        self.reached = bill.period.start
        if bill.handed_in_until > bill.period.start:
            self._leave_unbilled(bill.period.start, bill.handed_in_until)

    # Ending, and coming back

    def _paid_through(self):
        if self.postpaid and self.status in ("trialing", "active", "past_due"):
            if self.today < self.billed_until:
                return self.billed_until
            return self.calendar.on(self.calendar.first_billable(self.today)).end
        if self.status not in ("trialing", "active"):
            return self.today
        return max([self.paid_until, *(bill.was_paid_until for bill in self.unpaid)])

    def _withdraw_renewals(self):
        while not self.postpaid and self.unpaid and self.unpaid[-1].period is self.periods[-1]:
            self._take_back(self.unpaid[-1])

    def _credit_paid_days(self):
        unpaid = [bill.period for bill in self.unpaid]
        ends = [period.end for period in self.periods if period not in unpaid]
        if max([self.paid_until, *ends, *(bill.was_paid_until for bill in self.unpaid)]) > self.today:
            self._credit_days_left()

    def _credit_days_left(self):
        for bill, worth in self.days_left().items():
            bill.refunded += worth
            self._give_back(bill, worth, since=self.today)

    def _cancel_over(self, bill, *, refunded):
        """The days of this invoice are not to be served. Those that another paid for still are."""
        at_once, period = refunded and self.postpaid, bill.period
        if period in self.periods and not self.postpaid:
            later = self.periods[self.periods.index(period) + 1 :]
            if not later or later[0] in [one.period for one in self.unpaid]:
                # What we keep after a part refund is for the days served so far.
                at_once = refunded and bill.total >= 0.5 and period.start <= self.today
                if not at_once:
                    self._withdraw_renewals()
                    if self.periods[-1:] == [period]:
                        self._take_back(bill, voiding=False)
        self.cancel_on = None
        self.cancel(at_once=at_once)

    def _end(self, *, by_choice):
        if by_choice:
            assert (self.cancel_on or date.max) <= self.today, "it ended before the days paid for had run out"
        else:
            self._credit_paid_days()
        self.offer, self.cancel_on = None, min(self.cancel_on or self.today, self.today)
        if self.postpaid:
            assert self.status == "suspended" or self.billed_until >= self.cancel_on, (
                "days used were not billed"
            )
            return
        self._withdraw_renewals()
        served = by_choice and self.served and self.status != "suspended"
        paid_until = self.paid_until
        for key, bill in list(self.bills.items()):
            if bill.is_open and not (served and max(day for _period, day in bill.asked) < paid_until):
                del self.bills[key]

    def _restore(self, keeps_anchor):
        was_waived = bool(self.settled) and self.settled[-1][1] is None
        paid = [] if was_waived else [pair for pair in self.settled if not pair[0].is_open]
        money_date = max((day or self.today for _bill, day in paid), default=self.today)
        cut_off = self.status == "suspended" and money_date >= self.since
        if cut_off:
            self.days_closed |= set(days(self.since + DAY, self.today))
        bills = [bill for bill, _day in paid if bill.period in self.periods and not self.postpaid]
        if (
            bills
            and (bill := max(reversed(bills), key=lambda one: one.period.start)).period.start < self.today
        ):
            last = self.periods[-1]
            anew = last.end <= self.today or (last is bill.period and not keeps_anchor)
            billed, coming = (
                self.calendar.on(day).terms.plan for day in (bill.period.start, self.billed_until)
            )
            fits = last is bill.period or billed.months == coming.months
            if self.status == "pending" or (cut_off and anew and fits):
                self._start_late(bill)
        if cut_off and self.billed_until < self.today:
            self._leave_unbilled(self.billed_until, self.today)

    def _start_late(self, bill):
        """It buys as many whole periods from today as it billed, for the same money."""
        old = bill.period
        self._leave_unbilled(
            old.start if old is self.periods[-1] else self.billed_until, self.today, "late start"
        )
        self.periods.remove(old)
        new, day = Period(self.today, self.today, {}), self.today
        for start in sorted({on.start for on in old.billed.values()}):
            on = self.calendar.on(self.calendar.first_billable(day))
            was = [(old, day) for day, billed in old.billed.items() if billed.start == start]
            months = old.billed[was[0][1]].terms.plan.months
            assert on.terms.plan.months == months, "a late payment bought a period of another length"
            bought = days(on.start, on.end)
            for parts in (bill.asked, bill.given_back):
                amount = sum(parts.pop(key, 0) for key in was)
                parts |= {(new, one): amount / len(bought) for one in bought}
            new.billed |= dict.fromkeys(bought, on)
            new.end = day = on.end
        for one in self.bills.values():
            one.period = new if one.period is old else one.period
        self.periods.append(new)
        self.reached = new.end
