"""May this step be taken now? The facts that stand in the way of any step, and one table of what each stops.

What stops billing for everyone is in `brakes`. A gateway worker asks once more for itself just before money moves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import Enum, auto
from functools import cached_property

from django.db.models import Q

from core import clock, workdays
from core.models import load_workdays
from customers.batch import Account
from customers.models import StaffTask
from dunning import cases, seller_gaps
from dunning.calendar import charging, delays
from dunning.calendar.delays import APPROVAL, EXTENDED, STATEMENT
from dunning.calendar.facts import Blocker, Page
from dunning.models import Hold
from invoices import ledger, receivables
from invoices.models import Invoice, Receivable
from payments import registry, settlement
from payments.attempts import breaker, in_flight, orders
from payments.bank import coverage, queue
from payments.gateways.base import NO_TRACE
from payments.models import Attempt
from subscriptions.models import Subscription


class Step(Enum):
    CHARGE = auto()
    OPEN_PAGE = auto()
    CHANGE_TERMS = auto()
    CORRECT = auto()  # void, reissue or write off
    CARRY = auto()  # move a small remainder to the next invoice
    WRITE = auto()  # any letter that asks for the money
    REMIND = auto()  # before the due date
    SEND_NOTICE = auto()  # after it
    CLOSE_ACCESS = auto()
    END = auto()  # lapse an offer, end a trial, or cancel a long suspension


QUEUED = "queued"
IN_DOUBT = "in_doubt"
STRAY = "stray"  # a charge in doubt that was made for something else, and whose money would land here
NO_VERDICT = "no_verdict"  # a page holds money, or its gateway was asked and could not say
PAGE_OPEN = "page_open"
CLAIMED, PROMISED, KEPT = Hold.Kind.CLAIMED.value, Hold.Kind.PROMISED.value, Hold.Kind.KEPT.value
REVIEW = "review"
SELLER = "seller"
GATEWAY = "gateway"
PART_PAID = "part_paid"

_CHARGES = {QUEUED, IN_DOUBT, STRAY}
IN_FLIGHT = {*_CHARGES, NO_VERDICT, PAGE_OPEN}
_WAITS = {CLAIMED, PROMISED, EXTENDED, KEPT, REVIEW, SELLER, GATEWAY, STATEMENT}

STOPPED_BY: dict[Step, set[str]] = {
    # An open page is shut first, so it stops neither of these.
    Step.CHARGE: _CHARGES,
    Step.OPEN_PAGE: _CHARGES,
    # A charge that is only queued is dropped once its invoice is void.
    Step.CHANGE_TERMS: {IN_DOUBT},
    Step.CORRECT: _CHARGES,
    Step.CARRY: _CHARGES,
    Step.WRITE: IN_FLIGHT,
    Step.REMIND: {*IN_FLIGHT, CLAIMED, PROMISED},
    Step.SEND_NOTICE: {*IN_FLIGHT, *_WAITS},
    Step.CLOSE_ACCESS: {*IN_FLIGHT, *_WAITS, APPROVAL},
    Step.END: {*IN_FLIGHT, *_WAITS, PART_PAID},
}


def blockers(account: Account, about: Invoice | Subscription) -> "Blockers":
    if isinstance(about, Invoice):
        return Blockers(account, [about])
    return Blockers(account, receivables.open_invoices(account, about), subscription=about)


@dataclass
class Blockers:
    """Each group of facts is gathered once, when a step first needs it. Ask anew after changing anything."""

    account: Account
    invoices: Sequence[Invoice]
    subscription: Subscription | None = None
    # False to see how things would stand if the extension of grace were withdrawn now.
    extended: bool = True

    def stop(self, step: Step) -> str:
        """What stops the step now, or nothing."""
        in_flight = next((reason for reason in self._in_flight if reason in STOPPED_BY[step]), "")
        return in_flight or delays.standing(self.waits(step), self.account.today)

    def waits(self, step: Step) -> list[Blocker]:
        """All but money in flight, for the calendar. It counts from those that have run out too."""
        if STOPPED_BY[step] <= IN_FLIGHT:
            return []
        return [
            one
            for one in self._waits
            if one.reason in STOPPED_BY[step] and not (one.overruled and step is Step.CLOSE_ACCESS)
        ]

    @cached_property
    def paying_until(self) -> datetime | None:
        """When the wait for a customer who is at a payment page ends."""
        attempts = {*self._attempts}
        attempts.update(*(orders.attempts_on(self.account, one) for one in (*self.invoices, *self._top_ups)))
        ids = {str(invoice.id) for invoice in self.invoices}
        attempts.update(one for one in self.account.rows(Attempt) if not ids.isdisjoint(one.also_pays))
        pages = [
            Page(
                opened_at=clock.local(attempt.created_at),
                is_open=attempt.state == Attempt.State.OPEN,
                unchecked=attempt.due_at is not None and attempt.due_at <= self.account.now,
            )
            for attempt in sorted(attempts, key=lambda attempt: attempt.id)
            if attempt.is_page
        ]
        return charging.wait_for_pages(pages, self.account.now)

    @property
    def has_open_page(self) -> bool:
        """Unlike `paying_until`, at any hour and for however long: for what no deadline depends on."""
        return any(attempt.state == Attempt.State.OPEN for attempt in self._attempts)

    def ask_about_pages_by(self, moment: datetime) -> None:
        """So that what happens then rests on a fresh answer: a page may be paid with no callback."""
        for page in self._attempts:
            if page.state == Attempt.State.OPEN:
                page.due_at = min(page.due_at or moment, moment)

    @cached_property
    def _top_ups(self) -> list[Invoice]:
        """The open ones, if those that are being paid would clear one of these invoices."""
        account = self.account
        if not account.having(Receivable, "reason", Receivable.Reason.TOP_UP):
            return []
        unpaid = ledger.open_invoices(account)
        top_ups = [one for one in unpaid if one.is_top_up]
        coming = sum(one.balance for one in top_ups if _paying(account, one))
        for invoice in unpaid if coming else ():
            if settlement.takes_balance(account, invoice):
                coming -= invoice.balance
                if coming >= 0 and invoice in self.invoices:
                    return top_ups
        return []

    @cached_property
    def _attempts(self) -> list[Attempt]:
        found = [attempt for one in self.invoices for attempt in in_flight.attempts(self.account, one)]
        found += [attempt for one in self._top_ups for attempt in _paying(self.account, one)]
        if self.subscription:
            sent = (one for one in self.account.rows(Attempt) if one.state == Attempt.State.IN_DOUBT)
            found += [attempt for attempt in sent if attempt.subscription_id == self.subscription.id]
        return found

    @cached_property
    def _in_flight(self) -> list[str]:
        own = {one.receivable.subscription_id for one in self.invoices}
        own |= {self.subscription.id} if self.subscription else set()
        reasons = []
        for attempt in self._attempts:
            if attempt.state == Attempt.State.QUEUED:
                reasons.append(QUEUED)
            elif attempt.state == Attempt.State.IN_DOUBT:
                reasons.append(IN_DOUBT if attempt.subscription_id in own else STRAY)
            elif attempt.maybe_paid:
                reasons.append(NO_VERDICT)
        return [*reasons, PAGE_OPEN] if self._attempts and self.paying_until else reasons

    @cached_property
    def _waits(self) -> list[Blocker]:
        account, found = self.account, list[Blocker]()
        for invoice in self.invoices:
            found += _given(account, invoice, extended=self.extended)
            found += _on_our_side(account, invoice)
            found += _for_staff(account, invoice)
        return found


def _paying(account: Account, top_up: Invoice) -> list[Attempt]:
    """A debt need not wait for staff over a top-up that all but certainly never arrived."""
    return [attempt for attempt in in_flight.attempts(account, top_up) if attempt.code != NO_TRACE]


def _given(account: Account, invoice: Invoice, *, extended: bool) -> Iterator[Blocker]:
    """The time that people and letters have given."""
    holds, policy = cases.holds_on(account, invoice), cases.policy_of(account, invoice)
    gap = timedelta(days=policy.last_gap)
    if (subscription := receivables.subscription_of(account, invoice)) and (
        holds or policy.suspend_day is None
    ):
        # On limits a hold leaves with its invoice, but the day that the customer was told stays.
        letters = [
            letter
            for letter in cases.letters(account, cases.promise_thread(subscription))
            if policy.suspend_day is None or letter.queued_at >= holds[0].created_at
        ]
        for told in [day for letter in letters if (day := letter.named("promised"))][-1:]:
            # Until a letter has named the earlier day, the customer is owed a warning's gap from now.
            is_changing = not extended or letters[-1].status == letters[-1].Status.QUEUED
            soonest = workdays.acting_day(account.now) + gap
            yield Blocker(KEPT, access_until=min(told, soonest) if is_changing else told)
    extension = cases.extension_of(account, invoice) if extended else None
    for hold in holds:
        if hold.kind in (CLAIMED, PROMISED):
            yield Blocker(hold.kind, hold.until, hold.until)
        elif hold.kind == KEPT or hold is extension:
            # The final warning goes out in time for that very day. On a day off no statement would come for it.
            warn_on = hold.until - gap
            if invoice.by_transfer:
                warn_on = account.batch.shared(load_workdays).before(warn_on + workdays.DAY)
            yield Blocker(hold.kind, warn_on, hold.until)


def _on_our_side(account: Account, invoice: Invoice) -> Iterator[Blocker]:
    """A transfer that nobody has placed yet, and whatever leaves the customer no way to pay."""
    queued, tomorrow = account.batch.shared(queue.last_queued), account.today + workdays.DAY
    if days := [queued[key] for key in (account.customer.inn, account.customer.id) if key in queued]:
        until = account.batch.shared(load_workdays).after(max(days), delays.WORKING_DAYS_OF_PATIENCE)
        yield Blocker(REVIEW, until, until)
    if invoice.day_zero > account.today:
        return
    if invoice.by_transfer:
        if seller_gaps.for_transfers(account.batch):
            yield Blocker(SELLER, tomorrow, tomorrow)
        return
    able = [name for name in registry.names() if registry.gateway(name).takes(invoice.currency)]
    if all(breaker.is_down(account, name) for name in able) or breaker.may_hide_payment(account, invoice):
        yield Blocker(GATEWAY, tomorrow, tomorrow)
    elif trouble := _trouble_met(account, invoice):
        if trouble.closed_at is None:
            yield Blocker(GATEWAY, tomorrow, tomorrow)
        else:
            # They tried and were turned away, so they get the rest of the day on which it was mended.
            yield Blocker(GATEWAY, date.min, clock.day_of(trouble.closed_at) + workdays.DAY)


def _trouble_met(account: Account, invoice: Invoice) -> StaffTask | None:
    """The task about the gateway that would not open this customer's latest page. Any verdict there closes it."""
    pages = [attempt for attempt in orders.attempts_on(account, invoice) if attempt.is_page]
    if not pages or (page := pages[-1]).state != Attempt.State.NOT_SENT:
        return None
    tasks = StaffTask.objects.filter(kind=breaker.GATEWAY_TROUBLE, about=page.gateway)
    then_open = Q(opened_at__lte=page.finished_at) & (Q(closed_at=None) | Q(closed_at__gte=page.finished_at))
    return tasks.filter(then_open).order_by("pk").last()


def _for_staff(account: Account, invoice: Invoice) -> Iterator[Blocker]:
    """Those with no end of their own."""
    subscription = receivables.subscription_of(account, invoice)
    is_running = bool(subscription and subscription.is_running)
    unwarned = is_running and cases.is_unwarned(account, invoice)
    # A later hold takes an approval back, and a suspension uses it up.
    approved = not unwarned and any(
        hold.kind == Hold.Kind.APPROVED
        and (is_running or not subscription or hold.created_at > subscription.status_changed_at)
        for hold in cases.holds_on(account, invoice)[-1:]
    )
    if invoice.by_transfer:
        if invoice.paid and not (invoice.is_debt or approved):
            yield Blocker(PART_PAID)
        through = account.batch.shared(coverage.complete_through)
        if through is not None and through < account.batch.shared(load_workdays).before(account.today):
            yield Blocker(STATEMENT, overruled=approved)
    if is_running and (unwarned or account.customer.ask_before_suspending):
        yield Blocker(APPROVAL, overruled=approved)
