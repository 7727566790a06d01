"""What being paid does to subscriptions. Everything is recomputed from the invoices, so a repeat is harmless."""

from datetime import date

from core import clock
from customers.batch import Account
from invoices.models import Invoice
from subscriptions import changes, holdings, renewal, states, terms
from subscriptions.models import Period, PlanChange, Reason, Status, Subscription


def review(account: Account, money_date: date) -> None:
    """`money_date` is the date on the money just booked, which may be earlier than today."""
    for subscription in account.rows(Subscription):
        _update_paid_until(account, subscription)
        if subscription.status == Status.PAST_DUE:
            _recover(account, subscription)
        elif subscription.status == Status.SUSPENDED:
            _return(account, subscription, money_date)
        elif subscription.status in (Status.PENDING, Status.TRIALING):
            _start(account, subscription)
        changes.honour_paid_upgrades(account, subscription)
        _update_paid_until(account, subscription)


def over_limits(account: Account, subscription: Subscription) -> bool:
    """For a policy with no grace clock: whether the overdue invoices are too many, too old or too large."""
    if subscription.overdue_invoice_limit is None or subscription.overdue_day_limit is None:
        return False
    overdue = holdings.overdue_invoices(account, subscription)
    return exceeds(account, overdue, subscription.overdue_invoice_limit, subscription.overdue_day_limit)


def exceeds(account: Account, overdue: list[Invoice], invoice_limit: int, day_limit: int) -> bool:
    credit_limit = account.customer.credit_limit
    return bool(overdue) and (
        len(overdue) >= invoice_limit
        or any((account.today - invoice.day_zero).days >= day_limit for invoice in overdue)
        or (credit_limit is not None and sum(invoice.balance for invoice in overdue) > credit_limit)
    )


def _update_paid_until(account: Account, subscription: Subscription) -> None:
    unpaid = holdings.unpaid_periods(account, subscription)
    paid_until = unpaid[0].start if unpaid else subscription.billed_until
    if paid_until != subscription.paid_until:
        subscription.paid_until, subscription.touched_at = paid_until, account.now
        if paid_until <= account.today and not subscription.is_postpaid:
            # Periods that ran out while this one was unpaid are late through no outage.
            subscription.catch_up_until = account.today


def _last_paid_period(account: Account, subscription: Subscription) -> Period | None:
    """The last period billed, if it was paid since the subscription took its present status."""
    for period in holdings.periods(account, subscription):
        if period.end == subscription.billed_until == subscription.paid_until and period.invoice_id:
            invoice = account.get(Invoice, period.invoice_id)
            if invoice.closed_at and invoice.closed_at >= subscription.status_changed_at:
                return None if invoice.reopenings else period
    return None


def _start(account: Account, subscription: Subscription) -> None:
    if subscription.paid_until == subscription.billed_until and (
        paid := _last_paid_period(account, subscription)
    ):
        if subscription.status == Status.PENDING:
            _restart_today(account, subscription, paid)
        states.move(account, subscription, subscription.activate, Reason.PAID)


def _recover(account: Account, subscription: Subscription) -> None:
    if not holdings.overdue_invoices(account, subscription):
        states.move(account, subscription, subscription.activate, Reason.PAID)
    elif subscription.overdue_invoice_limit and not over_limits(account, subscription):
        with states.announcing(account, subscription):
            subscription.grace_ends_on = subscription.suspends_on = None


def _return(account: Account, subscription: Subscription, money_date: date) -> None:
    # Days billed in arrears were served already, so paying for them buys no period.
    paid = None if subscription.is_postpaid else _last_paid_period(account, subscription)
    imported_arrears = subscription.is_postpaid and subscription.status_reason != Reason.DUNNING
    if imported_arrears:
        cleared = _has_paid_up(account, subscription)
    elif subscription.status_reason != Reason.DUNNING:
        cleared = paid is not None
    elif subscription.overdue_invoice_limit:
        cleared = not over_limits(account, subscription)
    else:
        cleared = not holdings.overdue_invoices(account, subscription)
    if not cleared:
        return

    # Another system suspended it on a day that we do not know, and days with no access must not be billed.
    paid_in_grace = not imported_arrears and money_date < clock.day_of(subscription.status_changed_at)
    if paid_in_grace:
        subscription.catch_up_until = account.today
    elif paid:
        if not (subscription.keeps_anchor and paid.end > account.today):
            _restart_today(account, subscription, paid)
    elif subscription.billed_until < account.today:
        _restart_today(account, subscription, None)
    states.move(account, subscription, subscription.activate, Reason.PAID)


def _has_paid_up(account: Account, subscription: Subscription) -> bool:
    """Whether a debt was paid since the suspension and none is late. Dunning may not have marked them yet."""
    unpaid = holdings.open_invoices(account, subscription)
    return not any(invoice.overdue_since or invoice.day_zero < account.today for invoice in unpaid) and any(
        invoice.closed_at
        and invoice.closed_at >= subscription.status_changed_at
        and invoice.status != Invoice.Status.VOID
        and holdings.subscription_of(account, invoice) is subscription
        for invoice in account.rows(Invoice)
    )


def _restart_today(account: Account, subscription: Subscription, paid: Period | None) -> None:
    """Make today the anchor. A period already paid for is served in full from today."""
    if paid and paid.start >= account.today:
        return
    old_renewal = subscription.billed_until
    subscription.anchor, subscription.anchor_day = account.today, account.today.day
    subscription.billed_until = account.today
    if paid:
        paid.superseded, bought = True, terms.of_period(account, paid)
        span = terms.first_period(bought.plan, account.today)
        moved = terms.add_period(account, subscription, bought, span, span.days)
        moved.invoice_id, subscription.billed_until = paid.invoice_id, span.end
    renewal.replan(account, subscription, old_renewal, subscription.billed_until)
    if paid:
        for change in holdings.changes(account, subscription, PlanChange.State.PLANNED):
            if change.effective_date == paid.start:
                change.effective_date = account.today
    _update_paid_until(account, subscription)
