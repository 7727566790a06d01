"""What a customer is asked to pay, and for which days of which subscription."""

from datetime import date
from typing import Any

from core import clock
from customers.batch import Account
from invoices import lines
from invoices.models import Invoice, InvoiceLine, Receivable
from subscriptions import agreements, rating, summary
from subscriptions.cycle import Span
from subscriptions.models import Period, Status, Subscription, Terms


def add(
    account: Account,
    reason: str,
    *,
    due_date: date,
    binding: bool = True,
    subscription: Subscription | None = None,
    period: Period | None = None,
    opened_on: date | None = None,
    **more: Any,
) -> Receivable:
    opened_on = opened_on or account.today
    receivable = Receivable(
        subscription_id=subscription.id if subscription else None,
        period_id=period.id if period else None,
        reason=reason,
        opened_on=opened_on,
        binding_on=opened_on if binding else None,
        day_zero=due_date,
        **more,
    )
    receivable.thread = (
        renewal_thread(period.subscription_id, period.start) if period else f"{receivable.id}/0"
    )
    return account.add(receivable)


def renewal_thread(subscription_id: object, start: date) -> str:
    """Shared by the reminders before a period's invoice exists, and by every invoice for that period."""
    return f"{subscription_id}/{start}"


def subscription_of(account: Account, invoice: Invoice) -> Subscription | None:
    subscription_id = invoice.receivable.subscription_id
    return account.get(Subscription, subscription_id) if subscription_id else None


def period_of(account: Account, invoice: Invoice) -> Period | None:
    """The days that it is for, unless they were taken back. An upgrade within a period has none of its own."""
    period_id = invoice.receivable.period_id
    period = account.get(Period, period_id) if period_id else None
    return period if period and not period.superseded else None


def open_invoices(account: Account, subscription: Subscription) -> list[Invoice]:
    """Oldest first."""
    if not account.rows(Invoice):
        return []
    return [
        invoice
        for receivable in account.having(Receivable, "subscription_id", subscription.id)
        for invoice in account.having(Invoice, "receivable_id", receivable.id)
        if invoice.is_open
    ]


def overdue_invoices(account: Account, subscription: Subscription) -> list[Invoice]:
    return [invoice for invoice in open_invoices(account, subscription) if invoice.receivable.overdue_since]


def unpaid_periods(account: Account, subscription: Subscription) -> list[tuple[Period, Invoice]]:
    """Earliest first."""
    pairs = [(p, i) for i in open_invoices(account, subscription) if (p := period_of(account, i))]
    return sorted(pairs, key=lambda pair: pair[0].start)


def paid_through(account: Account, subscription: Subscription) -> date:
    """`paid_until`, or later if paid days were handed in for a longer period that is not paid yet."""
    handed_in = (
        invoice.receivable.priced_until for _period, invoice in unpaid_periods(account, subscription)
    )
    return max([subscription.paid_until, *filter(None, handed_in)])


def update_summary(account: Account, subscription: Subscription, *, back_to: date | None = None) -> None:
    unpaid = unpaid_periods(account, subscription)
    summary.update(account, subscription, unpaid_from=unpaid[0][0].start if unpaid else None, back_to=back_to)


def starts_anew(account: Account, subscription: Subscription, period: Period, money_date: date) -> bool:
    """Whether paying for this period today, with money of that date, buys a whole one from today instead."""
    if subscription.is_postpaid or period.start >= account.today:
        return False
    if subscription.status != Status.SUSPENDED:
        return bool(subscription.status == Status.PENDING)
    if money_date < clock.day_of(subscription.status_changed_at):
        return False
    last = agreements.periods(account, subscription)[-1]
    agreed = agreements.schedule(account, subscription)
    billed, coming = (agreed.on(day).rate.plan for day in (period.start, subscription.billed_until))
    if last is not period and not coming.renews_like(billed):
        # The price of an old month does not buy a year.
        return False
    rows = agreements.terms(account, subscription, Terms.State.AGREED)
    if any(
        row.starts_on >= last.end and not row.waits_for_period for row in rows if row.kind != Terms.Kind.START
    ):
        # Nor does it buy terms that no invoice has priced, as they were taken in a pause or on free days.
        return False
    # While a later period that was paid for runs, paying for this one only clears a debt.
    return last.end <= account.today or (last is period and not subscription.keeps_anchor)


def days_bought(account: Account, invoice: Invoice) -> Span | None:
    """The days that it bought, or would buy if paid today, if they are not those printed on it."""
    subscription, period = subscription_of(account, invoice), period_of(account, invoice)
    if not (subscription and period) or invoice.status == Invoice.Status.VOID:
        return None
    if not invoice.is_open:
        return period.span if invoice.period_start and period.start > invoice.period_start else None
    is_last = unpaid_periods(account, subscription)[-1][0] is period
    if not (is_last and starts_anew(account, subscription, period, account.today)):
        return None
    agreed = agreements.schedule(account, subscription)
    plan = agreed.on(period.start).rate.plan
    periods = len({stretch.period for stretch in rating.rate(agreed, period.span)}) or 1
    return rating.periods_from(plan, account.today, periods)


def as_bought(account: Account, invoice: Invoice, text: str) -> str:
    """The invoice's title or one of its lines, naming the days that are really bought."""
    if not (invoice.period_start and invoice.period_end and (days := days_bought(account, invoice))):
        return text
    return lines.with_other_days(text, invoice.language, Span(invoice.period_start, invoice.period_end), days)


def line_as_bought(account: Account, invoice: Invoice, line: InvoiceLine) -> str:
    """Usage keeps the days on which it was used, whenever it is paid for."""
    if line.service_start is None or line.kind == InvoiceLine.Kind.USAGE:
        return line.description
    return as_bought(account, invoice, line.description)


def is_latest(account: Account, invoice: Invoice) -> bool:
    """Of its receivable's invoices."""
    return account.find(Invoice, receivable_id=invoice.receivable_id)[-1] is invoice


def successor(account: Account, invoice: Invoice) -> Invoice | None:
    """The invoice that stands in place of one that is void or written off."""
    if invoice.status not in (Invoice.Status.VOID, Invoice.Status.WRITTEN_OFF):
        return None
    latest = account.find(Invoice, receivable_id=invoice.receivable_id)[-1]
    if latest.status != Invoice.Status.VOID:
        return latest if latest.id != invoice.id else None
    # Asking for another upgrade withdraws the first, and makes an obligation of its own.
    subscription = subscription_of(account, invoice)
    for other in open_invoices(account, subscription) if subscription else ():
        if (
            other.receivable.reason == invoice.receivable.reason == Receivable.Reason.UPGRADE
            and not other.is_debt
        ):
            return other
    return None
