"""All money enters here, whether from a card, a statement, a manager or an opening balance."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby, product
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase, terms
from customers import locking, staff_tasks
from customers.batch import Account
from invoices import given_credit, ledger, receivables
from invoices.models import Invoice, Receivable
from notifications.models import Message
from notifications.outbox import letter_kind, publish, queue_letter
from payments import lost_money
from payments.models import Allocation, Outflow, Payment, Refund
from payments.models.money import SBP_LABEL
from payments.receipts import owing
from subscriptions import states
from subscriptions.models import Status

RECEIPT_LETTER = letter_kind("receipt", _("receipt"))
FROM_CREDIT_LETTER = letter_kind("paid_from_credit", _("invoice paid from credit"))
UNDONE_LETTER = letter_kind("payment_undone", _("a payment was entered by mistake"))
RECEIVED = phrase("payment.received", _("Received %(amount)s (%(source)s)."))
RETURNED = phrase("payment.returned", _("%(outflow)s of %(amount)s: %(note)s"))
SURPLUS = phrase(
    "payment.surplus",
    _("%(amount)s arrived with no open invoice waiting for it. Refund it, or leave it as credit."),
)
SOURCE_TERMS = terms("source", [*Payment.Source.choices, ("sbp", SBP_LABEL)])
OUTFLOW_TERMS = terms("outflow", Outflow.Kind.choices)

LOW_BALANCE_PERCENT = 20

_UNASKED = (
    Receivable.Reason.RENEWAL,
    Receivable.Reason.TRIAL_END,
    Receivable.Reason.ARREARS,
    Receivable.Reason.USAGE,
    Receivable.Reason.ONE_OFF,
)


@dataclass(frozen=True)
class Arrival:
    amount: int
    source: str
    received_on: date
    shares: Sequence[tuple[Invoice, int]]  # the invoices it is meant for, and the most that each gets
    details: Mapping[str, Any]  # further `Payment` fields


@contextmanager
def acting_on(customer_id: UUID, *, now: datetime, actor: str) -> Iterator[Account]:
    """How a button or an API call changes a customer: under the lock, and with the books settled afterwards."""
    with locking.locked(customer_id, now=now, actor=actor) as account:
        yield account
        account.unsettled = True


def credit(account: Account) -> int:
    """The customer's balance: their money that no invoice holds, and what staff have given."""
    return sum(payment.spendable for payment in account.rows(Payment)) + account.customer.given_credit


def held_by(account: Account, invoice: Invoice) -> int:
    """What would go back to the balance if this open invoice were withdrawn."""
    return invoice.paid + given_credit.spent_on(account, invoice)


def watch_balance(account: Account) -> None:
    """It has just been added to, and counts as low once a fifth of it is left."""
    account.customer.low_balance = money.share(credit(account), LOW_BALANCE_PERCENT, 100) or None


def note_taken_off(account: Account) -> None:
    """What was refunded, or had been added by mistake, was not used up. So the rest is watched afresh."""
    if account.customer.low_balance is not None and credit(account) <= account.customer.low_balance:
        watch_balance(account)


def book(
    account: Account,
    *,
    amount: int,
    source: str,
    received_on: date,
    invoices: list[Invoice] | None = None,
    **details: Any,
) -> Payment:
    """Record money. It goes to `invoices` first, or to those reissued in their place, then to other open ones,
    oldest first; the rest is credit. `details` are further `Payment` fields."""
    named, unpaid = invoices or [], ledger.open_invoices(account)
    standing = [one for own in named for one in unpaid if one.receivable_id == own.receivable_id]
    shares = [(invoice, amount) for invoice in dict.fromkeys([*named[:1], *standing])]
    return book_together(account, [Arrival(amount, source, received_on, shares, details)])[0]


