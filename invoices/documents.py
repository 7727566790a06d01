"""The PDFs of stored invoices and credit notes. Each comes as a file name and a function that prints it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, cast

from core import clock, money
from customers import locking
from customers.seller import load_seller_details
from invoices import accruals, mixed_vat, receivables, rerating
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine
from invoices.pdf import content
from invoices.pdf import invoice as forms
from notifications.outbox import Attachment


def invoice_pdf(invoice: Invoice) -> Attachment:
    """In the invoice's language, with both parties as they were at issue and the balance as it is now."""
    return Attachment(
        file_name("invoice", invoice.number), lambda: forms.invoice_pdf(invoice_content(invoice))
    )


def credit_note_pdf(note: CreditNote) -> Attachment:
    invoice = note.invoice
    printed = content.CreditNote(
        **parties(invoice),
        number=note.number,
        issue_date=note.issue_date,
        lines=_credited(note, invoice.title),
        invoice_number=invoice.number,
        invoice_date=invoice.issue_date,
        reason=note.reason,
        language=invoice.language,
    )
    return Attachment(file_name("credit-note", note.number), lambda: forms.credit_note_pdf(printed))


def invoice_content(invoice: Invoice) -> content.Invoice:
    return content.Invoice(
        **parties(invoice),
        number=invoice.number,
        issue_date=invoice.issue_date,
        lines=lines_as_bought(invoice, stored_lines(invoice)),
        due_date=invoice.due_date,
        paid=invoice.total - invoice.balance,
        written_off=invoice.written_off,
        is_void=invoice.status == Invoice.Status.VOID,
        language=invoice.language,
    )


def file_name(kind: str, number: str) -> str:
    """Safe in a header, whatever a number brought in from elsewhere holds."""
    return f"{kind}-{''.join(c if c.isascii() and c.isalnum() else '-' for c in number)}.pdf"


def parties(invoice: Invoice) -> dict[str, Any]:
    """The fields that every form about this invoice shares."""
    return {
        "seller": seller(seller_details(invoice)),
        "buyer": party(invoice.buyer),
        "contract": invoice.buyer.get("contract", ""),
        "currency": invoice.currency,
    }


def seller_details(invoice: Invoice) -> Mapping[str, Any]:
    """As at issue. But an unpaid transfer invoice with no bank account on it takes today's, or nobody could pay it."""
    if invoice.by_transfer and invoice.is_open and not invoice.seller["bank_account"]:
        today = load_seller_details()
        if today["bank_account"]:
            return today
    return cast(Mapping[str, Any], invoice.seller)


def party(details: Mapping[str, Any]) -> content.Party:
    return content.Party(details["name"], details["inn"], details["kpp"], details["address"])


def seller(details: Mapping[str, Any]) -> content.Seller:
    account = details["bank_account"]
    return content.Seller(
        **vars(party(details)),
        director=details["director"],
        accountant=details["accountant"],
        account=content.BankAccount(**account) if account else None,
    )


def stored_lines(invoice: Invoice) -> list[InvoiceLine]:
    return list(InvoiceLine.objects.filter(invoice=invoice.id).order_by("pk"))


def printed_line(line: InvoiceLine) -> content.Line:
    # The description names the period already.
    return content.Line(line.description, line.amount, line.vat_rate, line.vat, line.quantity)


def lines_as_bought(invoice: Invoice, lines: Sequence[InvoiceLine]) -> list[content.Line]:
    """Paid after a suspension, an invoice buys other days than those it was issued for, and these name them."""
    printed = [printed_line(line) for line in lines]
    if (
        not (invoice.period_start and invoice.period_start < (now := clock.now()).date())
        or invoice._state.adding
    ):
        return printed
    account = locking.snapshot(invoice.customer_id, now=now)
    invoice = account.get(Invoice, invoice.id)
    return [
        replace(one, description=receivables.line_as_bought(account, invoice, line))
        for one, line in zip(printed, lines, strict=True)
    ]


def _credited(note: CreditNote, description: str) -> list[content.Line]:
    rows = accruals.uncancelled(
        list(note.invoice.accruals.exclude(reason=Accrual.Reason.VOID).order_by("pk"))
    )
    own = [row for row in rows if row.credit_note_id == note.id]
    rows = [row for row in rows if row.reason != Accrual.Reason.RERATED or (own and row.id < own[0].id)]
    if mixed_vat.is_credited_by_days(rows) and (subscription := rows[0].subscription):
        sums = mixed_vat.taken_by(note.id, rows, subscription.ended_on or date.max)
    else:
        sums = _sums(own if accruals.is_credited_unevenly(rows) else stored_lines(note.invoice))
    amounts, taxes = _sums(rerating.caused_by(own[0]) if own else [])
    vat = -sum(row.vat for row in own) if amounts else note.vat
    for rate, amount, tax in _scaled(*sums, note.amount, vat):
        amounts[rate] += amount
        taxes[rate] += tax
    return [
        content.Line(description, amount, rate, taxes[rate])
        for rate, amount in amounts.items()
        if amount or taxes[rate]
    ]


def _sums(lines: Sequence[InvoiceLine | Accrual]) -> tuple[Counter[str], Counter[str]]:
    """The amounts and the VAT at each rate."""
    amounts, taxes = Counter[str](), Counter[str]()
    for line in lines:
        sign = -1 if isinstance(line, Accrual) else 1
        amounts[line.vat_rate] += sign * line.amount
        taxes[line.vat_rate] += sign * line.vat
    return amounts, taxes


def _scaled(
    amounts: Counter[str], taxes: Counter[str], total: int, vat: int
) -> Iterator[tuple[str, int, int]]:
    """Each rate's VAT follows its amount, since the VAT that an upgrade bills and hands in can cancel out."""
    parts = dict(zip(amounts, money.scale(list(amounts.values()), total), strict=True))
    vats = {rate: money.share(taxes[rate], parts[rate], n) if n else 0 for rate, n in amounts.items()}
    taker, odd = max(amounts, key=lambda rate: abs(taxes[rate]), default=None), vat - sum(vats.values())
    return ((rate, part, vats[rate] + odd * (rate == taker)) for rate, part in parts.items())
