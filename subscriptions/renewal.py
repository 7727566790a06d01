"""Invoicing a subscription's next period. Dunning decides when."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, timedelta

from django.utils.translation import gettext_lazy as _

from core.models import load_workdays
from core.phrases import phrase
from customers import seller
from customers.batch import Account
from invoices import ledger
from invoices.models import Invoice
from subscriptions import holdings, terms
from subscriptions.cycle import Span
from subscriptions.models import Collection, Period, PlanChange, Reason, Status, Subscription

ARREARS_TERM = timedelta(days=10)
WORKING_DAYS_TO_TRANSFER = 5

GRANTED = phrase("period.granted", _("“%(plan)s”: no charge from %(start_date)s until %(end_date)s."))


@dataclass(frozen=True)
class Renewal:
    terms: terms.Terms
    span: Span
    whole_days: int

    @property
    def amount(self) -> int:
        return self.terms.amount_for(self.span, self.whole_days)


def upcoming(account: Account, subscription: Subscription) -> Renewal:
    """The first days that no invoice covers: a whole period, or what is left of one."""
    start = subscription.billed_until
    held, whole = terms.on(account, subscription, start)
    end = min(whole.end, subscription.cancel_on or whole.end) if subscription.is_postpaid else whole.end
    return Renewal(held, Span(start, end), whole.days)


def not_before_previous_period(
    account: Account, subscription: Subscription, day: date, renewal_date: date
) -> date:
    """With short periods, an invoice or reminder waits for the period before its own to start."""
    for period in holdings.periods(account, subscription):
        if period.end == renewal_date:
            return max(day, period.start)
    return max(day, terms.cycle(account, subscription).before(renewal_date).start)


def invoice_date(account: Account, subscription: Subscription, link_lead_days: int = 0) -> date:
    if subscription.is_postpaid:
        return upcoming(account, subscription).span.end
    leads = {Collection.LINK: link_lead_days, Collection.TRANSFER: account.customer.invoice_lead_days}
    lead = timedelta(days=leads.get(Collection(subscription.collection), 0))
    start = subscription.billed_until
    return not_before_previous_period(account, subscription, start - lead, start)


def due_date(account: Account, subscription: Subscription, wanted: date, *, late: bool) -> date:
    if not subscription.by_transfer:
        return max(wanted, account.today)
    workdays = account.batch.shared(load_workdays)
    earliest = workdays.after(account.today, WORKING_DAYS_TO_TRANSFER) if late else account.today
    return workdays.on_or_after(max(wanted, earliest))


def bill_in_advance(
    account: Account, subscription: Subscription, *, is_debt: bool = True, due: date | None = None
) -> Invoice:
    renewal = upcoming(account, subscription)
    late = account.today > invoice_date(account, subscription) or account.today >= renewal.span.start
    due = due or due_date(account, subscription, renewal.span.start, late=late)
    period = terms.add_period(account, subscription, renewal.terms, renewal.span, renewal.whole_days)
    return _bill(account, subscription, [period], due, is_debt)


def bill_in_arrears(account: Account, subscription: Subscription, until: date) -> Invoice:
    """Invoice the days used, each at the terms that held that day."""
    record_days_used(account, subscription, until)
    used = [
        p for p in holdings.periods(account, subscription) if subscription.billed_until <= p.start < until
    ]
    due = due_date(account, subscription, until + ARREARS_TERM, late=account.today > until)
    return _bill(account, subscription, used, due, is_debt=True)


def record_days_used(account: Account, subscription: Subscription, until: date) -> None:
    """Fix the terms of a postpaid subscription's days up to `until`, before those terms change."""
    day = max(
        [subscription.billed_until, *(period.end for period in holdings.periods(account, subscription))]
    )
    while day < until:
        held, whole = terms.on(account, subscription, day)
        span = Span(day, min(whole.end, until))
        day = terms.add_period(account, subscription, held, span, whole.days).end


def _bill(
    account: Account, subscription: Subscription, periods: list[Period], due: date, is_debt: bool
) -> Invoice:
    span = Span(periods[0].start, periods[-1].end)
    invoice = ledger.issue(
        account,
        title=terms.title(account, holdings.plan(account, periods[-1].plan_id), span),
        lines=[terms.line(account, terms.of_period(account, p), p.span, p.whole_days) for p in periods],
        due_date=due,
        by_transfer=subscription.by_transfer,
        is_debt=is_debt,
    )
    for period in periods:
        period.invoice_id = invoice.id
    subscription.billed_until = span.end
    subscription.discount_periods = max(subscription.discount_periods - 1, 0)
    return invoice


