"""What a refund does to the subscription that the money had paid for."""

from customers.batch import Account
from invoices.models import Invoice
from subscriptions import cancellation, holdings, waivers
from subscriptions.models import Period, Subscription


def lower_price_held(account: Account, invoice: Invoice, amount: int) -> None:
    """An upgrade credits unused days at the period's price, which must not hand refunded money back again."""
    periods = waivers.periods_billed(account, invoice)
    for period in periods:
        waivers.cheapen(period, amount, sum(billed.span.days for billed in periods))
    if not periods:
        waivers.cheapen_upgrade(account, invoice, amount)


def end_access(account: Account, invoice: Invoice) -> None:
    """Cancel the invoice's subscription. Days that another invoice paid for are still served."""
    subscription = holdings.recall(account, invoice)
    if not (subscription and subscription.is_live):
        return
    periods = waivers.periods_billed(account, invoice)
    at_once = subscription.is_postpaid
    if periods and not at_once and not _paid_beyond(account, subscription, periods[-1]):
        if invoice.payable and periods[-1].start <= account.today:
            # The money that we keep is for the days served so far.
            at_once = True
        else:
            _take_back(account, subscription, invoice, periods[-1])
    # It may have been cancelled already, for a day that is no longer paid for.
    subscription.cancel_on = None
    cancellation.cancel(account, subscription, by_staff=True, at_once=at_once)


def _paid_beyond(account: Account, subscription: Subscription, period: Period) -> bool:
    unpaid = holdings.unpaid_periods(account, subscription)
    return (unpaid[0].start if unpaid else subscription.billed_until) > period.end


def _take_back(account: Account, subscription: Subscription, invoice: Invoice, period: Period) -> None:
    waivers.unbill(account, subscription, invoice, period)
    if subscription.billed_until == period.start:
        # A late payment moved the period forward; the days skipped were never paid for either.
        first_day = min(billed.start for billed in account.find(Period, invoice_id=invoice.id))
        subscription.billed_until = subscription.paid_until = min(first_day, subscription.paid_until)
    subscription.touched_at = account.now
