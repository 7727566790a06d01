"""Which days an old invoice is for, and tying it to the subscription so that they are not billed again."""

from datetime import timedelta

from django.db.models import Q

from backfills.history.files import InvoiceRow
from core.refusals import Refusal
from core.workdays import DAY
from customers.batch import Account, Batch
from invoices.models import Invoice
from subscriptions import holdings, renewal, terms
from subscriptions.cycle import Cycle, Span
from subscriptions.models import Period, Status, Subscription

_AS_ONE_OFF = "or clear its plan and period to take it as a one-off"


def place(account: Account, row: InvoiceRow, *, is_open: bool) -> tuple[Span | None, Subscription | None]:
    """The invoice's days, and the subscription whose billing it takes part in. Raises `Refusal`."""
    subscription = None if row.status == "void" else _subscription(account, row)
    span = _span(account, row, subscription)
    if not subscription:
        return span, None
    if not span:
        if is_open:
            raise Refusal("period_start is empty, and an unpaid invoice for a plan needs it.")
        return None, None
    _check_not_billed(account, subscription, span)
    if span.end <= subscription.billed_until:
        # Tied to a prepaid subscription that no longer renews, the debt would be voided or never asked for.
        can_chase = subscription.is_postpaid or (subscription.is_running and not subscription.cancel_on)
        return span, subscription if is_open and can_chase else None
    if not (subscription.is_live or is_open):
        return span, None
    if span.start != subscription.billed_until or subscription.status == Status.PENDING:
        raise Refusal(
            f"It covers {span.start} to {span.last_day}, but the subscription is next billed from "
            f"{subscription.billed_until}. Correct the period, or paid_until in the subscriber file."
        )
    if not subscription.is_live or span.end > (subscription.cancel_on or span.end):
        raise Refusal(f"The subscription ends before these days do. Make the invoice void, {_AS_ONE_OFF}.")
    if not is_open and subscription.status in (Status.TRIALING, Status.SUSPENDED):
        raise Refusal(
            f"It is paid, but the subscription is {subscription.status}. Correct the subscriber file."
        )
    if (
        is_open
        and not subscription.is_postpaid
        and span.end > renewal.upcoming(account, subscription).span.end
    ):
        raise Refusal(
            "It is unpaid, and covers more than one period of its plan. Give it a plan of that length."
        )
    return span, subscription


def tie(account: Account, subscription: Subscription, invoice: Invoice, span: Span) -> None:
    # An upgrade gives credit for unused days at this price, so it must be what was really billed.
    price = invoice.total // subscription.quantity
    billed = terms.Terms(holdings.plan(account, subscription.plan_id), subscription.quantity, price)
    terms.add_period(account, subscription, billed, span, span.days).invoice_id = invoice.id
    subscription.billed_until, subscription.touched_at = max(subscription.billed_until, span.end), account.now


def lookalike(account: Account, row: InvoiceRow, *, is_open: bool) -> Subscription | None:
    """A subscription that this invoice, which names no plan, may really be a renewal of."""
    for subscription in holdings.live_subscriptions(account):
        unbilled_days = bool(row.period_end and row.period_end > subscription.paid_until)
        if unbilled_days or (is_open and row.total == terms.current(account, subscription).amount):
            return subscription
    return None


def _subscription(account: Account, row: InvoiceRow) -> Subscription | None:
    if row.plan:
        own = [
            one for one in account.rows(Subscription) if row.plan.id in (one.plan_id, one.imported_plan_id)
        ]
        return max(own, key=lambda one: (one.is_live, one.id), default=None)
    alike = [
        one
        for one in holdings.live_subscriptions(account)
        if (row.period_start, row.total) == (one.billed_until, terms.current(account, one).amount)
    ]
    return alike[0] if len(alike) == 1 else None


def _span(account: Account, row: InvoiceRow, subscription: Subscription | None) -> Span | None:
    """Files give a period's end as its last day or as the day after. The one that makes whole periods wins."""
    start, end = row.period_start, row.period_end
    if not start:
        if end:
            raise Refusal("period_end is given with no period_start.")
        return None
    grids = [terms.cycle(account, subscription)] if subscription else []
    grids += [Cycle(row.plan.interval, row.plan.interval_count, start, start.day)] if row.plan else []
    grids = [grid for grid in grids if grid.around(start).start == start]
    if not end:
        if not grids:
            raise Refusal("period_end is empty, and no plan gives the period's length.")
        return grids[0].around(start)
    for grid in (*grids, Cycle("month", 1, start, start.day)):
        for boundary in (end, end + DAY):
            if start < boundary == grid.around(boundary).start:
                return Span(start, boundary)
    return Span(start, end + timedelta(days=start == end))


def _check_not_billed(account: Account, subscription: Subscription, span: Span) -> None:
    account.batch.once(_load_periods)
    for period in holdings.periods(account, subscription):
        if period.start < span.end and span.start < period.end:
            other = account.get(Invoice, period.invoice_id).number if period.invoice_id else None
            holder = f"on invoice {other}" if other else "recorded here"
            raise Refusal(
                f"The days from {period.start} are already {holder}. Leave the row out, {_AS_ONE_OFF}."
            )


def _load_periods(batch: Batch) -> None:
    batch.load(Period, Q(superseded=False))