def reissuable(account: Account, subscription: Subscription) -> list[Period]:
    """The unpaid renewal, if it is for days still to come: the one invoice that a change of terms may replace."""
    not_started = subscription.status in (Status.PENDING, Status.TRIALING)
    changes = {change.invoice_id for change in account.rows(PlanChange)}
    return [
        period
        for period in holdings.unpaid_periods(account, subscription)
        if (period.start >= account.today or not_started)
        and period.end == subscription.billed_until
        and period.invoice_id not in changes
        and subscription.status != Status.PAST_DUE
    ]


def next_changeable_day(account: Account, subscription: Subscription) -> date:
    """The start of the next period that has neither begun nor been paid for."""
    behind = account.today > subscription.billed_until and subscription.status != Status.PENDING
    if behind or (subscription.is_postpaid and account.today == subscription.billed_until):
        return terms.on(account, subscription, account.today)[1].end
    return min([subscription.billed_until, *(period.start for period in reissuable(account, subscription))])


def paid_through(account: Account, subscription: Subscription) -> date:
    """`paid_until`, or later if paid days were handed in for a longer period that is not paid yet."""
    handed_in = (
        change.covers_until
        for change in holdings.changes(account, subscription, PlanChange.State.APPLIED)
        if any(
            period.invoice_id == change.invoice_id
            for period in holdings.unpaid_periods(account, subscription)
        )
    )
    return max([subscription.paid_until, *filter(None, handed_in)])


@contextmanager
def reissuing(
    account: Account, subscription: Subscription, start: date, *, again: bool = True
) -> Iterator[None]:
    """Void an unpaid renewal from `start` on and, after the block has changed the terms, issue it again with
    the same due date. If the seller is incomplete, it is left to dunning to issue like any late renewal."""
    periods = [period for period in reissuable(account, subscription) if period.start >= start]
    voided = [withdraw(account, subscription, period, Reason.CHANGED) for period in periods]
    yield
    # A payment for an upgrade comes through here, and must be booked whatever the seller lacks.
    if not (voided and again) or seller.gap(account.batch, by_transfer=subscription.by_transfer):
        return
    for invoice in voided:
        bill_in_advance(
            account, subscription, is_debt=invoice.is_debt, due=max(invoice.due_date, account.today)
        )


def withdraw(account: Account, subscription: Subscription, period: Period, reason: str) -> Invoice:
    """Void the unpaid invoice for the last period billed in advance, as if it had not been billed yet."""
    assert period.invoice_id
    assert period.end == subscription.billed_until
    invoice = account.get(Invoice, period.invoice_id)
    still_paid_for = paid_through(account, subscription)
    ledger.void(account, invoice, reason)
    period.superseded = True
    subscription.billed_until = period.start
    subscription.touched_at = account.now
    if period.discount_percent and period.discount_percent == subscription.discount_percent:
        subscription.discount_periods += 1
    if period.start < still_paid_for < period.end:
        grant(account, subscription, still_paid_for)
    return invoice


def move_anchor(account: Account, subscription: Subscription, day: date, *, instead_of: date) -> None:
    """Renew on `day` and count from it. Changes planned for the old renewal date or later keep to the boundaries."""
    subscription.anchor, subscription.anchor_day, subscription.touched_at = day, day.day, account.now
    replan(account, subscription, instead_of, day)


def replan(account: Account, subscription: Subscription, old: date, new: date) -> None:
    """The period that was to start on `old` now starts on `new`."""
    grid = terms.cycle(account, subscription)
    for change in holdings.changes(account, subscription, PlanChange.State.PLANNED):
        if change.effective_date == old:
            change.effective_date = new
        elif change.effective_date > old:
            change.effective_date = max(new, grid.before(change.effective_date).end)


def grant(account: Account, subscription: Subscription, until: date) -> None:
    """Serve the days up to `until` for nothing."""
    span = Span(subscription.billed_until, until)
    free = replace(terms.current(account, subscription), price=0)
    start = max([span.start, *(period.end for period in holdings.periods(account, subscription))])
    for recorded in holdings.periods(account, subscription):
        if span.start <= recorded.start < until:
            if recorded.end > until:
                held, rest = terms.of_period(account, recorded), Span(until, recorded.end)
                terms.add_period(account, subscription, held, rest, recorded.whole_days)
                recorded.end = until
            recorded.price = 0
    if start < until:
        terms.add_period(account, subscription, free, Span(start, until), (until - start).days)
    if subscription.paid_until == subscription.billed_until:
        subscription.paid_until = until
    subscription.billed_until, subscription.touched_at = until, account.now
    account.record(GRANTED, plan=free.plan.name, start_date=span.start, end_date=until)
