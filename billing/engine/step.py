"""The dunning step for one customer: renew, chase, and say when to look again. It only changes the snapshot."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from billing import balance, prices, settling, usage
from billing.engine import chase, expiry, lapses, renewals
from customers.batch import Account
from dunning import blocker_tasks, brakes, card_expiry, cases, lost_warnings, version_moves
from invoices import ledger
from subscriptions import catalogue, metering, states
from subscriptions.models import Status, Subscription


def step(account: Account) -> None:
    version_moves.catch_up(account)
    lost_warnings.send_again(account)
    # Chasing can end a subscription or issue its last invoice, and what that leads to is dealt with at once.
    account.unsettled = True
    while account.unsettled:
        settling.settle(account)
        looks = list(_renew_all(account))
        if not account.unsettled:
            looks += [*_chase_all(account), *card_expiry.warn(account)]
    metering.note_progress(account)
    balance.warn_if_low(account)
    blocker_tasks.close_finished_tasks(account)
    account.customer.next_action_at = min(looks, default=None)


def _renew_all(account: Account) -> Iterator[datetime]:
    for subscription in account.rows(Subscription):
        # The letter of a rise does not wait for an import's release, so neither does its day.
        prices.announce_rises(account, subscription)
        if subscription.awaiting_release:
            continue
        if subscription.is_live:
            _write_policy_terms(account, subscription)
            # A renewal settles as it goes, which must not cost an earlier subscription its second round.
            needs_a_round = account.unsettled
            yield from renewals.advance(account, subscription)
            account.unsettled |= needs_a_round
        else:
            brakes.waits_for_staff(account, subscription)
        if not account.unsettled:
            yield from usage.advance(account, subscription)


def _chase_all(account: Account) -> Iterator[datetime]:
    unpaid = []
    for invoice in ledger.open_invoices(account):
        if invoice.is_top_up:
            yield from balance.lapse_top_up(account, invoice)
        elif not invoice.receivable.awaiting_release:
            unpaid.append(invoice)
    if [invoice for invoice in unpaid if chase.carry_if_too_small(account, invoice)]:
        return
    by_subscription = defaultdict(list)
    for invoice in unpaid:
        by_subscription[invoice.receivable.subscription_id].append(invoice)
    for subscription in (None, *(s for s in account.rows(Subscription) if not s.awaiting_release)):
        own = by_subscription[subscription.id if subscription else None]
        yield from chase.chase(account, subscription, [invoice for invoice in own if invoice.is_debt])
        for invoice in own:
            if subscription and invoice.is_open and not invoice.is_debt:
                yield from lapses.pursue(account, subscription, invoice)
        if subscription and subscription.status == Status.SUSPENDED:
            yield from expiry.expire(account, subscription)


def _write_policy_terms(account: Account, subscription: Subscription) -> None:
    """Put on the subscription what access checks and payment pages need to know of its policy."""
    policy = cases.governing_policy(account, subscription)
    subscription.keeps_anchor = policy.keeps_anchor
    fallback = catalogue.plan_by_code(account, policy.fallback_plan_code)
    usable = fallback and fallback.id != subscription.plan_id and subscription.status != Status.PENDING
    fallback_id = fallback.id if fallback and usable and not fallback.is_add_on else None
    if fallback_id != subscription.fallback_plan_id:
        with states.announcing(account, subscription):
            subscription.fallback_plan_id = fallback_id
