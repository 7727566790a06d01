"""A whole subscription: what happens to its invoices, on top of its changes and endings."""

from dataclasses import replace
from datetime import date

from .books import PAST, Bill, count_lines
from .changes import Change, Changes
from .endings import Endings
from .terms import BASE, days


class Subscription(Changes, Endings):
    # What staff do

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
            new = self.bills.setdefault(
                reissued_as, replace(bill, asked={}, given_back={}, given={}, refunded=0, given_up=0)
            )
            new.asked |= {key: new.asked.get(key, 0) + amount for key, amount in asked.items()}
            new.written_off, new.is_reissued, bill.is_reissued = False, False, True
            self.roundings += 2 * count_lines(asked)
        else:
            self.settled.append((bill, None))
        self.refunded(invoice, balance)
        bill.given_up += balance
        bill.is_open, bill.written_off = False, True
        if cancel:
            self._cancel_over(bill, refunded=False)

    # Outside facts

    def invoiced(self, invoice, kind, *, with_usage):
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
        usage = {(reading, PAST, BASE): amount for reading, amount in self.usage.take()} if with_usage else {}
        if kind == "usage":
            self.bills[invoice], self.usage_billed_on = Bill(usage), self.today
            return
        if kind == "renewal" and not with_usage:
            self.usage.stop_waiting()
        self.fit_pause()
        start = self.billed_until
        end = self.calendar.on(start).end
        if self.postpaid:
            end = min(end, self.today, self.cancel_on or date.max)
        while kind == "renewal" and (following := self.calendar.first_billable(end)) <= self.today:
            end = self.calendar.on(following).end
        assert start < end, "days were invoiced that have not been used"
        assert not self.days_closed & set(days(start, end)), "days with no access were invoiced"
        assert start < (self.pauses_on or date.max), "days of a pause were invoiced"
        self.bills[invoice] = self._bill_days(start, end)
        self.bills[invoice].asked |= usage

    def passed_without_invoice(self, name):
        self.fit_pause()
        start = self.billed_until
        assert start < (self.pauses_on or date.max), "days of a pause were taken for a period"
        bill = self.bills[name] = self._bill_days(start, self.calendar.on(start).end)
        bill.is_open = False
        assert not bill.total, "days that cost something got no invoice"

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
            self.paid_by_given_credit(invoice, sum(asked.bill.given.values()))
            assert abs(change.bill.total - asked.bill.total) < 1, (
                "an upgrade was sold at a price that is stale"
            )
            self._put_in_force(change)
            waited = change.bill.worth(until=self.today)
            self._give_back(change.bill, min(waited, change.bill.total), until=self.today)
        if (bill := self.bills.get(invoice)) and bill.is_open:
            bill.is_open, self.paid_on = False, self.today
            self.settled.append((bill, money_date))

    def reopened(self, invoice):
        self.bills[invoice].is_open = True

    def refunded(self, invoice, amount):
        bill = self.bills.get(invoice) or self.offer.bill
        bill.refunded += amount
        self._give_back(bill, amount)

    def paid_by_given_credit(self, invoice, in_all):
        bill = self.bills.get(invoice) or self.offer.bill
        self._spread(bill, bill.given, in_all - round(sum(bill.given.values())))

    def refund_ends_access(self, invoice, *, is_void=False):
        if self.live:
            bill = self.bills.get(invoice) or self.offer.bill
            self._cancel_over(bill, refunded=not (is_void or bill.is_open or bill.written_off))
