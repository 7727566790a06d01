"""Gathering the facts about an unpaid invoice for the calendar."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta

from django.db.models import Q

from core import clock, logs, workdays
from core.models import load_workdays
from customers.batch import Account, Batch
from customers.models import Customer
from dunning import gateway_gaps, kinds, policies, seller_gaps
from dunning.calendar import delays
from dunning.calendar.decision import Decision, decide
from dunning.calendar.facts import Charge, Debt, Delay, Notice, Page
from dunning.models import Case, Hold, LimitBreach, PolicyVersion
from invoices import ledger, receivables
from invoices.models import Invoice
from notifications.models import Message
from payments.attempts import breaker, in_flight, orders
from payments.bank import coverage, queue
from payments.methods import cards, invalid_cards
from payments.models import Attempt, Card
from subscriptions import states
from subscriptions.models import Collection, Status, Subscription

REVIEW = "review"

_FAILED = (Attempt.State.NOT_SENT, Attempt.State.DECLINED)


def case_for(account: Account, invoice: Invoice) -> Case:
    """A receivable goes on under the policy version that its chase began with, whatever is reissued or reopened."""
    receivable = invoice.receivable
    for case in account.rows(Case):
        if case.receivable_id == receivable.id:
            return case
    # One that was closed when the snapshot was taken has its case outside the working set.
    if not receivable._state.adding and (receivable.round or invoice._state.adding or not invoice.is_open):
        for case in account.find(Case, receivable_id=receivable.id):
            return case
    version = policies.current(account, receivables.subscription_of(account, invoice))
    return account.add(Case(receivable_id=receivable.id, version_id=version.id))


def policy_of(account: Account, invoice: Invoice) -> PolicyVersion:
    with logs.concerning(invoice=invoice.id):
        return policies.version(account, case_for(account, invoice).version_id)


def governing_policy(account: Account, subscription: Subscription) -> PolicyVersion:
    """That of its oldest unpaid invoice, so that an edit never changes a chase under way."""
    unpaid = receivables.open_invoices(account, subscription)
    return policy_of(account, unpaid[0]) if unpaid else policies.current(account, subscription)


def retention_thread(subscription: Subscription) -> str:
    return f"{subscription.id}/suspended/{clock.day_of(subscription.status_changed_at)}"


def promise_thread(subscription: Subscription) -> str:
    """The letters that gave more time. It outlives the invoice that each was about."""
    return f"{subscription.id}/promised"


def letters(account: Account, thread: str) -> list[Message]:
    loaded = account.batch.once(_load_threads)
    if thread not in loaded:
        loaded.add(thread)
        account.batch.load(Message, Q(thread=thread))
    return [message for message in account.rows(Message) if message.thread == thread]


def _load_threads(batch: Batch) -> set[str]:
    threads = set()
    for account in batch.accounts.values():
        threads |= {invoice.receivable.thread for invoice in ledger.open_invoices(account)}
        threads |= {str(row.id) for row in (*account.rows(LimitBreach), *account.rows(Card))}
        for subscription in states.live_subscriptions(account):
            threads.add(receivables.renewal_thread(subscription.id, subscription.billed_until))
            if subscription.status == Status.SUSPENDED:
                threads.add(retention_thread(subscription))
            elif subscription.status == Status.PAST_DUE:
                threads.add(promise_thread(subscription))
    batch.load(Message, Q(thread__in=threads) & ~Q(thread=""))
    return threads


def notices(account: Account, thread: str, invoice: Invoice | None) -> list[Notice]:
    return [
        Notice(
            step=message.step,
            sent_on=clock.day_of(message.sent_at) if message.sent_at else None,
            named={name: date.fromisoformat(day) for name, day in message.named_days.items()},
            about_this_invoice=message.about == (invoice and invoice.id),
        )
        for message in letters(account, thread)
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
    return [*_earlier_tries(account, invoice), *own]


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
    batch.load(Attempt, Q(state__in=_FAILED, invoice__status=Invoice.Status.VOID, polls__gt=0))


def pages(account: Account, invoice: Invoice) -> list[Page]:
    reaching = {*orders.attempts_on(account, invoice), *in_flight.attempts(account, invoice)}
    return [
        Page(
            opened_at=clock.local(attempt.created_at),
            is_open=attempt.state == Attempt.State.OPEN,
            unchecked=attempt.due_at is not None and attempt.due_at <= account.now,
        )
        for attempt in sorted(reaching, key=lambda attempt: attempt.id)
        if attempt.is_page
    ]


def ask_about_pages_by(account: Account, invoice: Invoice, moment: datetime) -> None:
    """So that what happens then rests on a fresh answer: a page may be paid with no callback."""
    for page in in_flight.open_pages(account, invoice):
        page.due_at = min(page.due_at or moment, moment)


def card_for(account: Account, subscription: Subscription | None, invoice: Invoice) -> Card | None:
    """The card that may be charged for this invoice without the customer's asking."""
    automatic = subscription and subscription.collection == Collection.CARD and not invoice.receivable.round
    return cards.chargeable(account) if automatic else None


