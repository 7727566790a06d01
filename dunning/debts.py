"""Gathering the facts about an unpaid invoice for the calendar."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from django.db.models import Q

from core import clock, workdays
from core.models import load_workdays
from customers.batch import Account, Batch
from dunning import cases
from dunning.blockers import CLAIMED, PAGE_OPEN, PROMISED, REVIEW, Blockers, Step
from dunning.calendar import delays
from dunning.calendar.decision import Decision, decide
from dunning.calendar.facts import Charge, Debt, Notice, Rules
from invoices import ledger, receivables
from invoices.models import Invoice
from payments.attempts import breaker, in_flight, orders
from payments.methods import invalid_cards
from payments.models import Attempt
from subscriptions.models import Collection, Subscription

_FAILED = (Attempt.State.NOT_SENT, Attempt.State.DECLINED)


def owed(account: Account) -> list[Invoice]:
    """The debts to ask for together, oldest first: all but those whose money may be on its way."""

    def may_be_asked_for(found: Blockers) -> bool:
        said = [one for one in found.waits(Step.SEND_NOTICE) if one.reason in (CLAIMED, PROMISED, REVIEW)]
        return found.stop(Step.WRITE) in ("", PAGE_OPEN) and not delays.dated(said, account.today)

    return [
        invoice
        for invoice in ledger.open_invoices(account)
        if invoice.is_debt and not invoice.receivable.awaiting_release
        if may_be_asked_for(Blockers(account, [invoice]))
    ]


def decision_for(account: Account, invoice: Invoice, *, extended: bool = True) -> Decision:
    subscription, rules = (
        receivables.subscription_of(account, invoice),
        cases.policy_of(account, invoice).rules,
    )
    sent = notices(account, invoice.receivable.thread, invoice)
    if rules.suspend_day is not None and subscription and subscription.is_running:
        # A last notice that went out during a pause named no day, so the final warning is still to come.
        sent = [one for one in sent if not _is_last_with_no_day(one, rules)]
    debt = held_by(
        Blockers(account, [invoice], extended=extended),
        subscription,
        day_zero=invoice.day_zero,
        issued_on=invoice.receivable.reopened_on or invoice.issue_date,
        working_days_only=invoice.by_transfer,
        card_ready_at=_card_ready_at(account, subscription, invoice),
        tries=tries(account, invoice),
        notices=sent,
    )
    return decide(rules, debt, account.batch.shared(load_workdays), account.now)


def _is_last_with_no_day(notice: Notice, rules: Rules) -> bool:
    return (
        notice.sent_on is not None
        and notice.step in rules.notice_days[-1:]
        and "suspension" not in notice.named
    )


def held_by(found: Blockers, subscription: Subscription | None, **facts: Any) -> Debt:
    return Debt(
        can_lose_access=bool(subscription and subscription.is_running),
        access=subscription.access if subscription else "full",
        ends_on=subscription.cancel_on if subscription else None,
        is_being_charged=bool(found.stop(Step.CHARGE)),
        maybe_paid=bool(found.stop(Step.WRITE)),
        paying_until=found.paying_until,
        reminders_held_for=delays.dated(found.waits(Step.REMIND), found.account.today),
        notice_blockers=found.waits(Step.SEND_NOTICE),
        access_blockers=found.waits(Step.CLOSE_ACCESS),
        **facts,
    )


def notices(account: Account, thread: str, invoice: Invoice | None) -> list[Notice]:
    return [
        Notice(
            step=message.step,
            sent_on=clock.day_of(message.sent_at) if message.sent_at else None,
            named={name: date.fromisoformat(day) for name, day in message.named_days.items()},
            about_this_invoice=message.about == (invoice and invoice.id),
        )
        for message in cases.letters(account, thread)
        if message.went_out or invoice is None or message.about == invoice.id
    ]


def tries(account: Account, invoice: Invoice) -> list[Charge]:
    own = [
        Charge(
            state=attempt.state,
            scheduled=attempt.kind == Attempt.Kind.SCHEDULED,
            began_on=clock.day_of(attempt.first_sent_at or attempt.created_at),
            ended_at=clock.local(attempt.finished_at) if attempt.finished_at else None,
            outage_is_over=breaker.came_back_after(account, attempt)
            or attempt.code in (invalid_cards.TRY_AGAIN, invalid_cards.LAST_TRY),
            card_doubted=attempt.code == invalid_cards.DOUBTED,
            may_be_excused=invalid_cards.may_yet_be_excused(account, attempt),
        )
        for attempt in orders.attempts_on(account, invoice)
        if _is_try(attempt)
        if not invoice.receivable.reopened_on
        or clock.day_of(attempt.finished_at or account.now) >= invoice.receivable.reopened_on
    ]
    found = [*_earlier_tries(account, invoice), *own]
    subscription = receivables.subscription_of(account, invoice)
    if subscription and subscription.collection == Collection.CARD:
        return list(_with_declines_for_others(account, subscription, found))
    return found


def _with_declines_for_others(
    account: Account, subscription: Subscription, own: list[Charge]
) -> Iterator[Charge]:
    """A decline for another subscription stands in for the charge that it rules out. So it ends the days lost to
    a gateway's trouble, and if it may yet be excused, this invoice waits for that too."""
    for index, charge in enumerate(own):
        yield charge
        if charge.state != Attempt.State.NOT_SENT or not charge.ended_at:
            continue
        account.batch.once(_load_declines)
        until = own[index + 1].began_on if index + 1 < len(own) else date.max
        for other in cases.charges_for_others(account, subscription):
            if other.state == Attempt.State.DECLINED and other.finished_at:
                ended_at = clock.local(other.finished_at)
                if charge.ended_at <= ended_at and ended_at.date() < until:
                    yield Charge(other.state, scheduled=False, began_on=ended_at.date(), ended_at=ended_at)
                    break
    others = cases.charges_for_others(account, subscription)
    if any(invalid_cards.may_yet_be_excused(account, other) for other in others):
        yield Charge(Attempt.State.QUEUED, scheduled=False, began_on=account.today, may_be_excused=True)


