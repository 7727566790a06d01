"""Cancelling, pausing, and coming back."""

from datetime import date

from .books import PAST, Books, Period
from .terms import DAY, days

LONGEST_PAUSE = 90 * DAY


class Endings(Books):
    def cancel(self, *, at_once=False):
        if not self.live or (self.cancel_on and not at_once):
            self.offer = None
            return
        last_day = self.today if at_once else max(self._paid_through(), self.today)
        if last_day <= self.today:
            self.usage.stop()
        self.offer, self.cancel_on = None, min(last_day, self.cancel_on or last_day)
        if self.cancel_on > self.today:
            self._withdraw_renewals()
            return
        self.served = self.status in ("active", "paused") and not at_once
        if not at_once:
            self._credit_paid_days()

    def cancel_now(self, unused_days):
        if unused_days != "keep":
            self._credit_days_left()
        self.cancel(at_once=True)

    def resume(self):
        self.cancel_on = None

    def pause(self, until):
        if not self.pauses_on:
            start = self.cancel_on or self._paid_through() if self.postpaid else self._next_open_day()
            start = self.calendar.next_period(start) if self.postpaid else start
            owes = not self.postpaid and self.paid_until < max(start, self.today)
            assert self.held.plan.can_pause, "its plan cannot be paused"
            assert self.status == "active", f"it was paused while {self.status}"
            assert not owes, "a debt was paused"
            assert (self.reason, self.since) != ("pause_ended", start), (
                "it was paused again with no period paid for"
            )
            self.pauses_on, self.offer = start, None
            self._withdraw_renewals()
        assert max(self.pauses_on, self.today) < until <= self.pauses_on + LONGEST_PAUSE, (
            "a pause of a wrong length"
        )
        self.paused_until, self.cancel_on = until, None

    def end_pause(self):
        if self.status == "paused":
            self.paused_until = self.today
        else:
            self.pauses_on = self.paused_until = None

    def fit_pause(self):
        """A planned pause begins when the days paid for or given run out, and gives way to a planned end."""
        if self.pauses_on and self.status != "paused":
            self.pauses_on = self.calendar.next_period(max(self.pauses_on, self.billed_until))
            if (
                (self.cancel_on or date.min) > self.today
                or self.pauses_on >= self.paused_until
                or self.status not in ("active", "past_due")
            ):
                self.pauses_on = self.paused_until = None

    def moved(self, status, reason, *, keeps_anchor):
        if reason in ("dunning", "trial_ended", "lapsed", "retention") and status != "active":
            assert any(bill.is_open for bill in self.bills.values()), f"{status} with nothing unpaid"
        if reason == "trial_ended":
            assert self.calendar.first_billable(self.first) <= self.today, "the trial ended early"
        if status not in ("active", "past_due"):
            self.usage.stop()
        if status == "cancelled":
            self._giving_back_codes([wish for wish in self.wishes if wish not in self._planned("plan")])
            self._end(by_choice=reason in ("customer", "staff"))
            self.never_began = not self.periods
        elif status == "paused":
            assert (self.pauses_on or date.max) <= self.today, (
                "it was paused before the days paid for had run out"
            )
            self.offer = None
        elif self.status == "paused":
            assert self.paused_until <= self.today, "a pause ended early"
            if self.billed_until < self.today:
                self._leave_unbilled(self.billed_until, self.today)
            self.days_closed |= set(days(self.pauses_on, self.today))
            self.pauses_on = self.paused_until = None
        elif status == "active":
            if self.status == "suspended":
                self.usage.let_wait()
            self._restore(keeps_anchor)
        elif status == "suspended" and self.postpaid and self.billed_until < self.today:
            # The last invoice is for all the days used, however many periods they make.
            last = self.unpaid[-1]
            more = self._bill_days(self.billed_until, self.today, into=last.period)
            last.asked |= more.asked
        if status in ("active", "past_due") and self.status not in ("active", "past_due"):
            self.usage.start()
        self.status, self.reason, self.since, self.settled = status, reason, self.today, []
        self.fit_pause()

    def _paid_through(self):
        if self.postpaid and self.status in ("active", "past_due"):
            if self.today < self.billed_until:
                return self.billed_until
            return min(
                self.calendar.on(self.calendar.first_billable(self.today)).end, self.pauses_on or date.max
            )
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
                    if period.start <= self.today and not bill.is_upgrade:
                        self.usage.stop()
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
            used_until = min(self.cancel_on, self.pauses_on or date.max)
            assert self.status in ("suspended", "paused") or self.billed_until >= used_until, (
                "days used were not billed"
            )
            return
        self._withdraw_renewals()
        served = by_choice and self.served and self.status != "suspended"
        paid_until = self.paid_until
        for bill in list(self.bills.values()):
            last_day = max(day for _period, day, _item in bill.asked)
            if bill.is_open and last_day != PAST and not (served and last_day < paid_until):
                self._void(bill)

    def _restore(self, keeps_anchor):
        was_waived = bool(self.settled) and self.settled[-1][1] is None
        paid = [(bill, day) for bill, day in self.settled if not bill.is_open and (day or not was_waived)]
        if was_waived and self.settled[-1][0].period in self.periods:
            paid = []
        money_date = (
            self.today if was_waived else max((day or self.today for _bill, day in paid), default=self.today)
        )
        cut_off = self.status == "suspended" and money_date >= self.since
        if cut_off:
            self.days_closed |= set(days(self.since + DAY, self.today))
        standing = [bill for bill, _day in paid if bill in self.bills.values()]
        bills = [bill for bill in standing if bill.period in self.periods and not self.postpaid]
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
            fits = fits and not any(
                wish.kind in ("plan", "seats", "add-on") and not wish.waits and wish.day >= last.end
                for wish in self.wishes
            )
            if self.status == "pending" or (cut_off and anew and fits):
                self._start_late(bill)
        if cut_off and self.billed_until < self.today:
            self._leave_unbilled(self.billed_until, self.today)
        if self.status == "suspended" and self.cancel_on and not self.postpaid:
            self.cancel_on = max(self.cancel_on, self.paid_until)

    def _start_late(self, bill):
        """It buys as many whole periods from today as it billed, for the same money."""
        old = bill.period
        self._leave_unbilled(
            old.start if old is self.periods[-1] else self.billed_until, self.today, "late start"
        )
        self.periods.remove(old)
        new, day = Period(self.today, self.today, {}), self.today
        chain = dict.fromkeys([bill, *(one for one in self.bills.values() if one.period is old)])
        for start in sorted({on.start for on in old.billed.values()}):
            on = self.calendar.on(self.calendar.first_billable(day))
            was = [day for day, billed in old.billed.items() if billed.start == start]
            months = old.billed[was[0]].terms.plan.months
            assert on.terms.plan.months == months, "a late payment bought a period of another length"
            bought = days(on.start, on.end)
            for parts in (parts for one in chain for parts in (one.asked, one.given_back, one.given)):
                for item in dict.fromkeys(key[2] for key in parts if key[0] is old):
                    amount = sum(parts.pop((old, one, item), 0) for one in was)
                    parts |= {(new, one, item): amount / len(bought) for one in bought}
            new.billed |= dict.fromkeys(bought, on)
            new.end = day = on.end
        for one in self.bills.values():
            one.period = new if one.period is old else one.period
        self.periods.append(new)
        self.reached = new.end