def book_together(account: Account, arrivals: Sequence[Arrival]) -> list[Payment]:
    """Book several payments. Each reaches its own invoices before any surplus spreads, and a subscription is
    restored by the date of the money that cleared it."""
    owes = bool(ledger.open_invoices(account))
    wanted = [any(i.is_open for i, _most in each.shares) if each.shares else owes for each in arrivals]
    booked: dict[int, Payment] = {}
    by_date = sorted(enumerate(arrivals), key=lambda pair: pair[1].received_on)
    for day, same_day in groupby(by_date, key=lambda pair: pair[1].received_on):
        booked |= {index: receive(account, arrival) for index, arrival in same_day}
        for invoice in ledger.open_invoices(account):
            if not invoice.balance:
                ledger.mark_paid(account, invoice, day)
    payments = [booked[index] for index in range(len(arrivals))]
    balance(account, max((payment.received_on for payment in payments), default=None))
    for payment, arrival, was_wanted in zip(payments, arrivals, wanted, strict=True):
        if tops_up := any(invoice.is_top_up for invoice, _most in arrival.shares):
            watch_balance(account)
        was_wanted |= tops_up and payment.source == Payment.Source.RETURNED
        stranded = not (was_wanted and (tops_up or states.live_subscriptions(account)))
        if payment.source != Payment.Source.OPENING and payment.unspent and stranded:
            staff_tasks.raise_task(account, SURPLUS, payment.id, amount=payment.unspent)
    return payments


def receive(account: Account, arrival: Arrival) -> Payment:
    """Record money and put it on the invoices that it is meant for. The caller then calls `balance`."""
    invoices = [invoice for invoice, _most in arrival.shares]
    details = {"invoice_id": invoices[0].id if invoices else None, **arrival.details}
    payment = account.add(
        Payment(
            source=arrival.source,
            amount=arrival.amount,
            unspent=arrival.amount,
            currency=account.customer.currency,
            received_on=arrival.received_on,
            booked_at=account.now,
            booked_by=account.batch.actor,
            **details,
        )
    )
    account.record(RECEIVED, amount=arrival.amount, source="sbp" if payment.by_sbp else arrival.source)
    left = arrival.amount
    for invoice, most in arrival.shares:
        share = min(most, left, invoice.balance)
        left -= share
        if invoice.is_top_up:
            invoice.topped_up += share
        else:
            allocate(account, payment, invoice, share)
    if arrival.source != Payment.Source.OPENING:
        publish(account, RECEIVED, {**describe(payment), "invoices": [i.eventual_number for i in invoices]})
        if arrival.source != Payment.Source.RETURNED:
            queue_letter(account, RECEIPT_LETTER, payment.id)
    return payment


def balance(account: Account, money_date: date | None = None) -> bool:
    """Put all of the customer's money where it belongs. Returns whether any invoice became paid."""
    account.unsettled = True
    for invoice in account.rows(Invoice):
        if invoice.paid > invoice.payable:
            _free_excess(account, invoice)
    closed = False
    kept = _keep_for_lost_invoices(account)
    with_credit = [one for one in reversed(account.rows(Payment)) if one.spendable and one not in kept]
    for invoice in ledger.open_invoices(account):
        if is_payable := takes_balance(account, invoice):
            given_credit.spend(account, invoice)
        while with_credit and invoice.balance and is_payable:
            oldest = with_credit[-1]
            allocate(account, oldest, invoice, min(oldest.spendable, invoice.balance))
            if not oldest.spendable:
                with_credit.pop()
        if not invoice.balance:
            ledger.mark_paid(account, invoice, money_date and _cleared_on(account, invoice, money_date))
            closed = True
            # No receipt follows, and the customer never saw this invoice unpaid.
            if (
                invoice._state.adding
                and (invoice.paid or invoice.credited)
                and invoice.receivable.reason in _UNASKED
            ):
                queue_letter(account, FROM_CREDIT_LETTER, invoice.id, daytime_only=True)
    return closed


