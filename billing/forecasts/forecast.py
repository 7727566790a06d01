"""What will happen if nobody pays. It runs the real step on a snapshot that is never written."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import connection, transaction
from django.utils.translation import gettext_lazy as _

from billing import concessions, pausing, usage
from billing.engine import step
from billing.letters import COMPOSERS
from core import clock, phrases
from core.chunks import chunked
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer, TimelineEntry
from dunning import brakes, kinds, reminders
from invoices import ledger, receivables
from invoices.models import Invoice, InvoiceLine
from notifications import delivery
from notifications.models import Message
from notifications.outbox import Composer, Letter
from payments import registry
from payments.attempts import calls, outcomes
from payments.bank import coverage
from payments.gateways.base import Decline, Outcome, Result
from payments.methods import cards
from payments.models import Attempt
from subscriptions import catalogue, states
from subscriptions.models import Period, Reason, Status, Subscription

CHARGE = phrases.phrase(
    "planned.charge", _("The account %(bank)s is charged %(amount)s."), _("The card is charged %(amount)s.")
)
INVOICE = phrases.phrase(
    "planned.invoice",
    _(
        "An invoice for %(amount)s is issued, due on %(due_date)s. Of that, %(usage_amount)s is the usage so far."
    ),
    _("An invoice for %(amount)s is issued, due on %(due_date)s."),
)
LETTER = phrases.phrase("planned.letter", _("A letter is sent: %(letter)s."))

# Every query names all of a batch's customers, and a forecast makes a few queries for each of them.
BATCH_SIZE = 50


@dataclass(frozen=True)
class Planned:
    at: datetime
    kind: str
    data: dict[str, Any]
    # What is invoiced, charged or asked for; with a change of status or access, what is unpaid.
    amount: int = 0

    def text(self, currency: str) -> str:
        return phrases.word(self.kind, self.data, currency)

    def text_with_amount(self, currency: str) -> str:
        if not self.amount or "amount" in self.data:
            return self.text(currency)
        return f"{self.text(currency)} {phrases.show_money(self.amount, currency)}"


@dataclass(frozen=True)
class Outlook:
    """One customer's forecast, or the error that stopped it."""

    account: Account  # as the forecast left it
    planned: Sequence[Planned] = ()
    error: str = ""


def forecast(
    account: Account, days: int = 45, *, composers: Mapping[str, Composer] = COMPOSERS
) -> list[Planned]:
    """`account` must be a snapshot of its own: it is used up. Charges fail, mail and statements come on time, and
    neither the pause of billing nor the brake on suspensions is on. No more usage comes in. With 0 days, it is
    what is due now."""
    batch, start = account.batch, account.now
    batch.assume(brakes.holds_suspensions, False)
    batch.assume(coverage.complete_through, None)
    # Which of these rows are loaded depends on the day, so that must happen before the clock moves.
    account.rows(Period)
    account.rows(Attempt)
    planned: list[Planned] = []
    try:
        while account.now <= start + timedelta(days=days):
            planned += _step(account)
            if _answer_charges(account, planned) or _send_letters(account, composers, planned):
                continue
            moments = [
                account.customer.next_action_at,
                *(message.due_at for message in account.rows(Message)),
            ]
            if not any(moments):
                break
            batch.now = clock.local(min(filter(None, moments)))
    finally:
        batch.now = start
    return planned


def forecast_many(
    ids: Sequence[UUID],
    *,
    now: datetime,
    days: int,
    suppose: Callable[[Account], None] = lambda account: None,
) -> Iterator[Outlook]:
    """A batch at a time, in the order given. `suppose` first changes each snapshot, as a what-if."""
    for group in chunked(ids, BATCH_SIZE):
        with read_only():
            accounts = Batch(Customer.objects.filter(pk__in=group), now=now, actor=SYSTEM).accounts
            outlooks = [_outlook(accounts[pk], days, suppose) for pk in group]
        yield from outlooks


@contextmanager
def read_only() -> Iterator[None]:
    """The database refuses any write in the block and, unless a transaction is already open, shows one moment."""
    isolation = "" if connection.in_atomic_block else "ISOLATION LEVEL REPEATABLE READ,"
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(f"SET TRANSACTION {isolation} READ ONLY")
        yield
        # Rolling back is what lets an enclosing transaction write again.
        transaction.set_rollback(True)