def _load_declines(batch: Batch) -> None:
    batch.load(Attempt, Q(state=Attempt.State.DECLINED, card__isnull=False))


def _is_try(attempt: Attempt) -> bool:
    """A page counts only while the money that it holds is being captured."""
    return attempt.is_unresolved_charge or (not attempt.is_page and attempt.state in _FAILED)


def _earlier_tries(account: Account, invoice: Invoice) -> Iterator[Charge]:
    """Charges for an invoice that this one replaced. They use none of its attempts, but it had to wait for them."""
    for attempt in in_flight.attempts(account, invoice):
        if attempt.invoice_id != invoice.id and _is_try(attempt):
            yield Charge(attempt.state, scheduled=False, began_on=clock.day_of(attempt.created_at))
    if invoice.issue_date == account.today or invoice.receivable.reopened_on:
        return
    account.batch.once(_load_failures_on_void_invoices)
    for attempt in account.rows(Attempt):
        if attempt.is_page or attempt.invoice_id == invoice.id or attempt.state not in _FAILED:
            continue
        assert attempt.finished_at
        was_in_doubt = (
            attempt.first_sent_at and attempt.first_sent_at <= invoice.issued_at < attempt.finished_at
        )
        if was_in_doubt and invoice in in_flight.standing_invoices(account, attempt):
            yield Charge(
                Attempt.State.NOT_SENT,
                scheduled=False,
                began_on=clock.day_of(attempt.created_at),
                ended_at=clock.local(attempt.finished_at),
                outage_is_over=True,
            )


def _load_failures_on_void_invoices(batch: Batch) -> None:
    batch.load_usual(Attempt, Q(state__in=_FAILED, invoice__status=Invoice.Status.VOID, polls__gt=0))


def _card_ready_at(account: Account, subscription: Subscription | None, invoice: Invoice) -> datetime | None:
    card = cases.card_for(account, subscription, invoice)
    if not (card and subscription and subscription.is_running):
        return None
    if cases.charged_today(account, subscription) or cases.declined_for_another(account, subscription):
        return workdays.morning_of(account.today + workdays.DAY, account.now)
    return clock.local(card.retry_at or card.saved_at)
