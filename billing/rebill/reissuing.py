"""Stating a receivable on a new invoice, with today's details of both parties and the same due date."""

from dataclasses import replace

from core import money
from customers.batch import Account
from invoices import accruals, issuing, ledger, voiding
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
    note = None
    if invoice.credited:
        note = ledger.add_credit_note(account, new, invoice.credited, CreditNote.Kind.CORRECTION, reason)
    for row in rows:
        accruals.repeat(
            account,
            row,
            invoice_id=new.id,
            credit_note_id=note.id if note and row.credit_note_id else None,
            reason=Accrual.Reason.REISSUED if row.reason == Accrual.Reason.CHARGE else row.reason,
        )
    return new


def reissue_balance(account: Account, invoice: Invoice) -> Invoice:
    """A new invoice for what is still to pay. The caller writes that off the old one."""
    printed = _lines(account, invoice)
    amounts = money.scale([line.amount for line in printed], invoice.balance)
    kinds = {InvoiceLine.Kind.CARRIED.value: InvoiceLine.Kind.ONE_OFF}
    periods = {row.span: row.period_id for row in accruals.of_invoice(account, invoice)}
    scaled = [
        replace(
            line,
            amount=amount,
            kind=kinds.get(line.kind, line.kind),
            period_id=periods.get(line.days, invoice.receivable.period_id) if line.days else None,
        )
        for line, amount in zip(printed, amounts, strict=True)
    ]
    new = _successor(account, invoice, scaled)
    subscription_id = invoice.receivable.subscription_id
    accruals.accrue(
        account, scaled, subscription_id=subscription_id, invoice=new, reason=Accrual.Reason.REISSUED
    )
    return new


def _lines(account: Account, invoice: Invoice) -> list[Line]:
    return [
        Line(
            line.kind,
            line.description,
            line.amount,
            line.vat_rate,
            line.quantity,
            Span(line.service_start, line.service_end) if line.service_start and line.service_end else None,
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
