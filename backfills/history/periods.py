"""Which days an old invoice is for, and tying it to the subscription so that they are not billed again."""

from datetime import timedelta

from django.db.models import Q

from backfills.history.files import InvoiceRow
from core.refusals import Refusal
from core.workdays import DAY
from customers.batch import Account, Batch
from invoices.models import Accrual, Invoice, Receivable
from subscriptions import agreements, rating, states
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
        and span.end > agreements.upcoming(account, subscription).span.end
    ):
        raise Refusal(
            "It is unpaid, and covers more than one period of its plan. Give it a plan of that length."
        )
    return span, subscription


def still_serving(account: Account, row: InvoiceRow, span: Span | None) -> Subscription | None:
    """The subscription that has some of these days yet to serve."""
    subscription = _subscription(account, row) if span and span.end > account.today else None
    return subscription if subscription and subscription.is_live else None


def add_period(account: Account, subscription: Subscription, span: Span) -> Period:
    """It takes the place of any days that were known only as paid for elsewhere."""
    for guessed in agreements.periods(account, subscription):
        if not guessed.span.within(span):
            continue
        if span.end < guessed.end:
            guessed.start = span.end
        elif guessed.start < span.start:
            guessed.end = span.start
        else:
            guessed.superseded = True
    return account.add(Period(subscription_id=subscription.id, start=span.start, end=span.end))


def lookalike(account: Account, row: InvoiceRow, *, is_open: bool) -> Subscription | None:
    """A subscription that this invoice, which names no plan, may really be a renewal of."""
    for subscription in states.live_subscriptions(account):
        unbilled_days = bool(row.period_end and row.period_end > subscription.paid_until)
        if unbilled_days or (is_open and row.total in _prices(account, subscription)):
            return subscription
    return None


def _prices(account: Account, subscription: Subscription) -> tuple[int, int]:
    """Of a period: in full, and with any discount."""
    return agreements.held(account, subscription).amount, agreements.upcoming(
        account, subscription
    ).rate.amount


def _subscription(account: Account, row: InvoiceRow) -> Subscription | None:
    if row.plan:
        own = [
            one for one in account.rows(Subscription) if row.plan.id in (one.plan_id, one.imported_plan_id)
        ]
        return max(own, key=lambda one: (one.is_live, one.id), default=None)
    alike = [
        one
        for one in states.live_subscriptions(account)
        if row.period_start == one.billed_until and row.total in _prices(account, one)
    ]
    return alike[0] if len(alike) == 1 else None


def _span(account: Account, row: InvoiceRow, subscription: Subscription | None) -> Span | None:
    """Files give a period's end as its last day or as the day after. The one that makes whole periods wins."""
    start, end = row.period_start, row.period_end
    if not start:
        if end:
            raise Refusal("period_end is given with no period_start.")
        return None
    grids = [agreements.schedule(account, subscription).on(start).cycle] if subscription else []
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
    stated = {receivable.period_id: receivable for receivable in account.rows(Receivable)}
    charged = {row.period_id for row in account.rows(Accrual) if row.invoice_id}
    for period in agreements.periods(account, subscription):
        if period.span.within(span) and (period.id in stated or period.id in charged):
            own = account.find(Invoice, receivable_id=stated[period.id].id) if period.id in stated else []
            holder = f"on invoice {own[-1].number}" if own else "recorded here"
            raise Refusal(
                f"The days from {period.start} are already {holder}. Leave the row out, {_AS_ONE_OFF}."
            )
    agreed = agreements.schedule(account, subscription)
    if (
        sum(stretch.span.days for stretch in rating.rate(agreed, span)) < span.days
        and subscription.status != Status.TRIALING
    ):
        raise Refusal(f"Some of its days are free of charge here. Leave the row out, {_AS_ONE_OFF}.")


def _load_periods(batch: Batch) -> None:
    batch.load(Period, Q(superseded=False))
    batch.load(Receivable, Q(period__superseded=False))
    batch.load(Accrual, Q(period__superseded=False, period__receivable=None))