def charged_today(account: Account, subscription: Subscription) -> bool:
    return any(
        a.subscription_id == subscription.id and a.scheduled_on == account.today
        for a in account.rows(Attempt)
    )


def is_written_about(subscription: Subscription | None) -> bool:
    """A prepaid debt is no longer chased once access has gone; anything else stays owed."""
    return subscription is None or subscription.is_running or subscription.is_postpaid


def holds_on(account: Account, invoice: Invoice) -> list[Hold]:
    thread = invoice.receivable.thread
    return [hold for hold in account.rows(Hold) if hold.thread == thread]


def is_unwarned(account: Account, invoice: Invoice) -> bool:
    """Whether no address of a company took the warning, and staff have not said since that access may close."""
    if account.customer.kind == Customer.Kind.PERSON:
        return False
    subscription = receivables.subscription_of(account, invoice)
    threads = [invoice.receivable.thread, *(breach_threads(account, subscription) if subscription else ())]
    warnings = [letter for thread in threads for letter in letters(account, thread) if letter.named_days]
    # Access can narrow before the final warning, on a day that an earlier letter named.
    warnings = [letter for letter in warnings if letter.kind == kinds.FINAL_WARNING] or warnings
    if not warnings or any(letter.status == Message.Status.SENT for letter in warnings):
        return False
    lost_at = max(letter.sent_at or letter.queued_at for letter in warnings)
    latest = holds_on(account, invoice)[-1:]
    return not any(hold.kind == Hold.Kind.APPROVED and hold.created_at >= lost_at for hold in latest)


def breach_threads(account: Account, subscription: Subscription) -> list[str]:
    breaches = account.rows(LimitBreach)
    return [str(one.id) for one in breaches if one.subscription_id == subscription.id and not one.closed_at]


def decision_for(account: Account, invoice: Invoice) -> Decision:
    rules, calendar = policy_of(account, invoice).rules, account.batch.shared(load_workdays)
    return decide(rules, debt_of(account, invoice), calendar, account.now)


def debt_of(account: Account, invoice: Invoice) -> Debt:
    subscription = receivables.subscription_of(account, invoice)
    holds, unwarned = holds_on(account, invoice), is_unwarned(account, invoice)
    return Debt(
        day_zero=invoice.day_zero,
        issued_on=invoice.receivable.reopened_on or invoice.issue_date,
        can_lose_access=bool(subscription and subscription.is_running),
        working_days_only=invoice.by_transfer,
        access=subscription.access if subscription else "full",
        card_ready_at=_card_ready_at(account, subscription, invoice),
        tries=tries(account, invoice),
        notices=notices(account, invoice.receivable.thread, invoice),
        pages=pages(account, invoice),
        maybe_paid=in_flight.maybe_paid(account, invoice),
        holds=[
            *_pauses(account, invoice, holds),
            *_review_pause(account),
            *seller_gaps.pauses(account, invoice),
            *gateway_gaps.pauses(account, invoice),
        ],
        statements_through=account.batch.shared(coverage.complete_through) if invoice.by_transfer else None,
        needs_approval=account.customer.ask_before_suspending or unwarned,
        # A later hold takes an approval back.
        approved=bool(holds) and holds[-1].kind == Hold.Kind.APPROVED and not unwarned,
    )


def _pauses(account: Account, invoice: Invoice, holds: list[Hold]) -> Iterator[Delay]:
    policy = policy_of(account, invoice)
    gap = policy.warning_days if policy.suspend_day is None else policy.suspend_day - policy.notice_days[-1]
    for hold in holds:
        if hold.kind == Hold.Kind.EXTENDED:
            # The final warning goes out in time for grace to end on the very day the manager gave.
            yield Delay(hold.kind, hold.until - timedelta(days=gap), hold.until)
        elif hold.kind != Hold.Kind.APPROVED:
            yield Delay(hold.kind, hold.until, hold.until)


def _review_pause(account: Account) -> Iterator[Delay]:
    """A transfer from this customer's INN, or naming their invoice, is waiting for a person to place it."""
    queued = account.batch.shared(queue.last_queued)
    if days := [queued[key] for key in (account.customer.inn, account.customer.id) if key in queued]:
        until = account.batch.shared(load_workdays).after(max(days), delays.WORKING_DAYS_OF_PATIENCE)
        yield Delay(REVIEW, until, until)


def _card_ready_at(account: Account, subscription: Subscription | None, invoice: Invoice) -> datetime | None:
    card = card_for(account, subscription, invoice)
    if not (card and subscription and subscription.is_running):
        return None
    if charged_today(account, subscription):
        return workdays.morning_of(account.today + workdays.DAY, account.now)
    return clock.local(card.retry_at or card.saved_at)
