"""The dunning step for one customer: renew, chase, and say when to look again. It only changes the snapshot."""

from collections.abc import Iterator
from datetime import datetime

from billing.engine import chase
from customers.batch import Account
from dunning import (
    brakes,
    card_expiry,
    cases,
    hold_tasks,
    lost_warnings,
    offers,
    renewals,
    retention,
    version_moves,
)
from invoices import ledger
from invoices.models import Invoice
from payments import settlement
from subscriptions import holdings, states
from subscriptions.models import Status, Subscription

# A long run of free periods is caught up over several steps, to keep each transaction short.
MOST_PASSES = 20


def step(account: Account) -> None:
    """One thing can lead to another, as when credit pays a renewal, so passes repeat until nothing moves."""
    version_moves.catch_up(account)
    lost_warnings.send_again(account)
    for _ in range(MOST_PASSES):
        settlement.settle(account)
        before = _standing(account)
        looks = list(_renew_all(account))
        if _standing(account) == before:
            looks += [*_chase_all(account), *card_expiry.warn(account)]
        if _standing(account) == before:
            hold_tasks.close_finished_tasks(account)
            account.customer.next_action_at = min(looks, default=None)
            return
    settlement.settle(account)
    account.customer.next_action_at = account.now


def _standing(account: Account) -> list[object]:
    return [
        *((invoice.status, invoice.balance) for invoice in account.rows(Invoice)),
        *(
            (s.status, s.plan_id, s.quantity, s.price, s.overdue_invoice_limit)
            for s in account.rows(Subscription)
        ),
    ]


def _renew_all(account: Account) -> Iterator[datetime]:
    for subscription in account.rows(Subscription):
        if subscription.awaiting_release:
            continue
        if subscription.is_live:
            _write_policy_terms(account, subscription)
            yield from renewals.advance(account, subscription)
        else:
            brakes.waits_for_staff(account, subscription)


def _chase_all(account: Account) -> Iterator[datetime]:
    unpaid = [invoice for invoice in ledger.open_invoices(account) if not invoice.awaiting_release]
    if [invoice for invoice in unpaid if chase.carry_if_too_small(account, invoice)]:
        return
    for subscription in (None, *(s for s in account.rows(Subscription) if not s.awaiting_release)):
        own = [invoice for invoice in unpaid if holdings.subscription_of(account, invoice) is subscription]
        yield from chase.chase(account, subscription, [invoice for invoice in own if invoice.is_debt])
        for invoice in own:
            if subscription and invoice.is_open and not invoice.is_debt:
                yield from offers.pursue(account, subscription, invoice)
        if subscription and subscription.status == Status.SUSPENDED:
            yield from retention.expire(account, subscription)


def _write_policy_terms(account: Account, subscription: Subscription) -> None:
    """Put on the subscription what access checks and settlement need to know of its policy."""
    policy = cases.governing_policy(account, subscription)
    # Being under the limits is not enough for settlement while a later invoice has a grace clock of its own.
    on_limits = policy.suspend_day is None and not any(
        cases.policy_of(account, invoice).suspend_day is not None
        for invoice in holdings.open_invoices(account, subscription)
        if invoice.is_debt and (subscription.is_running or invoice.day_zero <= account.today)
    )
    subscription.keeps_anchor = policy.keeps_anchor
    subscription.overdue_invoice_limit = policy.overdue_invoice_limit if on_limits else None
    subscription.overdue_day_limit = policy.overdue_day_limit if on_limits else None
    fallback = holdings.plan_by_code(account, policy.fallback_plan_code)
    usable = fallback and fallback.id != subscription.plan_id and subscription.status != Status.PENDING
    fallback_id = fallback.id if fallback and usable else None
    if fallback_id != subscription.fallback_plan_id:
        with states.announcing(account, subscription):
            subscription.fallback_plan_id = fallback_id
