"""Cancelling by choice. The subscription stays active until `cancel_on`, so that it can be undone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any
from uuid import UUID

from django.db import models
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from billing import rebill, usage
from core.phrases import phrase, terms
from customers import staff_tasks
from customers.batch import Account
from dunning import offers
from invoices import receivables
from invoices.acts import due
from invoices.models import CreditNote, Invoice, Receivable
from notifications.outbox import letter_kind, queue_letter
from payments import lost_money, settlement
from payments.models import Payment
from payments.refunds import requests, routes
from subscriptions import agreements, opening, promo_codes, states, usage_periods
from subscriptions.models import Period, Reason, Status, Subscription, Terms

CANCELLED_LETTER = letter_kind("cancelled", _("subscription ended"))
UNDONE_LETTER = letter_kind("cancellation_undone", _("cancellation is undone"))

SCHEDULED = phrase(
    "subscription.cancellation_scheduled", _("“%(plan)s” will end on %(end_date)s (%(reason)s).")
)
RESUMED = phrase("subscription.resumed", _("“%(plan)s” will go on renewing: the cancellation was undone."))
EXPLAINED = phrase("subscription.leaving_explained", _("Reason for leaving: %(leaving)s. %(comment)s"))
ENDED_EARLY = phrase(
    "subscription.ended_early",
    _(
        "“%(plan)s” ended over an unpaid invoice, though paid until %(end_date)s. Credit for the days left: "
        "%(amount)s, not counting any paid for in another system. Refund it, or leave it as credit."
    ),
)


class UnusedDays(models.TextChoices):
    """What staff do with the paid days of a subscription that they end at once."""

    REFUND = "refund", _("Refund them")
    CREDIT = "credit", _("Leave them as the customer's credit")
    KEEP = "keep", _("Keep the money")


class Leaving(models.TextChoices):
    TOO_EXPENSIVE = "too_expensive", _("It costs too much")
    NOT_USED = "not_used", _("I do not use it enough")
    MISSING_FEATURES = "missing_features", _("It lacks something I need")
    SWITCHED = "switched", _("I moved to another service")
    PROBLEMS = "problems", _("It did not work well")
    OTHER = "other", _("Something else")


LEAVING_TERMS = terms("leaving", Leaving.choices)


def end_date(account: Account, subscription: Subscription) -> date:
    """The day access would end if the subscription were cancelled now."""
    if subscription.cancel_on:
        return subscription.cancel_on
    if subscription.is_postpaid and subscription.status in (Status.ACTIVE, Status.PAST_DUE):
        if account.today < subscription.billed_until:
            return subscription.billed_until
        running = agreements.schedule(account, subscription).period_around(account.today)
        # No period begins on the day of a pause, though the pause itself waits for the morning's work.
        return max(min(running.end, subscription.pauses_on or date.max), account.today)
    if _has_lost_renewal(account, subscription):
        paid_day = max(subscription.billed_until, account.today)
        return agreements.schedule(account, subscription).period_around(paid_day).end
    if subscription.status in (Status.TRIALING, Status.ACTIVE):
        return max(receivables.paid_through(account, subscription), account.today)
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
    """End it when what was paid for runs out, or now if nothing is left. Asking again keeps that day.

    For one cancelled in another system: it is paid for there up to `not_before`, and `quietly` sends no letter.
    """
    if not subscription.is_live:
        return
    reason = Reason.STAFF if by_staff else Reason.CUSTOMER
    if subscription.cancel_on and not at_once:
        # A card could still pay for an upgrade that was asked for since, and that would undo the cancellation.
        drop_offer(account, subscription, reason)
        return
    if not at_once and _has_lost_renewal(account, subscription):
        rebill.bill_in_advance(account, subscription, Receivable.Reason.RENEWAL)
        settlement.balance(account)
        receivables.update_summary(account, subscription)
    last_day = account.today if at_once else max(end_date(account, subscription), not_before)
    if last_day <= account.today:
        if not at_once:
            credit_days_left(account, subscription)
        served = subscription.status in (Status.ACTIVE, Status.PAUSED) and not at_once
        end(account, subscription, reason, served=served, quietly=quietly)
        return
    drop_offer(account, subscription, reason)
    withdraw_renewal(account, subscription, reason)
    with states.announcing(account, subscription):
        subscription.cancel_on, subscription.cancel_reason = last_day, reason
    account.record(SCHEDULED, plan=states.plan_name(account, subscription), end_date=last_day, reason=reason)
    if not quietly:
        queue_letter(account, states.CANCELLING_LETTER, subscription.id, occasion=account.now.isoformat())


def _has_lost_renewal(account: Account, subscription: Subscription) -> bool:
    """After a restore, cancellations are entered again before billing resumes. Days that were paid for still count."""
    is_paid = bool(lost_money.paid_for(account, subscription))
    return is_paid and lost_money.next_renewal(subscription) == subscription.billed_until


def cancel_now(account: Account, subscription: Subscription, unused_days: str = UnusedDays.KEEP) -> None:
    """Staff end it at once. `rebill.days_left` says what its unused days are worth."""
    if not subscription.is_live:
        return
    if lost_money.paid_for(account, subscription):
        raise lost_money.RenewalAwaited
    left = rebill.days_left(account, subscription) if unused_days == UnusedDays.REFUND else []
    if unused_days != UnusedDays.KEEP:
        rebill.credit_days_left(account, subscription)
    cancel(account, subscription, by_staff=True, at_once=True)
    if unused_days != UnusedDays.KEEP and not subscription.is_postpaid:
        rebill.end_today(account, subscription)
    _refund_credited(account, left)


def _refund_credited(account: Account, credited: list[tuple[Invoice, int]]) -> None:
    """One refund for each payment. Its money is reserved, so that no open invoice takes it meanwhile."""
    freed, notes = Counter[Payment](), defaultdict[Payment, list[UUID]](list)
    for invoice, amount in credited:
        for payment, held in settlement.payments_on(account, invoice):
            share = min(held, amount)
            settlement.allocate(account, payment, invoice, -share)
            freed[payment] += share
            notes[payment] += [
                note.id for note in account.loaded(CreditNote) if note.invoice_id == invoice.id
            ][-1:]
            payment.reserved += share
            amount -= share
    with translation.override(account.customer.language):
        reason = gettext("Days paid for after the subscription ended")
    for payment, amount in (+freed).items():
        if routes.may_be_by_card(account, payment):
            refund = requests.to_card(account, payment, amount=amount, reason=reason)
        else:
            refund = requests.by_transfer(account, payment, amount=amount, reason=reason, reference="")
        refund.credit_note_ids = [*notes[payment], *refund.credit_note_ids]


def cancel_over(account: Account, subscription: Subscription, invoice: Invoice) -> None:
    """Staff have voided, written off or refunded this invoice, and its days are not to be served. Those that
    another invoice paid for still are."""
    period, at_once = receivables.period_of(account, invoice), False
    later_unpaid = [one for one, _invoice in receivables.unpaid_periods(account, subscription)]
    if period and not subscription.is_postpaid:
        account.find(Period, subscription_id=subscription.id, superseded=False)
        later = [one for one in agreements.periods(account, subscription) if one.start >= period.end]
        if not later or later[0] in later_unpaid:
            # The money that we keep after a part refund is for the days served so far.
            at_once = (
                invoice.status == Invoice.Status.PAID
                and invoice.payable > 0
                and period.start <= account.today
            )
            if not at_once:
                if period.start <= account.today and invoice.receivable.reason != Receivable.Reason.UPGRADE:
                    usage_periods.stop(account, subscription)
                withdraw_renewal(account, subscription, Reason.STAFF)
                if agreements.periods(account, subscription)[-1:] == [period]:
                    rebill.take_back(account, subscription, period)
    # It may have been cancelled already, for a day that is no longer paid for.
    subscription.cancel_on = None
    receivables.update_summary(account, subscription)
    refunded = invoice.status == Invoice.Status.PAID
    cancel(account, subscription, by_staff=True, at_once=at_once or (refunded and subscription.is_postpaid))


def credit_days_left(account: Account, subscription: Subscription) -> None:
    """For one that ends over an unpaid upgrade or an old debt, with paid days still ahead. Staff are told."""
    unpaid = [period for period, _invoice in receivables.unpaid_periods(account, subscription)]
    paid = [period.end for period in agreements.periods(account, subscription) if period not in unpaid]
    paid_through = max([receivables.paid_through(account, subscription), *paid])
    if paid_through > account.today and not subscription.is_postpaid:
        facts: dict[str, Any] = {"plan": states.plan_name(account, subscription), "end_date": paid_through}
        amount = rebill.credit_days_left(account, subscription)
        staff_tasks.raise_task(account, ENDED_EARLY, subscription.id, amount=amount, **facts)


def resume(account: Account, subscription: Subscription) -> None:
    """Undo a cancellation that has not taken effect. With none planned, nothing changes."""
    opening.require_live(subscription)
    if subscription.cancel_on:
        with states.announcing(account, subscription):
            subscription.cancel_on, subscription.touched_at = None, account.now
        subscription.cancel_reason = subscription.leaving_reason = subscription.leaving_comment = ""
        account.record(RESUMED, plan=states.plan_name(account, subscription))
        queue_letter(account, UNDONE_LETTER, subscription.id, occasion=account.now.isoformat())
        account.unsettled = True


def explain(account: Account, subscription: Subscription, reason: Leaving, comment: str) -> None:
    subscription.leaving_reason, subscription.leaving_comment = reason, comment
    account.record(EXPLAINED, leaving=reason, comment=comment)


def end_as_scheduled(account: Account, subscription: Subscription) -> None:
    end(account, subscription, subscription.cancel_reason, served=subscription.is_running)


def end(
    account: Account, subscription: Subscription, reason: str, *, served: bool = False, quietly: bool = False
) -> None:
    """Use `cancel`, or for non-payment `nonpayment`. If it was `served` to the end of what is paid for, an upgrade
    of those days stays owed."""
    was_pending = subscription.status == Status.PENDING
    usage_periods.stop(account, subscription)
    subscription.cancel_on = min(subscription.cancel_on or account.today, account.today)
    drop_offer(account, subscription, reason)
    agreements.withdraw(agreements.terms(account, subscription, Terms.State.ANNOUNCING))
    if subscription.is_postpaid and subscription.is_running:
        # A pause may be overdue, if nothing has run since its first day.
        while subscription.billed_until < min(subscription.cancel_on, subscription.pauses_on or date.max):
            rebill.bill_in_arrears(account, subscription, agreements.upcoming(account, subscription).span.end)
    elif not subscription.is_postpaid:
        withdraw_renewal(account, subscription, reason)
        for invoice in receivables.open_invoices(account, subscription):
            over = invoice.period_end is not None and invoice.period_end <= subscription.paid_until
            if not (
                (served and over and invoice.is_debt) or invoice.receivable.reason == Receivable.Reason.USAGE
            ):
                rebill.void(account, invoice, reason)
    moves = agreements.planned(account, subscription, Terms.Kind.PLAN)
    _give_back_codes(account, subscription, [row for _day, row in moves], {subscription.plan_id})
    states.move(account, subscription, subscription.cancel, reason)
    usage.bill_last(account, subscription)
    subscription.ended_on = subscription.cancel_on
    due.look_again(account)
    if promo_codes.took_nothing_off(account, subscription):
        promo_codes.give_back(account, subscription)
    if not (was_pending or quietly):
        queue_letter(account, CANCELLED_LETTER, subscription.id)


def drop_offer(
    account: Account, subscription: Subscription, reason: str, *, moving_to: UUID | None = None
) -> None:
    """Withdraw the upgrade that waits for its payment, if there is one. `moving_to` is the plan of a change that
    takes its place."""
    drop_wishes(
        account, subscription, agreements.terms(account, subscription, Terms.State.OFFERED), moving_to
    )
    if invoice := offers.open_upgrade(account, subscription):
        rebill.void(account, invoice, reason)


def drop_wishes(
    account: Account, subscription: Subscription, rows: Sequence[Terms], moving_to: UUID | None = None
) -> None:
    """Withdraw terms that are not in force yet."""
    agreements.withdraw(rows)
    if moves := [row for row in rows if row.kind == Terms.Kind.PLAN]:
        _give_back_codes(
            account, subscription, moves, {moving_to, *opening.plans_in_view(account, subscription)}
        )


def _give_back_codes(
    account: Account, subscription: Subscription, moves: Sequence[Terms], staying: set[UUID | None]
) -> None:
    """A promo code that was taken for one of these moves gave nothing, unless it is for a plan that stays."""
    for move in moves:
        for row in agreements.concessions(account, subscription):
            came_with_it = move.plan_id in row.plan_ids and row.starts_on >= move.starts_on
            row.withdrawn = came_with_it and staying.isdisjoint(row.plan_ids)


def withdraw_renewal(account: Account, subscription: Subscription, reason: str) -> None:
    for period, _invoice in reversed(receivables.unpaid_periods(account, subscription)):
        if period is agreements.periods(account, subscription)[-1] and not subscription.is_postpaid:
            rebill.take_back(account, subscription, period, voiding=reason)
