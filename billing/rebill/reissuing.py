"""Stating a receivable on a new invoice, with today's details of both parties and the same due date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from django.utils import translation
from django.utils.translation import gettext

from core import money
from customers.batch import Account
from invoices import accruals, given_credit, issuing, ledger, receivables, voiding
from invoices.lines import Line
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine
from subscriptions.cycle import Span


def reissue(account: Account, invoice: Invoice, reason: str) -> Invoice:
    """Void it, and issue the same under a new number. The caller moves its money."""
    rows = accruals.of_invoice(account, invoice)
    new = _successor(account, invoice, _lines(account, invoice))
    new.carried_in, new.carried_out, invoice.carried_out = invoice.carried_in, invoice.carried_out, 0
    voiding.void(account, invoice, reason)
    # Voiding gave its left-over back to the customer, but the new one has it already.
    account.customer.carried -= invoice.carried_in
    given_credit.pass_on(account, invoice, new)
    repeated = {}
    for note in account.find(CreditNote, invoice_id=invoice.id) if invoice.credited else ():
        # An offer has no accruals yet, so only the note says that this part was never money.
        kind = note.kind if note.kind == CreditNote.Kind.GIVEN else CreditNote.Kind.CORRECTION
        repeated[note.id] = ledger.add_credit_note(account, new, note.amount, kind, reason, note.vat).id
    for row in rows:
        accruals.repeat(
            account,
            row,
            invoice_id=new.id,
            credit_note_id=repeated.get(row.credit_note_id) if row.credit_note_id else None,
            reason=Accrual.Reason.REISSUED if row.reason == Accrual.Reason.CHARGE else row.reason,
        )
    return new


def reissue_balance(account: Account, *invoices: Invoice) -> Invoice:
    """A new invoice for what is still to pay on these, of one receivable. The caller writes that off them."""
    printed, owed = zip(*(pair for one in invoices for pair in _balance_lines(account, one)), strict=True)
    new = _successor(account, invoices[-1], list(printed))
    subscription_id = new.receivable.subscription_id
    accruals.accrue(
        account, owed, subscription_id=subscription_id, invoice=new, reason=Accrual.Reason.REISSUED
    )
    return new


def merge_reopened(account: Account) -> None:
    """Money was taken back from an invoice whose balance had been reissued. Only a receivable's latest invoice
    may be open, so a new one asks for all that is owed."""
    for _pk, group in groupby(ledger.open_invoices(account), key=lambda invoice: invoice.receivable_id):
        first, *others = invoices = list(group)
        if others or (first.receivable.round and not receivables.is_latest(account, first)):
            new = reissue_balance(account, *invoices)
            with translation.override(account.customer.language):
                reason = gettext("The balance is on a new invoice")
            for old in invoices:
                ledger.issue_credit_note(
                    account, old, amount=old.balance, why=Accrual.Reason.WRITE_OFF, reason=reason
                )
                ledger.mark_paid(account, old)
            new.receivable.settled_on = None


def _balance_lines(account: Account, invoice: Invoice) -> Iterator[tuple[Line, Line]]:
    """Each line scaled to the balance: as printed, and with the days that it was earned on, so that acts stand."""
    printed = _lines(account, invoice)
    amounts = money.scale([line.amount for line in printed], invoice.balance)
    # Its VAT is what the write-off takes. An upgrade's lines can all but cancel out, and are no measure for that.
    vats: Sequence[int | None] = [None] * len(printed)
    if all(line.vat >= 0 for line in printed):
        vats = money.scale([line.vat for line in printed], ledger.vat_in_next_note(invoice, invoice.balance))
    kinds = {InvoiceLine.Kind.CARRIED.value: InvoiceLine.Kind.ONE_OFF}
    charges = [row for row in accruals.of_invoice(account, invoice) if not row.credit_note_id]
    rows = (row for row in charges if row.period_id)
    usage_period_ids = iter(dict.fromkeys(row.usage_period_id for row in charges if row.usage_period_id))
    sold_on = next((row.span for row in charges if not (row.period_id or row.usage_period_id)), None)
    for line, amount, vat in zip(printed, amounts, vats, strict=True):
        scaled = replace(line, amount=amount, stated_vat=vat, kind=kinds.get(line.kind, line.kind))
        if line.kind == InvoiceLine.Kind.USAGE:
            pk = next(usage_period_ids, None)
            used = tuple(
                (one.span, one.amount)
                for one in charges
                if pk and one.usage_period_id == pk and one.amount > 0
            )
            yield scaled, replace(scaled, usage_period_id=pk, weights=used)
        elif line.days and (row := next(rows, None)):
            rate = accruals.rate_of(account, row) if row.plan_id else None
            yield scaled, replace(scaled, days=row.span, period_id=row.period_id, rate=rate)
        elif line.days or line.kind == InvoiceLine.Kind.CARRIED:
            yield scaled, scaled
        else:
            yield scaled, replace(scaled, days=sold_on)


def _lines(account: Account, invoice: Invoice) -> list[Line]:
    return [
        Line(
            line.kind,
            line.description,
            line.amount,
            line.vat_rate,
            line.quantity,
            Span(line.service_start, line.service_end) if line.service_start and line.service_end else None,
            stated_vat=line.vat,
        )
        for line in account.find(InvoiceLine, invoice_id=invoice.id)
    ]


def _successor(account: Account, old: Invoice, lines: list[Line]) -> Invoice:
    return issuing.issue(
        account,
        old.receivable,
        title=old.title,
        lines=lines,
        by_transfer=old.by_transfer,
        due_date=old.due_date,
    )
