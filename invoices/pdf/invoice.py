"""The invoice (счёт на оплату) and the credit note, each in Russian or English."""

from dataclasses import asdict

from invoices.pdf import blocks
from invoices.pdf.content import Bill, CreditNote, Invoice
from invoices.pdf.figures import figure, long_date
from invoices.pdf.payment import payment_purpose, qr_svg
from invoices.pdf.typesetting import typeset
from invoices.pdf.wording import WORDING


def invoice_pdf(invoice: Invoice) -> bytes:
    """A void or fully paid invoice says so, and has no purpose or QR code that could be paid again."""
    language, seller = invoice.language, invoice.seller
    words = WORDING[language]
    totals = blocks.subtotals(invoice, language)
    if invoice.paid and not invoice.is_void:
        parts = (words.paid, invoice.paid - invoice.written_off), (words.written_off, invoice.written_off)
        totals += [(label, figure(amount, language)) for label, amount in parts if amount]
        totals += [(words.balance, figure(invoice.balance, language))]
    elif not invoice.is_void:
        totals += [(words.total, figure(invoice.total, language))]
    closed = words.closed_unpaid if invoice.written_off else words.paid_in_full
    terms = words.void_notice if invoice.is_void else closed
    if invoice.balance:
        # A reissued invoice keeps a due date that may have passed.
        asking = words.was_due if invoice.due_date < invoice.issue_date else words.pay_by
        terms = asking.format(long_date(invoice.due_date, language))
    data = _common(invoice, words.invoice, language) | {
        "stamp": words.void if invoice.is_void else "",
        "payee": {"name": seller.name, "inn": seller.inn, "kpp": seller.kpp},
        "account": asdict(seller.account) if seller.account else None,
        "references": [blocks.contract_row(invoice.contract, language)],
        "totals": totals,
        "terms": terms,
        "purpose": (words.purpose, payment_purpose(invoice)) if invoice.balance and seller.account else None,
        "qr": qr_svg(invoice),
        "scan": words.scan,
    }
    return typeset(f"invoice_{language}", data, issue_date=invoice.issue_date)


def credit_note_pdf(note: CreditNote) -> bytes:
    language = note.language
    words = WORDING[language]
    data = _common(note, words.credit_note, language) | {
        "references": [
            blocks.contract_row(note.contract, language),
            (words.corrects, blocks.titled(words.invoice, note.invoice_number, note.invoice_date, language)),
            (words.reason, note.reason),
        ],
        "totals": [*blocks.subtotals(note, language), (words.credited, figure(note.total, language))],
    }
    return typeset("credit_note", data, issue_date=note.issue_date)


def _common(bill: Bill, name: str, language: str) -> dict[str, object]:
    words = WORDING[language]
    return {
        "language": language,
        "title": blocks.titled(name, bill.number, bill.issue_date, language),
        "parties": [
            (words.seller, blocks.party_details(bill.seller, language)),
            (words.buyer, blocks.party_details(bill.buyer, language)),
        ],
        "items": blocks.items(bill, language),
        "in_words": blocks.total_in_words(bill),
        "signers": blocks.signers(bill.seller),
    }
