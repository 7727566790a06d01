"""Carrying out the calendar's decisions: on each unpaid invoice, then on the subscription they belong to."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from billing import nonpayment
from core import logs, workdays
from customers.batch import Account
from dunning import blocker_tasks, brakes, cases, charges, debts, kinds, limits, outlook
from dunning.blockers import Step, blockers
from dunning.calendar.charging import POLL_PATIENCE
from dunning.calendar.decision import Decision
from dunning.models import PolicyVersion
from invoices import ledger, receivables
from invoices.models import Invoice, Receivable
from notifications.outbox import queue_letter
from payments.methods import cards
from subscriptions import states
from subscriptions.models import Access, Reason, Status, Subscription


def chase(account: Account, subscription: Subscription | None, unpaid: list[Invoice]) -> Iterator[datetime]:
    """Yields the moments at which to look again."""
    chased, decisions = [], []
    for invoice in unpaid:
        with logs.concerning(invoice=invoice.id):
            if _waits_for_its_turn(account, subscription, invoice):
                yield account.now + POLL_PATIENCE
                continue
            yield from _try_new_card(account, subscription, invoice)
            chased.append(invoice)
            decisions.append(_chase_invoice(account, subscription, invoice))
        yield decisions[-1].look_again_at
    free_to_act = not any(decision.waiting_for for decision in decisions)
    breach = limits.watch(account, subscription, free_to_act=free_to_act) if subscription else None
    on_limits = [breach] if breach else []
    for invoice, decision in zip(chased, decisions, strict=True):
        if not decision.waiting_for:
            blocker_tasks.note(account, invoice, [decision, *on_limits])
        elif decision.waiting_for == "morning":
            blocker_tasks.note_outside_hours(account, invoice)
    if subscription:
        _act_on_subscription(account, subscription, [*decisions, *on_limits])


def carry_if_too_small(account: Account, invoice: Invoice) -> bool:
    if invoice.by_transfer or blockers(account, invoice).stop(Step.CARRY):
        return False
    too_small = invoice.balance < cards.smallest_charge(account)
    if too_small:
        ledger.carry_forward(account, invoice)
    return too_small


def _waits_for_its_turn(account: Account, subscription: Subscription | None, invoice: Invoice) -> bool:
    """It falls due tomorrow if only the rule of one charge a day keeps the card from paying it today. A decline
    would be its answer too, so nothing is decided before the gateway has replied."""
    if not (
        subscription
        and subscription.is_running
        and invoice.day_zero == account.today
        and not invoice.receivable.overdue_since
        and (ahead := cases.charge_ahead_of(account, subscription, invoice))
        and cases.card_for(account, subscription, invoice)
    ):
        return False
    if charges.awaits_first_answer(account, ahead):
        return True
    invoice.receivable.day_zero += workdays.DAY
    return False


def _try_new_card(
    account: Account, subscription: Subscription | None, invoice: Invoice
) -> Iterator[datetime]:
    card = cases.card_for(account, subscription, invoice)
    if card and _is_outside_the_calendar(subscription, invoice):
        if later := charges.try_card_once(account, invoice, subscription, card):
            yield later
        elif cases.declined_for_another(account, subscription):
            # No charge day will bring it back, and that decline spares the card only for today.
            yield workdays.morning_of(account.today + workdays.DAY, account.now)
        return
    if not (
        card
        and subscription
        and account.today >= invoice.day_zero
        and charges.is_owed_a_try(account, card, invoice, subscription)
    ):
        return
    # When the day's scheduled charge is due anyway, that is the one charge the new card gets.
    if not debts.decision_for(account, invoice).charge and (
        later := charges.try_card_once(account, invoice, subscription, card)
    ):
        yield later


def _is_outside_the_calendar(subscription: Subscription | None, invoice: Invoice) -> bool:
    """A one-off, or usage from before an end or a pause. No access rests on it, so each card is tried once."""
    if subscription is None:
        return True
    is_stopped = subscription.status in (Status.CANCELLED, Status.PAUSED)
    return is_stopped and invoice.receivable.reason == Receivable.Reason.USAGE


def _chase_invoice(account: Account, subscription: Subscription | None, invoice: Invoice) -> Decision:
    decision = debts.decision_for(account, invoice)
    cases.case_for(account, invoice).days_lost = decision.days_lost
    if decision.is_overdue and not invoice.receivable.overdue_since:
        invoice.receivable.overdue_since = account.today
    if decision.waiting_for == "page":
        blockers(account, invoice).ask_about_pages_by(decision.look_again_at)
    if decision.charge and (later := charges.charge_on_schedule(account, invoice, subscription)):
        decision = replace(decision, look_again_at=min(later, decision.look_again_at))
    # An invoice whose charge was left out today is no more announced than one whose charge was declined.
    announce = decision.announce and not (
        subscription
        and invoice.day_zero <= account.today
        and cases.card_for(account, subscription, invoice)
        and cases.declined_for_another(account, subscription)
    )
    if cases.is_chased(invoice, subscription) and (announce or decision.letter_step is not None):
        queue_letter(
            account,
            _letter_kind(account, subscription, invoice, decision),
            invoice.id,
            thread=invoice.receivable.thread,
            step=decision.letter_step,
            daytime_only=workdays.is_daytime(account.now),
        )
    return decision


def _letter_kind(
    account: Account, subscription: Subscription | None, invoice: Invoice, decision: Decision
) -> str:
    if decision.letter_step is None:
        by_link = subscription and outlook.way(account, subscription) == outlook.Way.LINK
        return kinds.UPCOMING if by_link and account.today < invoice.day_zero else kinds.INVOICE
    if decision.letter_step < 0:
        return kinds.UPCOMING
    is_last = decision.letter_step == cases.policy_of(account, invoice).notice_days[-1]
    return kinds.FINAL_WARNING if is_last and decision.deadlines.suspension else kinds.OVERDUE


def _act_on_subscription(account: Account, subscription: Subscription, decisions: list[Decision]) -> None:
    if not (subscription.is_running and receivables.overdue_invoices(account, subscription)):
        return

    closing = [decision.deadlines.access_ends for decision in decisions]
    warned = [decision.deadlines.suspension for decision in decisions if decision.warned]
    grace_ends_on = min(filter(None, closing), default=None)
    if subscription.status != Status.PAST_DUE:
        # Set first, so that the product learns the day together with the new status.
        subscription.grace_ends_on = grace_ends_on
        nonpayment.mark_past_due(account, subscription)
    with states.announcing(account, subscription):
        subscription.grace_ends_on = grace_ends_on
    subscription.suspends_on = min(filter(None, warned), default=None)

    access = max((decision.access for decision in decisions), key=Access.values.index)
    suspend = any(decision.suspend for decision in decisions)
    if (suspend or access != subscription.access) and not account.batch.once(brakes.holds_suspensions):
        if not suspend:
            nonpayment.restrict(account, subscription, access)
        elif cases.governing_policy(account, subscription).ends_in == PolicyVersion.Ending.CANCELLED:
            nonpayment.cancel(account, subscription, Reason.DUNNING)
        else:
            nonpayment.suspend(account, subscription, Reason.DUNNING)
            queue_letter(account, kinds.SUSPENDED, subscription.id, occasion=account.now, daytime_only=True)