def _outlook(account: Account, days: int, suppose: Callable[[Account], None]) -> Outlook:
    try:
        suppose(account)
        return Outlook(account, forecast(account, days))
    except Exception:
        # The tick parks such a customer and goes on; so does this.
        return Outlook(account, error=traceback.format_exc())


def _step(account: Account) -> Iterator[Planned]:
    known, old = len(account.rows(TimelineEntry)), set(account.rows(Invoice))
    step.step(account)
    issued = (one for one in account.rows(Invoice) if one._state.adding and one not in old)
    for entry in account.rows(TimelineEntry)[known:]:
        if entry.kind == ledger.ISSUED:
            lines = ledger.lines_of(account, next(issued))
            used = sum(line.amount for line in lines if line.kind == InvoiceLine.Kind.USAGE)
            data = {**entry.data, "usage_amount": used} if used else entry.data
            yield Planned(entry.at, INVOICE, data, data["amount"])
        elif entry.kind in (states.MOVED, states.RESTRICTED):
            # No debt is the cause of these.
            is_pause = (
                entry.data.get("status") == Status.PAUSED or entry.data.get("reason") == Reason.PAUSE_ENDED
            )
            unpaid = 0 if is_pause else _unpaid_for(account, entry.data["plan"])
            yield Planned(entry.at, entry.kind, entry.data, unpaid)


def _unpaid_for(account: Account, plan_name: str) -> int:
    """With what a cancellation has just voided, since that is the money lost by it."""
    return sum(
        invoice.balance
        for invoice in account.rows(Invoice)
        if invoice.is_debt and (invoice.is_open or invoice.closed_at == account.now)
        if (subscription := receivables.subscription_of(account, invoice))
        and catalogue.plan(account, subscription.plan_id).name == plan_name
    )


def _answer_charges(account: Account, planned: list[Planned]) -> bool:
    waiting = [attempt for attempt in account.rows(Attempt) if attempt.due_at]
    for attempt in waiting:
        if attempt.state == Attempt.State.QUEUED:
            # A charge queued before the forecast began may no longer be wanted.
            stored = not attempt._state.adding
            if stored and not calls.plan_call(account, attempt, registry.gateway(attempt.gateway)):
                continue
            card = cards.current(account)
            named = {"bank": card.in_bank} if card and card.is_account else {}
            planned.append(Planned(account.now, CHARGE, {"amount": attempt.amount, **named}, attempt.amount))
        declined = Result(Outcome.DECLINED, decline=Decline.INSUFFICIENT_FUNDS)
        outcomes.record(account, attempt, Result(Outcome.EXPIRED) if attempt.is_page else declined)
    return bool(waiting)


def _send_letters(account: Account, composers: Mapping[str, Composer], planned: list[Planned]) -> bool:
    due = [message for message in account.rows(Message) if message.due_at and message.due_at <= account.now]
    for message in due:
        if message.sent_with:
            continue
        answer = delivery.compose(account, message, composers[message.kind])
        delivery.record(account, message, answer)
        if isinstance(answer, Letter):
            amount = sum(account.get(Invoice, pk).balance for pk in answer.asks_for)
            stated = [message, *(account.get(Message, pk) for pk in answer.carries)]
            amount = amount or sum(_asked(account, one) for one in stated)
            planned.append(Planned(account.now, LETTER, {"letter": message.kind}, amount))
    return bool(due)


def _asked(account: Account, message: Message) -> int:
    for subscription in account.rows(Subscription):
        if subscription.id == message.about:
            if message.kind == kinds.UPCOMING:
                return reminders.amount_to_charge(account, subscription)
            if message.kind in (pausing.PLANNED_LETTER, pausing.REMINDER_LETTER):
                return (
                    0
                    if subscription.is_postpaid
                    else max(reminders.amount_to_charge(account, subscription), 0)
                )
            if message.kind == usage.REMINDER_LETTER:
                return usage.amount_to_charge(account, subscription)
            if message.kind in (
                usage.ALLOWANCE_LETTER,
                usage.CAP_LETTER,
                pausing.CALLED_OFF_LETTER,
                concessions.CUT_LETTER,
            ):
                return 0
            return sum(invoice.balance for invoice in receivables.open_invoices(account, subscription))
    return sum(invoice.balance for invoice in ledger.open_invoices(account) if invoice.id == message.about)
