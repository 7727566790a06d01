"""How every transaction ends: money goes where it belongs, and subscriptions follow from what is paid.

Everything is worked out again from stored facts, so a repeat is harmless.
"""

from django.db.models import Q

from billing import cancellation, changes, pausing, prices, rebill
from core import clock
from customers.batch import Account
from dunning import limits
from dunning.standing import Facts, standing
from invoices import receivables
from invoices.models import Invoice, Receivable
from payments import settlement
from payments.attempts import in_flight
from payments.models import Refund
from payments.receipts import owing
from payments.refunds import booking
from subscriptions import agreements, states, usage_periods
from subscriptions.cycle import Span
from subscriptions.models import Reason, Status, Subscription


def settle(account: Account) -> None:
    settlement.balance(account)
    rebill.merge_reopened(account)
    _end_refunded(account)
    while True:
        for subscription in account.rows(Subscription):
            receivables.update_summary(account, subscription)
            if subscription.is_live:
                _restore(account, subscription)
                changes.honour_offer(account, subscription)
                prices.drop_for_plans_left(account, subscription)
                pausing.follow(account, subscription)
            usage_periods.follow(account, subscription)
        # Paying for an upgrade can void, credit or issue other invoices.
        if not settlement.balance(account):
            break
    in_flight.shut_needless_pages(account)
    booking.follow_bounced(account)
    owing.follow(account)
    account.unsettled = False


def _end_refunded(account: Account) -> None:
    """Staff asked for these refunds to end access, and the money has now left."""
    for refund in account.loaded(Refund):
        just_made = refund.state == Refund.State.SUCCEEDED and refund.finished_at == account.now
        if refund.ends_access and just_made and not refund.has_ended_access:
            refund.has_ended_access = True
            for invoice in booking.invoices_given_back(account, refund):
                if (subscription := receivables.subscription_of(account, invoice)) and subscription.is_live:
                    cancellation.cancel_over(account, subscription, invoice)


def _restore(account: Account, subscription: Subscription) -> None:
    if (
        subscription.status == Status.ACTIVE
        and (subscription.trial_ends_on or account.today) <= account.today
    ):
        return
    settled = _settled_since_last_move(account, subscription)
    facts = _facts(account, subscription, settled)
    status = standing(facts)
    if status == subscription.status:
        if status == Status.PAST_DUE and facts.is_over_limits is False and subscription.grace_ends_on:
            with states.announcing(account, subscription):
                subscription.grace_ends_on = subscription.suspends_on = None
    elif status == Status.TRIALING:
        states.move(account, subscription, subscription.return_to_trial, Reason.CHANGED)
    else:
        if was_suspended := subscription.status == Status.SUSPENDED:
            # Its period may have been paid for earlier, while another debt kept it suspended.
            since = Q(closed_at__gte=subscription.status_changed_at)
            account.batch.load(Invoice, since & Q(receivable__subscription=subscription.id))
            settled = _settled_since_last_move(account, subscription)
        is_waived = bool(settled) and settled[-1].status != Invoice.Status.PAID
        _resume_billing(account, subscription, _despite_waiver(account, settled) if is_waived else settled)
        states.move(account, subscription, subscription.activate, Reason.STAFF if is_waived else Reason.PAID)
        receivables.update_summary(account, subscription)
        if was_suspended and subscription.cancel_on and not subscription.is_postpaid:
            # The payment may have bought a period from today, and a cancellation waits for the end of that.
            states.move_end(account, subscription, max(subscription.cancel_on, subscription.paid_until))


def _settled_since_last_move(account: Account, subscription: Subscription) -> list[Invoice]:
    """Paid, or given up on by staff; in the order in which they were closed."""
    latest = {
        i.receivable_id: i for i in account.rows(Invoice) if i.receivable.subscription_id == subscription.id
    }
    closed = [
        invoice
        for invoice in latest.values()
        if invoice.closed_at and invoice.closed_at >= subscription.status_changed_at
        if invoice.status != Invoice.Status.VOID
        or invoice.receivable.overdue_since
        or receivables.period_of(account, invoice)
    ]
    return sorted(closed, key=lambda invoice: invoice.closed_at or account.now)


def _despite_waiver(account: Account, settled: list[Invoice]) -> list[Invoice]:
    """A period that was paid for in a suspension is still bought when staff forgive usage or an upgrade."""
    *earlier, waived = settled
    if receivables.period_of(account, waived):
        return []
    return [*(invoice for invoice in earlier if invoice.status == Invoice.Status.PAID), waived]


def _facts(account: Account, subscription: Subscription, settled: list[Invoice]) -> Facts:
    unpaid = receivables.open_invoices(account, subscription)
    if subscription.is_postpaid:
        # Dunning may not have marked them overdue yet.
        owes = any(invoice.receivable.overdue_since or invoice.day_zero < account.today for invoice in unpaid)
    else:
        owes = subscription.paid_until < subscription.billed_until
    in_trouble = subscription.status in (Status.PAST_DUE, Status.SUSPENDED)
    return Facts(
        status=subscription.status,
        status_reason=subscription.status_reason,
        has_overdue=any(invoice.receivable.overdue_since for invoice in unpaid),
        is_over_limits=limits.is_over_its_only_limits(account, subscription) if in_trouble else None,
        has_just_paid=not owes and any(receivables.period_of(account, invoice) for invoice in settled),
        is_in_trial=any(i.receivable.reason == Receivable.Reason.TRIAL_END and not i.is_debt for i in unpaid),
    )


def _resume_billing(account: Account, subscription: Subscription, paid: list[Invoice]) -> None:
    """Days with no access are never billed, unless the money is dated before access closed."""
    dates = (one.receivable.settled_on or clock.day_of(one.closed_at or account.now) for one in paid)
    money_date = max(dates, default=account.today)
    # The days of a void invoice were granted as they are.
    buying = (invoice for invoice in paid if invoice.status != Invoice.Status.VOID)
    periods = [(period, invoice) for invoice in buying if (period := receivables.period_of(account, invoice))]
    for period, invoice in sorted(periods, key=lambda pair: pair[0].start)[-1:]:
        if receivables.starts_anew(account, subscription, period, money_date):
            rebill.start_late(account, subscription, invoice, period)
    if subscription.billed_until >= account.today:
        return
    # Another system suspended it on a day that we do not know.
    in_grace = (
        money_date < clock.day_of(subscription.status_changed_at)
        and subscription.status_reason != Reason.IMPORTED
    )
    if subscription.status == Status.SUSPENDED and not in_grace:
        agreements.leave_unbilled(account, subscription, Span(subscription.billed_until, account.today))
        receivables.update_summary(account, subscription)
    elif not subscription.is_postpaid or subscription.status == Status.SUSPENDED:
        subscription.catch_up_until = account.today
