"""What becomes of a subscription when staff void or write off one of its invoices."""

from collections import Counter

from django.db import models
from django.utils.translation import gettext_lazy as _

from core import money
from customers.batch import Account
from invoices.models import Invoice, InvoiceLine
from subscriptions import cancellation, holdings, renewal, restoration, states, terms
from subscriptions.cycle import Span
from subscriptions.models import Period, PlanChange, Reason, Status, Subscription


class Choice(models.TextChoices):
    REISSUE = "reissue", _("Issue it again, with the same due date")
    GRANT = "grant", _("Grant the period free of charge")
    CANCEL = "cancel", _("Cancel the subscription")


def needs_choice(account: Account, invoice: Invoice) -> bool:
    """Whether it bills a period of a subscription that has not ended."""
    subscription = holdings.recall(account, invoice)
    return bool(subscription and subscription.is_live and periods_billed(account, invoice))


def hand_over(account: Account, old: Invoice, new: Invoice) -> None:
    """Whatever the old invoice was for, the new one is for."""
    links: list[Period | PlanChange] = [
        *account.find(Period, invoice_id=old.id),
        *account.find(PlanChange, invoice_id=old.id),
    ]
    for link in links:
        link.invoice_id = new.id


def waive(account: Account, invoice: Invoice, *, cancel: bool) -> None:
    """For an invoice that has just been closed without being paid: grant its days, or end the subscription."""
    subscription = holdings.recall(account, invoice)
    if subscription is None:
        return
    periods = periods_billed(account, invoice)
    if not periods:
        voided = invoice.status == Invoice.Status.VOID
        cheapen_upgrade(account, invoice, invoice.total - invoice.credited if voided else invoice.written_off)
    if cancel and subscription.is_live and periods and not subscription.is_postpaid:
        unbill(account, subscription, invoice, periods[-1])
    for period in periods_billed(account, invoice):
        # A later upgrade gives credit for unused days at this price, so it must be what was really paid.
        period.price = money.share(period.price, min(invoice.paid, invoice.payable), invoice.total or 1)
        if invoice.status == Invoice.Status.VOID:
            period.invoice_id = None
        if not period.price:
            plan = holdings.plan(account, period.plan_id)
            account.record(renewal.GRANTED, plan=plan.name, start_date=period.start, end_date=period.end)
    if cancel and subscription.is_live:
        # It may have been cancelled already, for a day that is no longer paid for.
        subscription.cancel_on = None
        cancellation.cancel(account, subscription, by_staff=True)
    _restore(account, subscription, granted=bool(periods) and not cancel)


def cheapen_upgrade(account: Account, invoice: Invoice, amount: int) -> None:
    """Take `amount` of an upgrade's invoice off the price held in the periods that it repriced."""
    change = next(iter(account.find(PlanChange, invoice_id=invoice.id)), None)
    if not (amount and change) or change.state == PlanChange.State.AWAITING_PAYMENT:
        return
    subscription, costs = account.get(Subscription, change.subscription_id), Counter[Span]()
    for line in account.find(InvoiceLine, invoice_id=invoice.id):
        if line.service_start and line.service_end and line.service_end > account.today:
            costs[Span(line.service_start, line.service_end)] += line.amount
    for span, cost in costs.items():
        if period := _repriced_period(account, subscription, span):
            cheapen(period, money.share(cost, amount, invoice.total), span.days)


def cheapen(period: Period, amount: int, days: int) -> None:
    """Lower its price so that `days` of it cost `amount` less."""
    if weight := days * period.quantity * (100 - period.discount_percent):
        period.price = max(period.price - money.share(amount, period.whole_days * 100, weight), 0)


def _repriced_period(account: Account, subscription: Subscription, span: Span) -> Period | None:
    """None if a longer period has taken those days since."""
    rest = Span(max(span.start, account.today), span.end)
    for period in holdings.periods(account, subscription):
        if period.start < rest.end and rest.start < period.end:
            return period if period.end == rest.end else None
    if rest.end > subscription.paid_until:
        return None
    # Days paid for elsewhere have had no period to hold their price.
    whole = terms.cycle(account, subscription).around(rest.start)
    return terms.add_period(account, subscription, terms.current(account, subscription), rest, whole.days)


def periods_billed(account: Account, invoice: Invoice) -> list[Period]:
    periods = (period for period in account.find(Period, invoice_id=invoice.id) if not period.superseded)
    return sorted(periods, key=lambda period: period.start)


def unbill(account: Account, subscription: Subscription, invoice: Invoice, period: Period) -> None:
    """Take the period back, unless a later one is paid for."""
    for later in reversed(holdings.unpaid_periods(account, subscription)):
        if later.start >= period.end and later.end == subscription.billed_until:
            renewal.withdraw(account, subscription, later, Reason.STAFF)
    if period.end != subscription.billed_until:
        return
    period.superseded, subscription.billed_until = True, period.start
    subscription.paid_until = min(subscription.paid_until, period.start)
    for change in account.find(PlanChange, invoice_id=invoice.id):
        # Days that were paid for, and handed in towards this period, are still the customer's.
        if change.covers_until and period.start < change.covers_until < period.end:
            renewal.grant(account, subscription, change.covers_until)


def _restore(account: Account, subscription: Subscription, *, granted: bool) -> None:
    """Settlement would restore it too, but would give payment as the reason."""
    suspended = subscription.status == Status.SUSPENDED
    if suspended and subscription.status_reason == Reason.DUNNING and subscription.overdue_invoice_limit:
        cleared = not restoration.over_limits(account, subscription)
    elif subscription.status == Status.PAST_DUE or (
        suspended and subscription.status_reason == Reason.DUNNING
    ):
        cleared = not holdings.overdue_invoices(account, subscription)
    else:
        cleared = granted and subscription.status not in (Status.ACTIVE, Status.CANCELLED)
    if not cleared:
        return
    if subscription.billed_until < account.today:
        if suspended:
            # Nothing accrues during a suspension.
            renewal.move_anchor(account, subscription, account.today, instead_of=subscription.billed_until)
            subscription.billed_until = account.today
        else:
            subscription.catch_up_until = account.today
    states.move(account, subscription, subscription.activate, Reason.STAFF)
