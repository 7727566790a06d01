"""When a subscription's next period is invoiced, and when that invoice falls due."""

from datetime import date, timedelta

from core.models import load_workdays
from customers.batch import Account
from subscriptions import agreements
from subscriptions.models import Subscription

ARREARS_TERM = timedelta(days=10)
USAGE_TERM = timedelta(days=7)
WORKING_DAYS_TO_TRANSFER = 5


def not_before_previous_period(account: Account, subscription: Subscription, day: date) -> date:
    """With short periods, an invoice or reminder waits for the period before its own to start."""
    renews_on = subscription.billed_until
    for period in agreements.periods(account, subscription):
        if period.end == renews_on:
            return max(day, period.start)
    cycle = agreements.schedule(account, subscription).on(renews_on - timedelta(days=1)).cycle
    return max(day, cycle.before(renews_on).start)


def invoice_date(account: Account, subscription: Subscription, link_lead_days: int = 0) -> date:
    """`link_lead_days` is for whoever pays by link, by choice or because no card can be charged."""
    if subscription.is_postpaid:
        return agreements.upcoming(account, subscription).span.end
    if not (lead := account.customer.invoice_lead_days if subscription.by_transfer else link_lead_days):
        return subscription.billed_until
    return not_before_previous_period(account, subscription, subscription.billed_until - timedelta(days=lead))


def due_date(account: Account, subscription: Subscription, wanted: date, *, late: bool) -> date:
    if not subscription.by_transfer:
        return max(wanted, account.today)
    workdays = account.batch.shared(load_workdays)
    earliest = workdays.after(account.today, WORKING_DAYS_TO_TRANSFER) if late else account.today
    return workdays.on_or_after(max(wanted, earliest))
