"""Cancelling by choice. The subscription stays active until `cancel_on`, so that it can be undone."""

from datetime import date

from django.db import models
from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from core.phrases import terms as phrase_terms
from core.refusals import Refusal
from customers.batch import Account
from invoices import ledger
from notifications.outbox import letter_kind, queue_letter
from subscriptions import holdings, renewal, states, terms, unserved
from subscriptions.models import PlanChange, Reason, Status, Subscription

CANCELLED_LETTER = letter_kind("cancelled", _("subscription ended"))
CANCELLING_LETTER = letter_kind("cancellation_scheduled", _("cancellation confirmed"))

SCHEDULED = phrase(
    "subscription.cancellation_scheduled", _("“%(plan)s” will end on %(end_date)s (%(reason)s).")
)
RESUMED = phrase("subscription.resumed", _("“%(plan)s” will go on renewing: the cancellation was undone."))
EXPLAINED = phrase("subscription.leaving_explained", _("Reason for leaving: %(leaving)s. %(comment)s"))


class Leaving(models.TextChoices):
    TOO_EXPENSIVE = "too_expensive", _("It costs too much")
    NOT_USED = "not_used", _("I do not use it enough")
    MISSING_FEATURES = "missing_features", _("It lacks something I need")
    SWITCHED = "switched", _("I moved to another service")
    PROBLEMS = "problems", _("It did not work well")
    OTHER = "other", _("Something else")


LEAVING_TERMS = phrase_terms("leaving", Leaving.choices)


class AlreadyEnded(Refusal):
    code = "subscription_cancelled"
    message = _("The subscription has ended. Start a new one instead.")


def end_date(account: Account, subscription: Subscription) -> date:
    """The day access would end if the subscription were cancelled now."""
    if subscription.cancel_on:
        return subscription.cancel_on
    if subscription.is_postpaid and subscription.is_running:
        if account.today < subscription.billed_until:
            return subscription.billed_until
        return terms.on(account, subscription, account.today)[1].end
    if subscription.status in (Status.TRIALING, Status.ACTIVE):
        return max(renewal.paid_through(account, subscription), account.today)
    return account.today


def cancel(
    account: Account,
    subscription: Subscription,
    *,
    by_staff: bool = False,
    at_once: bool = False,
    not_before: date = date.min,
    quietly: bool = False,
) -> None:
    """End it when what was paid for runs out, or now if nothing is left. Asking again changes nothing.

    For one cancelled in another system: it is paid for there up to `not_before`, and `quietly` sends no letter.
    """
    if not subscription.is_live or (subscription.cancel_on and not at_once):
        return
    reason = Reason.STAFF if by_staff else Reason.CUSTOMER
    last_day = account.today if at_once else max(end_date(account, subscription), not_before)
    if last_day <= account.today:
        if not at_once:
            unserved.credit(account, subscription)
        served = subscription.status == Status.ACTIVE and not at_once
        end(account, subscription, reason, served=served, quietly=quietly)
        return
    _drop_changes(account, subscription, PlanChange.State.AWAITING_PAYMENT, reason)
    _withdraw_renewal(account, subscription, reason)
    with states.announcing(account, subscription):
        subscription.cancel_on, subscription.cancel_reason = last_day, reason
    account.record(SCHEDULED, plan=_plan_name(account, subscription), end_date=last_day, reason=reason)
    if not quietly:
        queue_letter(account, CANCELLING_LETTER, subscription.id, occasion=account.now.isoformat())


def resume(account: Account, subscription: Subscription) -> None:
    """Undo a cancellation that has not taken effect. With none planned, nothing changes."""
    if not subscription.is_live:
        raise AlreadyEnded
    if subscription.cancel_on:
        with states.announcing(account, subscription):
            subscription.cancel_on, subscription.touched_at = None, account.now
        subscription.cancel_reason = subscription.leaving_reason = subscription.leaving_comment = ""
        account.record(RESUMED, plan=_plan_name(account, subscription))


def explain(account: Account, subscription: Subscription, reason: Leaving, comment: str) -> None:
    subscription.leaving_reason, subscription.leaving_comment = reason, comment
    account.record(EXPLAINED, leaving=reason, comment=comment)


def end_as_scheduled(account: Account, subscription: Subscription) -> None:
    end(account, subscription, subscription.cancel_reason, served=subscription.is_running)


def end(
    account: Account, subscription: Subscription, reason: str, *, served: bool = False, quietly: bool = False
) -> None:
    """Outside this app, use `cancel`; dunning uses `nonpayment`. If it was `served` to the end of what is paid
    for, an upgrade of those days stays owed."""
    was_pending = subscription.status == Status.PENDING
    subscription.cancel_on = min(subscription.cancel_on or account.today, account.today)
    for state in (PlanChange.State.AWAITING_PAYMENT, PlanChange.State.PLANNED):
        _drop_changes(account, subscription, state, reason)
    if subscription.is_postpaid and subscription.is_running:
        while subscription.billed_until < subscription.cancel_on:
            renewal.bill_in_arrears(account, subscription, renewal.upcoming(account, subscription).span.end)
    elif not subscription.is_postpaid:
        _withdraw_renewal(account, subscription, reason)
        for invoice in holdings.open_invoices(account, subscription):
            over = invoice.period_end is not None and invoice.period_end <= subscription.paid_until
            if not (served and over and invoice.is_debt):
                ledger.void(account, invoice, reason)
    states.move(account, subscription, subscription.cancel, reason)
    if not (was_pending or quietly):
        queue_letter(account, CANCELLED_LETTER, subscription.id)


def _withdraw_renewal(account: Account, subscription: Subscription, reason: str) -> None:
    for period in reversed(holdings.unpaid_periods(account, subscription)):
        if period.end == subscription.billed_until and not subscription.is_postpaid:
            renewal.withdraw(account, subscription, period, reason)


def _drop_changes(account: Account, subscription: Subscription, state: str, reason: str) -> None:
    for change in holdings.changes(account, subscription, state):
        drop_change(account, change, reason)


def drop_change(account: Account, change: PlanChange, reason: str) -> None:
    change.state = PlanChange.State.DROPPED
    for invoice in ledger.open_invoices(account):
        if invoice.id == change.invoice_id:
            ledger.void(account, invoice, reason)


def _plan_name(account: Account, subscription: Subscription) -> str:
    return holdings.plan(account, subscription.plan_id).name
