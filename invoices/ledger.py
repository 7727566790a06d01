"""Issuing and closing invoices.

These functions move no money. `payments.settlement.settle`, later in the same transaction, applies credit
to what is open and frees money from what was voided or credited.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from invoices.models import CreditNote, Invoice, InvoiceLine
from notifications.outbox import publish

ISSUED = phrase("invoice.issued", _("Invoice %(number)s issued for %(amount)s, due on %(due_date)s."))
PAID = phrase("invoice.paid", _("Invoice %(number)s is paid."))
VOIDED = phrase("invoice.voided", _("Invoice %(number)s voided: %(reason)s."))
WRITTEN_OFF = phrase("invoice.written_off", _("Invoice %(number)s is closed, with %(amount)s written off."))
REOPENED = phrase("invoice.reopened", _("Invoice %(number)s is open again, with %(amount)s to pay."))
CARRIED = phrase("invoice.carried", _("%(amount)s is too small to charge and moves to the next invoice."))
CREDITED = phrase("invoice.credited", _("Credit note for %(amount)s on invoice %(number)s: %(note)s"))


class AlreadyVoid(Refusal):
    code = "invoice_void"
    message = _("This invoice is void.")


class CreditTooLarge(Refusal):
    code = "amount_too_large"
    message = _("The amount must be above zero and no more than what is left on the invoice.")


@dataclass(frozen=True)
class Line:
    kind: str
    description: str
    amount: int
    vat_rate: str
    quantity: int = 1
    service_start: date | None = None
    service_end: date | None = None

    @property
    def vat(self) -> int:
        return money.included_vat(self.amount, self.vat_rate)


def open_invoices(account: Account) -> list[Invoice]:
    """Oldest first. A reissued invoice is as old as the one it replaces."""
    unpaid = [invoice for invoice in account.rows(Invoice) if invoice.is_open]
    return sorted(unpaid, key=lambda invoice: invoice.chase_id.int)


def lines_of(account: Account, invoice: Invoice) -> list[InvoiceLine]:
    """The lines of an open invoice."""
    return [line for line in account.rows(InvoiceLine) if line.invoice_id == invoice.id]


def issue(
    account: Account,
    *,
    title: str,
    lines: Sequence[Line],
    due_date: date,
    by_transfer: bool,
    is_debt: bool = True,
    takes_carried: bool = True,
) -> Invoice:
    """Raises `SellerIncomplete`. Work that cannot be refused asks `seller.gap` first, and waits."""
    seller.require(account.batch, by_transfer=by_transfer)
    customer = account.customer
    carried_in = customer.carried if takes_carried else 0
    if carried_in:
        customer.carried = 0
        with translation.override(customer.language):
            left_over = gettext("Left over from earlier invoices")
        lines = [*lines, Line(InvoiceLine.Kind.CARRIED, left_over, carried_in, "none")]
    invoice = account.add(
        Invoice(
            title=title,
            currency=customer.currency,
            language=customer.language,
            seller=account.batch.shared(seller.load_seller_details),
            buyer={**customer.details(), "contract": customer.contract},
            issued_at=account.now,
            issue_date=account.today,
            due_date=due_date,
            period_start=min((line.service_start for line in lines if line.service_start), default=None),
            period_end=max((line.service_end for line in lines if line.service_end), default=None),
            total=sum(line.amount for line in lines),
            vat=sum(line.vat for line in lines),
            carried_in=carried_in,
            by_transfer=by_transfer,
            is_debt=is_debt,
        )
    )
    for line in lines:
        account.add(InvoiceLine(invoice_id=invoice.id, vat=line.vat, **vars(line)))
    _announce(account, invoice, ISSUED, amount=invoice.total, due_date=due_date)
    return invoice


def mark_paid(account: Account, invoice: Invoice) -> None:
    """Close an invoice with nothing left to pay. If part of it was given up on, it never reads as paid."""
    invoice.closed_at = account.now
    if invoice.written_off:
        invoice.status = Invoice.Status.WRITTEN_OFF
        _announce(account, invoice, WRITTEN_OFF, amount=invoice.written_off)
    else:
        invoice.status = Invoice.Status.PAID
        _announce(account, invoice, PAID)


def void(account: Account, invoice: Invoice, reason: str) -> None:
    if invoice.status == Invoice.Status.VOID:
        raise AlreadyVoid
    invoice.status, invoice.closed_at = Invoice.Status.VOID, account.now
    account.customer.carried += invoice.carried_in
    _announce(account, invoice, VOIDED, reason=reason)


def reopen(account: Account, invoice: Invoice) -> None:
    """Money that had paid it was taken back: today is its new day 0, and earlier notices do not count."""
    invoice.status, invoice.closed_at, invoice.overdue_since = Invoice.Status.OPEN, None, None
    invoice.reopened_on = max(account.today, invoice.due_date)
    invoice.reopenings += 1
    if not invoice.is_debt:
        # What it offered has been given, so it is chased like any other.
        invoice.is_debt, invoice.became_debt_on = True, account.today
    _announce(account, invoice, REOPENED, amount=invoice.balance)


def carry_forward(account: Account, invoice: Invoice) -> None:
    amount = invoice.balance
    invoice.carried_out += amount
    account.customer.carried += amount
    account.record(CARRIED, amount=amount)


def issue_credit_note(
    account: Account, invoice: Invoice, *, amount: int, kind: str, reason: str
) -> CreditNote:
    if not 0 < amount <= invoice.payable:
        raise CreditTooLarge
    # Each note takes the growth of the running share, so that notes for the whole add up to the whole VAT.
    vat_before = money.share(invoice.vat, invoice.credited, invoice.total)
    invoice.credited += amount
    if kind == CreditNote.Kind.WRITE_OFF:
        invoice.written_off += amount
    vat = money.share(invoice.vat, invoice.credited, invoice.total) - vat_before
    _announce(account, invoice, CREDITED, amount=amount, note=reason)
    return account.add(
        CreditNote(
            invoice_id=invoice.id, kind=kind, issue_date=account.today, amount=amount, vat=vat, reason=reason
        )
    )


def describe(invoice: Invoice) -> dict[str, Any]:
    """An invoice as the product sees it, in events and in the API. There, one written off is void."""
    written_off = invoice.status == Invoice.Status.WRITTEN_OFF
    return {
        "number": invoice.eventual_number,
        "status": Invoice.Status.VOID if written_off else invoice.status,
        "currency": invoice.currency,
        "total": money.to_text(invoice.total),
        "balance": money.to_text(invoice.balance),
        "written_off": money.to_text(invoice.written_off),
        "issue_date": invoice.issue_date,
        "due_date": invoice.due_date,
        "period_start": invoice.period_start,
        "period_end": invoice.period_end,
        "pay_url": invoice.pay_url,
    }


def _announce(account: Account, invoice: Invoice, kind: str, **data: Any) -> None:
    account.record(kind, number=invoice.eventual_number, **data)
    publish(account, kind, describe(invoice))
