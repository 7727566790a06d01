"""Changing plan, seats or add-ons, and giving prices, discounts and free days."""

from dataclasses import dataclass, replace
from datetime import date

from .books import Bill, Books, Period, costs_of, count_lines
from .terms import DAY, NO_DISCOUNT, Day, Discount, Wish, days

NOTICE_OF_A_RISE = 7 * DAY


@dataclass
class Change:
    """A change of plan, seats or an add-on, priced on the day that it was asked for."""

    day: date
    wishes: list[Wish]
    bill: Bill | None
    repriced: dict[tuple[Period, date], Day]
    invoice: object = None


class Changes(Books):
    def quote(self, plan=None, seats=None, add_ons=(), *, next_period=False):
        held, wanted = self.held, self._wanted(plan, seats, add_ons)
        plan, seats = wanted.plan, wanted.seats
        self._forget_prices(plan)

        def starting(day, *, waits):
            wishes = [Wish("plan", day, None, waits, plan)] if plan != held.plan else []
            wishes += [Wish("seats", day, seats, waits)] if seats != held.seats else []
            wishes += [
                Wish("add-on", day, number, waits, add_on)
                for add_on, number in add_ons
                if number != dict(held.add_ons).get(add_on, 0)
            ]
            if waits:
                # What is asked for again stays as planned.
                planned = self._planned("plan", "seats", "add-on")
                last = {one.subject: one for one in planned}.values()
                kept = {(one.plan, one.value): planned[one] for one in last if planned[one] <= day}
                if all((one.plan, one.value) in kept for one in wishes):
                    first = max((kept[one.plan, one.value] for one in wishes), default=day)
                    return replace(self._price(day, [], self.wishes), day=first)
                wishes = [one for one in wishes if (one.plan, one.value) not in kept]
            return self._price(day, wishes, self._with(wishes))

        if self.status == "paused":
            return starting(self.billed_until, waits=False)
        if self.status == "pending" or (self.status == "trialing" and not next_period):
            return starting(min(self.today, self.paid_until), waits=False)
        if not next_period and self._is_upgrade(wanted):
            at_once = starting(self.today, waits=False)
            if not at_once.bill or at_once.bill.total > -0.5:
                return at_once
        return starting(self._next_changeable_day(), waits=True)

    def next_renewal(self, change):
        """The day and amount to quote with a change that is for a running period or the next."""
        calendar = self._calendar([*self._with(change.wishes), *self.rises_to_announce()])
        if change.bill and change.bill.period:
            day = calendar.first_billable(change.bill.period.end)
        else:
            day = calendar.next_period(
                self._next_open_day() if self.status == "paused" else self._next_changeable_day()
            )
        if self.pauses_on and self.pauses_on <= day < self.paused_until:
            return self.renewal_after_pause(change.wishes, day)
        return day, calendar.on(day).terms.amount

    def renewal_after_pause(self, wishes=(), start=None):
        start, day = start or self.pauses_on, max(self.paused_until, self.today)
        pause = Wish("gap", start, (day - start).days, waits=False)
        return day, self._calendar([*self._with(wishes), *self.rises_to_announce(), pause]).on(
            day
        ).terms.amount

    def rises_to_announce(self):
        """What is quoted counts them as if their letters went out today."""
        return [
            replace(wish, counts=True, day=self._first_day_of_price(wish.day, is_rise=True))
            for wish in self.wishes
            if not wish.counts
        ]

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
        planned = self._planned("plan", "seats", "add-on")
        last_day = max(planned.values())
        self._drop({wish: day for wish, day in planned.items() if day == last_day})

    def keep_add_on(self, add_on):
        """Asking for the quantity that is held calls off any change of it."""
        if self.offer and {wish.subject for wish in self.offer.wishes} == {add_on}:
            self.offer = None
        if planned := {wish: day for wish, day in self._planned("add-on").items() if wish.plan == add_on}:
            self._drop(planned)

    def _drop(self, planned):
        kept = self._giving_back_codes([wish for wish in self.wishes if wish not in planned])
        change = self._price(min(planned.values()), [], kept)
        self.wishes, self.to_invoice = kept, change.bill
        self._agree()
        self._reprice(change)
        if self.cancel_on and (unpaid := self._replaceable()):
            self.cancel_on = self.calendar.first_billable(self.calendar.on(unpaid.period.start).end)

    def _giving_back_codes(self, kept):
        """`kept`, less any code that was taken for a move that it leaves out."""
        moves = [wish for wish in self._planned("plan") if wish not in kept]
        new = [wish for wish in kept if wish.kind == "plan" and wish not in self.wishes]
        coming = [*self._planned("plan"), *new, *(self.offer.wishes if self.offer else ())]
        staying = [
            self.held.plan,
            *(wish.plan for wish in coming if wish.kind == "plan" and wish not in moves),
        ]
        unused = [
            wish
            for wish in kept
            if wish.kind == "discount" and wish.value and not any(map(wish.value.is_for, staying))
            if any(wish.value.is_for(move.plan) and wish.day >= move.day for move in moves)
        ]
        for code in list(self.customer.codes_used):
            if any(wish.value == code.discount for wish in unused):
                del self.customer.codes_used[code]
        return [wish for wish in kept if wish not in unused]

    def paid_too_late(self):
        """The upgrade on offer was paid when its price no longer held, so it is asked for again."""
        asked, self.offer = self.offer, None
        wanted = self._calendar(self._with(asked.wishes)).on(asked.day).terms
        owes = any(bill is not self._replaceable() for bill in self.unpaid) or self.paid_until < self.today
        is_behind = owes or self.status == "past_due"
        kinds = {one.kind for one in asked.wishes}
        again = (
            wanted.plan if "plan" in kinds else None,
            wanted.seats if "seats" in kinds else None,
            [(one.plan, one.value) for one in asked.wishes if one.kind == "add-on"],
        )
        moves = [wish.plan for wish, day in self._planned("plan").items() if day < self.paid_until]
        is_stuck = is_behind or any(plan.months != self.held.plan.months for plan in moves)
        if self.status == "suspended" or (is_stuck and self._is_upgrade(self._wanted(*again))):
            return
        if self._wanted(*again) != self.held:
            self.change(self.quote(*again))

    def plans_to_come(self):
        wishes = [*self._planned("plan"), *(self.offer.wishes if self.offer else ())]
        return [wish.plan for wish in wishes if wish.kind == "plan"]

    def _wanted(self, plan, seats, add_ons):
        wanted = held = self.held
        for add_on, number in add_ons:
            wanted = wanted.with_add_on(add_on, number)
        if plan and plan != held.plan:
            wanted = replace(wanted, plan=plan, price=plan.price)
        return replace(wanted, seats=seats or held.seats)

    def _is_upgrade(self, wanted):
        held, plan = self.held, wanted.plan
        if plan.months != held.plan.months:
            ahead = [period for period in self.periods if period.end > self.today]
            return plan.months > held.plan.months and not self.postpaid and self._priced(ahead) == ahead
        adds = any(number > dict(held.add_ons).get(add_on, 0) for add_on, number in wanted.add_ons)
        return (wanted.amount, adds) > (held.amount, False)

    def _price(self, since, wishes, all_wishes):
        """The days that are paid for or owed go back at what they came to, and are billed again."""
        calendar, unpaid = self._calendar(all_wishes), self._replaceable()
        firm = self._priced([period for period in self.periods if not (unpaid and period is unpaid.period)])
        ahead = [(period, day) for period in firm for day in period.billed if since <= day < period.end]
        repriced = {
            (period, day): on
            for period, day in ahead
            if (on := calendar.on(day)).start and on.terms.items != period.billed[day].terms.items
        }
        turns = [
            day
            for (period, day), on in repriced.items()
            if on.terms.plan.months != period.billed[day].terms.plan.months
        ]
        if not turns:
            asked = {
                (period, day, item): on.costs.get(item, 0) - max(self._worth((period, day, item)), 0)
                for (period, day), on in repriced.items()
                for item in on.terms.items | period.billed[day].terms.items
                if on.terms.items.get(item) != period.billed[day].terms.items.get(item)
            }
            return Change(since, wishes, Bill(asked, is_upgrade=True) if asked else None, repriced)
        on = calendar.on(turns[0])
        new = Period(on.start, on.end, dict.fromkeys(days(on.start, on.end), on))
        items = dict.fromkeys(item for bill in self.bills.values() for _period, _day, item in bill.asked)
        slots = [(period, day, item) for period, day in ahead if day >= turns[0] for item in items]
        asked = {key: -max(self._worth(key), 0) for key in slots} | costs_of(new, new.billed)
        until = max(day for _period, day, _item in slots) + DAY
        return Change(
            since,
            wishes,
            Bill(asked, new, is_upgrade=True, handed_in_until=until, was_paid_until=self.paid_until),
            {},
        )

    def _put_in_force(self, change):
        wishes, self.cancel_on = self._giving_back_codes(self._with(change.wishes)), None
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
        self.usage.rates_changed()

    def _reprice(self, change):
        for (period, day), on in change.repriced.items():
            period.billed[day] = on
        if change.bill:
            self.roundings += 2 * count_lines(change.bill.asked)

    # Discounts and free days

    def give_discount(self, percent, periods):
        self._discount(Discount(percent, periods=periods))

    def _discount(self, discount, not_before=date.min):
        """It also takes the place of one that has yet to start."""
        day = max(self._next_open_day(), not_before)
        self.wishes = [wish for wish in self.wishes if wish.kind != "discount" or wish.day <= day]
        self._agree(Wish("discount", day, discount))

    def use_code(self, code, *, at_sign_up=False):
        first = self.calendar.next_period(self._next_open_day())
        terms = self.calendar.on(first).terms
        assert terms.discount == NO_DISCOUNT, "a promo code was taken while a discount runs"
        # In arrears, a code for a plan that was taken within the running period waits for a whole one.
        plan = self.held.plan if self.postpaid and first < self.today else terms.plan
        self.customer.use_code(code, self, plan, at_sign_up=at_sign_up)
        if code.discount.is_for(terms.plan):
            self._discount(code.discount)
        else:
            self._discount(code.discount, max([self.today, *self._planned("plan").values()]))

    def give_free_days(self, number):
        end = self.cancel_on
        ends_with_period = end and self.postpaid and self.calendar.next_period(end) == end
        self._agree(Wish("gift", self._next_open_day(), number, given_on=self.today))
        self.cancel_on = self.calendar.next_period(end) if ends_with_period else end and end + number * DAY
        if end and (unpaid := self._replaceable()):
            self.cancel_on = self.calendar.first_billable(unpaid.period.start)
        self.usage.rates_changed()

    def skip_missed(self):
        self._leave_unbilled(
            self.billed_until, self.calendar.on(self.calendar.first_billable(self.today)).start
        )

    # Prices

    def agree_price(self, price, from_date):
        self._set_price(self.held.plan, price, from_date or self.today, negotiated=True)

    def move_price(self, plan, price, from_date, *, negotiated_too):
        self._forget_prices(plan)
        terms = self._calendar([*self.wishes, *self._unpaid_move(plan)]).on(self._arrives_on(plan)).terms
        coming = list(self._coming_prices(plan))
        is_spared = (terms.negotiated or any(wish.negotiated for wish in coming)) and not negotiated_too
        heading_for = coming[-1].value if coming else terms.price
        if self.live and terms.plan == plan and not is_spared and heading_for != price:
            self._set_price(plan, price, from_date, negotiated=False)

    def told_of_price(self, plan_code, price):
        for wish in self.wishes:
            if not wish.counts and (wish.plan.code, wish.value) == (plan_code, price):
                wish.day, wish.counts = self._first_day_of_price(wish.day, is_rise=True), True
                self._agree()
                return

    def _unpaid_move(self, plan):
        return [
            one for one in (self.offer.wishes if self.offer else ()) if (one.kind, one.plan) == ("plan", plan)
        ]

    def _forget_prices(self, plan):
        """Whoever has left a plan comes back at its price of that day."""
        if plan not in (self.held.plan, *self.plans_to_come()):
            gone = self._coming_prices(plan)
            self.wishes = [wish for wish in self.wishes if wish not in gone]
            self._agree()

    def _arrives_on(self, plan):
        moves = (day for wish, day in self._planned("plan").items() if wish.plan == plan != self.held.plan)
        return next(moves, self.day_in_force())

    def _coming_prices(self, plan):
        rises = [wish for wish in self.wishes if not wish.counts]
        coming = {one: self._calendar_with_pause().day_of(one) for one in self._planned("price")} | {
            one: self._first_day_of_price(one.day, is_rise=True) for one in rises
        }
        return {wish: day for wish, day in coming.items() if wish.plan == plan}

    def _calendar_with_pause(self):
        if not self.pauses_on:
            return self.calendar
        resting = (max(self.paused_until, self.today) - self.pauses_on).days
        return self._calendar([*self.wishes, Wish("gap", self.pauses_on, resting, waits=False)])

    def _first_day_of_price(self, not_before, *, is_rise):
        idle_from = self.billed_until if self.status == "suspended" else self.pauses_on
        if idle_from and not is_rise and idle_from <= max(not_before, self.today):
            # A cut is there whenever the customer comes back.
            return max(not_before, self.today)
        day = max(not_before, self.today + NOTICE_OF_A_RISE) if is_rise else not_before
        earliest = self._next_changeable_day()
        if is_rise and self.pauses_on:
            return self._calendar_with_pause().next_period(max(day, earliest))
        # A first period begins on the day that it is paid.
        is_first = self.status == "pending" and day <= self.today
        return earliest if is_first or day <= earliest else self.calendar.next_period(day)

    def _paid_ahead(self, start):
        """The last bill, if its period begins on this day and nothing was given back for it."""
        last = [period for period in self.periods[-1:] if self.today < period.start == start]
        if any(period in last for bill in self.bills.values() for period, _day, _item in bill.given_back):
            return None
        return next((bill for bill in self.bills.values() if bill.period in last), None)

    def _set_price(self, plan, price, from_date, *, negotiated):
        coming = self._coming_prices(plan)
        final = [day for day in coming.values() if day < self._next_open_day() and not self._paid_ahead(day)]
        coming = {wish: day for wish, day in coming.items() if day not in final}
        arrives_on = max([self._arrives_on(plan), *final])
        kept = [wish for wish in self.wishes if wish not in coming]
        held = self._calendar([*kept, *self._unpaid_move(plan)]).on(arrives_on).terms.price
        not_before, is_rise = max(from_date, arrives_on), price > held
        start = self._first_day_of_price(not_before, is_rise=is_rise)
        # Only a deal can be given in steps.
        gone = [one for one, day in coming.items() if day >= start or not (negotiated and one.negotiated)]
        is_alike = [(one.value, one.negotiated) for one in gone] == [(price, negotiated)]
        if is_alike and start in (coming[gone[0]], gone[0].day):
            return
        self.wishes = [wish for wish in self.wishes if wish not in gone]
        self._agree()
        if outdated := [day for day in self.days_on_other_terms() if day < self._next_open_day()]:
            self._take_back(self._paid_ahead(outdated[0]))
        if not is_rise:
            start = self._first_day_of_price(not_before, is_rise=False)
        self._agree(Wish("price", start, price, plan=plan, negotiated=negotiated, counts=not is_rise))