def takes_balance(account: Account, invoice: Invoice) -> bool:
    """Whoever let a trial lapse was told that there is nothing to do, so only money sent for it revives it."""
    if invoice.receivable.reason != Receivable.Reason.TRIAL_END or invoice.is_debt:
        return not invoice.is_top_up
    subscription = receivables.subscription_of(account, invoice)
    return not (subscription and subscription.status == Status.SUSPENDED) or any(
        payment.invoice_id == invoice.id or (payment.source == Payment.Source.BANK and not payment.invoice_id)
        for payment in account.loaded(Payment)
        if payment._state.adding
    )


def allocate(
    account: Account, payment: Payment, invoice: Invoice, amount: int, at: datetime | None = None
) -> None:
    """Move money from a payment onto an invoice; a negative amount moves it back."""
    if amount:
        payment.unspent -= amount
        invoice.paid += amount
        account.add(
            Allocation(payment_id=payment.id, invoice_id=invoice.id, amount=amount, at=at or account.now)
        )


def placements(account: Account, payment: Payment) -> list[tuple[Invoice, int]]:
    """The invoices that hold this payment's money now, and how much each holds; the latest first."""
    held = Counter[UUID]()
    for allocation in account.find(Allocation, payment_id=payment.id):
        held[allocation.invoice_id] += allocation.amount
    return [(account.get(Invoice, pk), amount) for pk, amount in reversed(held.items()) if amount]


def placements_for(account: Account, payment: Payment, invoice_id: UUID | None) -> list[tuple[Invoice, int]]:
    """Those on this invoice, and then on any that was reissued in its place."""
    owed = account.get(Invoice, invoice_id).receivable_id if invoice_id else None
    own = [pair for pair in placements(account, payment) if pair[0].receivable_id == owed]
    return sorted(own, key=lambda pair: pair[0].id != invoice_id)


def payments_on(account: Account, invoice: Invoice) -> list[tuple[Payment, int]]:
    """The payments whose money this invoice holds now, and how much of each; the latest first."""
    held = Counter[UUID]()
    for allocation in account.find(Allocation, invoice_id=invoice.id):
        held[allocation.payment_id] += allocation.amount
    return [(account.get(Payment, pk), amount) for pk, amount in reversed(held.items()) if amount]


def pay_out(account: Account, payment: Payment, *, amount: int, kind: str, reason: str) -> Outflow:
    """Record that some of a payment's unspent money has left."""
    payment.unspent -= amount
    payment.returned += amount
    if not payment.unspent:
        staff_tasks.close_task(account, SURPLUS, payment.id)
    if kind != Outflow.Kind.CHARGEBACK:
        note_taken_off(account)
    account.record(RETURNED, outflow=kind, amount=amount, note=reason)
    publish(
        account, "payment.refunded" if kind == Outflow.Kind.REFUND else "payment.reversed", describe(payment)
    )
    return account.add(
        Outflow(
            payment_id=payment.id,
            kind=kind,
            amount=amount,
            reason=reason,
            at=account.now,
            booked_by=account.batch.actor,
        )
    )


def take_back(account: Account, payment: Payment, *, amount: int, kind: str, reason: str) -> None:
    """For a reversal, an undone match or a lost dispute: invoices that the money had paid are open again."""
    owing.note_loss(account, payment, amount, kind)
    for invoice, held in placements(account, payment):
        allocate(account, payment, invoice, -min(held, max(amount + payment.reserved - payment.unspent, 0)))
        if invoice.balance and not invoice.is_open:
            ledger.reopen(account, invoice, by_mistake=kind == Outflow.Kind.REVERSAL)
    meant_for = account.get(Invoice, payment.invoice_id) if payment.invoice_id else None
    if meant_for and meant_for.topped_up and kind == Outflow.Kind.REVERSAL:
        meant_for.topped_up = min(meant_for.topped_up, _arrived_for(account, meant_for) - amount)
        if meant_for.status == Invoice.Status.PAID and meant_for.balance:
            ledger.reopen(account, meant_for, by_mistake=True)
    outflow = pay_out(account, payment, amount=amount, kind=kind, reason=reason)
    thanks = {"about": payment.id, "kind": RECEIPT_LETTER, "status": Message.Status.SENT}
    if kind == Outflow.Kind.REVERSAL and account.find(Message, **thanks):
        queue_letter(account, UNDONE_LETTER, outflow.id)
    balance(account)


