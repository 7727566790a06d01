"""What the billed days should cost, less what was billed for them. Nothing here writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby, pairwise

from billing.rebill import handing_in
from customers.batch import Account
from invoices import accruals, lines, receivables
from invoices.lines import Line
from invoices.models import Accrual, Invoice, InvoiceLine, Receivable
from subscriptions import agreements, catalogue
from subscriptions.cycle import Span
from subscriptions.models import Period, Plan, Status, Subscription
from subscriptions.rating import Rate, Schedule, rate, rate_all


@dataclass
class Difference:
    subscription: Subscription
    # For days that are paid for or already owed: back at what they came to, and again at the new rate.
    lines: list[Line] = field(default_factory=list)
    # Set when a plan with another interval takes the place of those days.
    new_period: Period | None = None
    # An unpaid invoice for days still to come that no longer says what they cost.
    outdated: Invoice | None = None

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines)

    def __bool__(self) -> bool:
        return bool(self.lines or self.outdated)


@dataclass(frozen=True)
class _Billed:
    """Days of one item that one charge was the last to price. With no charge, the add-on was not billed for them."""

    period: Period
    charge: Accrual | None
    rate: Rate
    days: Span

    @property
    def add_on(self) -> Plan | None:
        return self.rate.plan if self.rate.plan.is_add_on else None


def plan(
    account: Account,
    subscription: Subscription,
    *,
    since: date | None = None,
    schedule: Schedule | None = None,
) -> Difference:
    """Days before `since`, by default today, stay as they were billed. For a preview, give a `schedule`.

    Rates are compared, not amounts: a refund or a write-off is a decision, and is never billed again.
    """
    agreed, difference = schedule or agreements.schedule(account, subscription), Difference(subscription)
    ahead = Span(since or account.today, date.max)
    unpaid = _replaceable(account, subscription)
    firm = [p for p in agreements.periods(account, subscription) if not (unpaid and p is unpaid[0])]
    billed = [piece for period in firm for piece in _billed(account, agreed, period, ahead)]
    if turn := _first_day_on_another_interval(agreed, billed):
        span = next(rate(agreed, agreed.period_around(turn))).span
        period = Period(subscription_id=subscription.id, start=span.start, end=span.end)
        handed_in = [(piece, days) for piece in billed if (days := piece.days.within(Span(turn, date.max)))]
        difference.lines = [line for piece, days in handed_in for line in _unused(account, piece, days)]
        difference.lines += [
            lines.for_days(account, stretch, period.id) for stretch in rate_all(agreed, span)
        ]
        difference.new_period = period
    else:
        difference.lines = [line for piece in billed for line in _repriced(account, agreed, piece)]
    difference.lines = handing_in.by_vat_rate(account, difference.lines)
    if unpaid and (turn or _is_outdated(account, subscription, agreed, *unpaid)):
        difference.outdated = unpaid[1]
    return difference


def is_replaceable(account: Account, subscription: Subscription, period: Period, invoice: Invoice) -> bool:
    """Whether a change of terms may replace this unpaid invoice: the last one, for days that have not begun."""
    not_started = period.start >= account.today or subscription.status in (Status.PENDING, Status.TRIALING)
    return (
        not_started
        and period is agreements.periods(account, subscription)[-1]
        and invoice.receivable.reason != Receivable.Reason.UPGRADE
        and subscription.status != Status.PAST_DUE
    )


def next_open_day(account: Account, subscription: Subscription) -> date:
    """The first day that is neither paid for nor owed."""
    unpaid = _replaceable(account, subscription)
    return unpaid[0].start if unpaid else subscription.billed_until


def next_changeable_day(account: Account, subscription: Subscription) -> date:
    """The start of the next period that has neither begun nor been paid for."""
    agreed, day = agreements.schedule(account, subscription), next_open_day(account, subscription)
    if subscription.status == Status.PAUSED and subscription.paused_until:
        return subscription.paused_until
    if subscription.status == Status.PENDING or day < subscription.billed_until or account.today < day:
        return agreed.period_from(day)
    # The days of a postpaid period are used before it is billed.
    begun = account.today > day or subscription.is_postpaid
    return agreed.period_from(agreed.period_around(account.today).end if begun else day)


def has_granted_days(account: Account, subscription: Subscription) -> bool:
    """Whether a period that has not run out is free because its invoice was voided."""
    ahead = (period for period in agreements.periods(account, subscription) if period.end > account.today)
    return any(not accruals.uncancelled(account.find(Accrual, period_id=period.id)) for period in ahead)


def _replaceable(account: Account, subscription: Subscription) -> tuple[Period, Invoice] | None:
    last = receivables.unpaid_periods(account, subscription)[-1:]
    return next((pair for pair in last if is_replaceable(account, subscription, *pair)), None)


def _is_outdated(
    account: Account, subscription: Subscription, agreed: Schedule, period: Period, invoice: Invoice
) -> bool:
    if subscription.status == Status.PENDING and invoice.by_transfer != subscription.by_transfer:
        return True
    for piece in _billed(account, agreed, period, period.span):
        if (
            sum(
                stretch.span.days
                for stretch in rate(agreed, piece.days, piece.add_on)
                if stretch.rate == piece.rate
            )
            < piece.days.days
        ):
            return True
    return False


def _billed(account: Account, agreed: Schedule, period: Period, days: Span) -> Iterator[_Billed]:
    """The base plan's pieces, then each add-on's."""
    if not (wanted := period.span.within(days)):
        return
    rows = account.find(Accrual, period_id=period.id)
    if not accruals.uncancelled(rows):
        # Its invoice was voided, so these days are free on any terms.
        return
    charges = [row for row in rows if row.reason == Accrual.Reason.CHARGE and row.plan_id]
    priced = list(_pieces([row for row in charges if not row.is_add_on], wanted))
    yield from (_Billed(period, row, accruals.rate_of(account, row), span) for row, span in priced if row)
    once_billed = (catalogue.plan(account, row.add_on_id) for row in charges if row.add_on_id)
    for add_on in dict.fromkeys([*once_billed, *agreed.add_ons]) if any(row for row, _span in priced) else ():
        for row, span in _pieces([row for row in charges if row.add_on_id == add_on.id], wanted):
            yield _Billed(period, row, accruals.rate_of(account, row) if row else Rate(add_on, 0, 0), span)


def _pieces(charges: Sequence[Accrual], days: Span) -> Iterator[tuple[Accrual | None, Span]]:
    edges = {day for row in charges for day in (row.start, row.end) if days.start < day < days.end}
    pieces = [Span(*pair) for pair in pairwise([days.start, *sorted(edges), days.end])]
    for charge, own in groupby(pieces, key=lambda piece: _last_covering(charges, piece)):
        first, *rest = own
        yield charge, Span(first.start, (rest or [first])[-1].end)


def _last_covering(charges: Sequence[Accrual], days: Span) -> Accrual | None:
    return next((charge for charge in reversed(charges) if charge.span.within(days)), None)


def _first_day_on_another_interval(agreed: Schedule, billed: Sequence[_Billed]) -> date | None:
    for piece in billed:
        for stretch in rate(agreed, piece.days):
            if not (piece.add_on or stretch.rate.plan.renews_like(piece.rate.plan)):
                return stretch.span.start
    return None


def _repriced(account: Account, agreed: Schedule, piece: _Billed) -> Iterator[Line]:
    for stretch in rate(agreed, piece.days, piece.add_on):
        if stretch.rate != piece.rate:
            yield from _unused(account, piece, stretch.span)
            yield lines.for_days(account, stretch, piece.period.id, InvoiceLine.Kind.UPGRADE)


def _unused(account: Account, piece: _Billed, days: Span) -> Iterator[Line]:
    """Days that staff's credit paid for are handed in at their price, or the customer would lose that credit."""
    if charge := piece.charge:
        rows = handing_in.rows_of(account, charge)
        worth = accruals.worth([row for row in rows if row.reason != Accrual.Reason.GIVEN], days)
        if charge.quantity or worth > 0:
            yield lines.for_unused_days(account, charge, piece.rate, days, max(worth, 0))
