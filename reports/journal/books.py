"""Documents and money as the accounting system wants them, and what each invoice left owing."""

from collections.abc import Iterator
from datetime import date
from itertools import takewhile
from operator import attrgetter
from typing import Any

from core import clock
from invoices import earnings
from invoices.models import CreditNote
from payments.models import Outflow, Payment, Refund
from reports.journal.history import History, Standing
from reports.journal.postings import NAMED_CARD, RETAIL_CARD, Document, Posting
from reports.models import Debt

# Money that leaves in any other way was not meant to be ours, and is a reversal.
_OUTFLOWS: dict[str, str] = {
    Outflow.Kind.REFUND: Document.REFUND,
    Outflow.Kind.CHARGEBACK: Document.CHARGEBACK,
}


def invoice_postings(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Posting]:
    """A debt is on the books from its issue until it is voided. An offer enters them once it is paid in
    full; until then money sent for it is an advance."""
    own_amount = invoice.total - invoice.carried_in
    on_books, notes_posted, applied, carried = False, 0, 0, 0
    for standing in standings:
        day, currency = standing.day, invoice.currency
        stays = not standing.is_void and (standing.is_debt or standing.balance <= 0)
        if not on_books and (stays or (standing.is_debt and standing is standings[0])):
            on_books, notes_posted = True, 0
            yield Posting(Document.INVOICE, day, invoice.id, currency, own_amount, invoice.vat)
        if not on_books:
            continue
        for note in standing.notes[notes_posted:]:
            kind = Document.WRITE_OFF if note.kind == CreditNote.Kind.WRITE_OFF else Document.CREDIT_NOTE
            yield Posting(kind, day, note.id, currency, -note.amount, -note.vat)
        notes_posted = len(standing.notes)
        if not stays:
            on_books = False
            left = own_amount - sum(note.amount for note in standing.notes)
            vat_left = invoice.vat - sum(note.vat for note in standing.notes)
            vat_left -= history.vat_kept_by_void(invoice, day) if standing.is_void else 0
            yield Posting(Document.VOID, day, invoice.id, currency, -left, -vat_left)
        now_applied, now_carried = (
            (standing.paid, invoice.carried_in - standing.carried_out) if stays else (0, 0)
        )
        yield Posting(Document.APPLIED, day, invoice.id, currency, applied - now_applied)
        yield Posting(Document.CARRIED, day, invoice.id, currency, now_carried - carried)
        applied, carried = now_applied, now_carried


def payment_postings(history: History, payment: Any) -> Iterator[Posting]:
    kind: str = Document.OPENING if payment.source == Payment.Source.OPENING else Document.PAYMENT
    yield Posting(kind, payment.received_on, payment.id, payment.currency, payment.amount)
    yield Posting(Document.FEE, payment.received_on, payment.id, payment.currency, -payment.fee)
    for dispute in history.disputes[payment.id]:
        yield Posting(
            Document.FEE, clock.day_of(dispute.opened_at), payment.id, payment.currency, -dispute.fee
        )
    for outflow in history.outflows[payment.id]:
        kind, day = _OUTFLOWS.get(outflow.kind, Document.REVERSAL), clock.day_of(outflow.at)
        yield Posting(kind, day, payment.id, payment.currency, -outflow.amount)
    named = history.under_name(payment)
    came, went_back = zip(NAMED_CARD, RETAIL_CARD, strict=True)
    if by_card := payment.source in (Payment.Source.CARD, Payment.Source.RETURNED):
        for kind, part in zip(came, (named[payment.id], payment.amount - named[payment.id]), strict=True):
            yield Posting(kind, payment.received_on, payment.id, payment.currency, part)
    for outflow in history.outflows[payment.id]:
        # 1C has a transfer from the bank's statement. An imported payment, too, can go back to its card.
        to_card = by_card or outflow.refund__method or outflow.kind == Outflow.Kind.CHARGEBACK
        if to_card and outflow.refund__method != Refund.Method.TRANSFER:
            parts = (named[outflow.id], outflow.amount - named[outflow.id])
            for kind, part in zip(went_back, parts, strict=True):
                yield Posting(kind, clock.day_of(outflow.at), payment.id, payment.currency, -part)


def debts(history: History, invoice: Any, standings: list[Standing]) -> Iterator[Debt]:
    receivable = history.receivable[invoice.receivable_id]
    due_date, was_settled = invoice.due_date, False
    if early := list(history.paid_before_reissue(invoice)):
        standings = history.standings(invoice, *early)
    ends = [*(standing.day for standing in standings[1:]), date.max]
    for standing, until in zip(standings, ends, strict=True):
        if standing.is_debt and standing.balance > 0:
            if standing.day >= (receivable.reopened_on or date.max):
                due_date = receivable.day_zero
            elif was_settled:
                # Only a lost dispute moves day 0.
                due_date = max(due_date, min(standing.day, receivable.day_zero))
            yield Debt(
                customer_id=invoice.customer_id,
                invoice_id=invoice.id,
                currency=invoice.currency,
                since=standing.day,
                until=until,
                due_date=due_date,
                balance=standing.balance,
                served=_served(history, invoice, standing),
            )
        was_settled = standing.balance <= 0


def _served(history: History, invoice: Any, standing: Standing) -> int:
    """The part of the balance that is revenue already. Money goes to that part first, even if it is on an earlier
    invoice whose balance this one asks for."""
    if earnings.counts_when_issued(invoice):
        return standing.balance
    unpaid = _unpaid_earnings(history, invoice, standing)
    for earlier in takewhile(lambda one: one is not invoice, history.chains[invoice.receivable_id]):
        stood = [one for one in history.standings(earlier) if one.day <= standing.day]
        if stood and not stood[-1].is_void:
            unpaid += _unpaid_earnings(history, earlier, stood[-1]) - stood[-1].carried_out
    return min(max(unpaid, 0), standing.balance)


def _unpaid_earnings(history: History, invoice: Any, standing: Standing) -> int:
    usage, _rest = earnings.split(history.accruals[invoice.id], attrgetter("amount"))
    return usage.left({note.id for note in standing.notes}) + int(invoice.carried_in) - standing.paid