def describe(payment: Payment) -> dict[str, Any]:
    """A payment as the product sees it, in events and in the API."""
    return {
        "id": payment.id,
        "amount": money.to_text(payment.amount),
        "refunded": money.to_text(payment.returned),
        "currency": payment.currency,
        "source": payment.source,
        "by_sbp": payment.by_sbp,
        "reference": payment.reference,
        "date": payment.received_on,
    }


def _arrived_for(account: Account, top_up: Invoice) -> int:
    """Money that was refunded did arrive; money that was reversed never did."""
    return sum(
        payment.amount
        - sum(out.amount for out in account.find(Outflow, payment_id=payment.id, kind=Outflow.Kind.REVERSAL))
        for payment in account.find(Payment, invoice_id=top_up.id)
    )


def _cleared_on(account: Account, invoice: Invoice, latest: date) -> date:
    """Of the payments that are booked together, only those that reached this invoice date it."""
    reached = {one.payment_id for one in account.loaded(Allocation) if one.invoice_id == invoice.id}
    new = (one for one in account.loaded(Payment) if one._state.adding and one.id in reached)
    return max((payment.received_on for payment in new), default=latest)


def _free_excess(account: Account, invoice: Invoice) -> None:
    """A voided or credited invoice gives back the money it no longer needs, latest payment first."""
    for payment, held in payments_on(account, invoice):
        allocate(account, payment, invoice, -min(held, invoice.paid - invoice.payable))
        if not any(one.receivable_id == invoice.receivable_id for one in ledger.open_invoices(account)):
            _reserve_for_refund(account, payment)


def _reserve_for_refund(account: Account, payment: Payment) -> None:
    """Spent on another invoice, money that a refund under way is about to take would have that one forgiven."""
    for refund in account.rows(Refund):
        if refund.is_unresolved and refund.payment_id == payment.id:
            on_named = sum(held for _invoice, held in placements_for(account, payment, refund.invoice_id))
            payment.reserved = min(max(refund.amount - on_named, 0), payment.unspent)


def _keep_for_lost_invoices(account: Account) -> list[Payment]:
    """Money whose invoice was lost pays it as it is issued again. Returns the payments that still wait for theirs:
    spent on an older debt, they would leave it to be charged a second time."""
    if not (lost := lost_money.unplaced(account)):
        return []
    unpaid = [invoice for invoice in ledger.open_invoices(account) if takes_balance(account, invoice)]
    new = [invoice for invoice in unpaid if invoice._state.adding]
    for invoice in new:
        given_credit.spend(account, invoice)
    # Equal sums first. Then the newest invoice: the others were passed over while the money was kept for this one.
    pairs = sorted(product(reversed(new), lost), key=lambda pair: pair[0].balance != pair[1].spendable)
    for invoice, payment in pairs:
        if lost_money.may_pay(account, payment, invoice):
            allocate(account, payment, invoice, min(payment.spendable, invoice.balance))
    awaited = [payment for payment in lost if lost_money.is_awaited(account, payment)]
    if not lost_money.paused_for_restore(account):
        return awaited
    # Staff may yet repeat the upgrade or the one-off that it paid. But access must not wait, if it was a top-up.
    free = [payment for payment in lost if payment not in awaited]
    for invoice in unpaid:
        if invoice.receivable.subscription_id and invoice.balance <= sum(one.spendable for one in free):
            for payment in free:
                allocate(account, payment, invoice, min(payment.spendable, invoice.balance))
    return lost
