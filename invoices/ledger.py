"""What happens to an invoice once it is issued, short of voiding it.

These functions move no money. When the transaction is settled, credit goes to what is open, and money is freed
from what was voided or credited.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from invoices import accruals, mixed_vat, rerating
from invoices.acts import due
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine, Receivable
from notifications.outbox import letter_kind, publish
from subscriptions.cycle import Span
from subscriptions.models import Subscription

VOID_LETTER = letter_kind("invoice_void", _("invoice is void"))

ISSUED = phrase("invoice.issued", _("Invoice %(number)s issued for %(amount)s, due on %(due_date)s."))
PAID = phrase("invoice.paid", _("Invoice %(number)s is paid."))
VOIDED = phrase("invoice.voided", _("Invoice %(number)s voided: %(reason)s."))
WRITTEN_OFF = phrase("invoice.written_off", _("Invoice %(number)s is closed, with %(amount)s written off."))
REOPENED = phrase("invoice.reopened", _("Invoice %(number)s is open again, with %(amount)s to pay."))
CARRIED = phrase("invoice.carried", _("%(amount)s is too small to charge and moves to the next invoice."))
CREDITED = phrase("invoice.credited", _("Credit note for %(amount)s on invoice %(number)s: %(note)s"))


_KINDS_OF_NOTE: dict[str, str] = {
    Accrual.Reason.REFUND: CreditNote.Kind.REFUND,
    Accrual.Reason.UNSERVED: CreditNote.Kind.REFUND,
    Accrual.Reason.WAITED: CreditNote.Kind.CORRECTION,
    Accrual.Reason.WRITE_OFF: CreditNote.Kind.WRITE_OFF,
    Accrual.Reason.GIVEN: CreditNote.Kind.GIVEN,
}


class AlreadyVoid(Refusal):
    code = "invoice_void"
    message = _("This invoice is void.")


class CreditTooLarge(Refusal):
    code = "amount_too_large"
    message = _("The amount must be above zero and no more than what is left on the invoice.")


def open_invoices(account: Account) -> list[Invoice]:
    """Oldest first. A reissued invoice is as old as the one it replaces."""
    unpaid = [invoice for invoice in account.rows(Invoice) if invoice.is_open]
    return sorted(unpaid, key=lambda invoice: invoice.receivable_id.int)


def lines_of(account: Account, invoice: Invoice) -> list[InvoiceLine]:
    """The lines of an open invoice."""
    return account.having(InvoiceLine, "invoice_id", invoice.id)


def mark_paid(account: Account, invoice: Invoice, money_date: date | None = None) -> None:
    """Close an invoice with nothing left to pay. If part of it was given up on, it never reads as paid."""
    invoice.closed_at = account.now
    # Left empty for a debt paid today, which spares nearly every renewal an update.
    if money_date not in (None, account.today) or not invoice.is_debt:
        invoice.receivable.settled_on = money_date or account.today
    if invoice.written_off:
        invoice.status = Invoice.Status.WRITTEN_OFF
        announce(account, invoice, WRITTEN_OFF, amount=invoice.written_off)
    else:
        invoice.status = Invoice.Status.PAID
        announce(account, invoice, PAID)


def reopen(account: Account, invoice: Invoice, *, by_mistake: bool) -> None:
    """Money that had paid it was taken back, so earlier notices do not count.

    If it had been booked by mistake, the invoice was never paid and keeps its day 0. Otherwise that is today.
    """
    invoice.status, invoice.closed_at = Invoice.Status.OPEN, None
    receivable = invoice.receivable
    # The results of dunning keep it in the month in which it first fell overdue.
    chased = {"overdue_date": receivable.overdue_since} if receivable.overdue_since else {}
    receivable.round += 1
    receivable.thread = f"{receivable.id}/{receivable.round}"
    receivable.reopened_on, receivable.overdue_since, receivable.settled_on = account.today, None, None
    if not by_mistake:
        receivable.day_zero = max(account.today, receivable.day_zero)
    in_trial = receivable.reason == Receivable.Reason.TRIAL_END and account.today < (
        invoice.period_start or date.min
    )
    if not (receivable.binding_on or in_trial or invoice.is_top_up):
        # What it offered has been given, so it is chased like any other.
        receivable.binding_on = account.today
    announce(account, invoice, REOPENED, amount=invoice.balance, **chased)


def carry_forward(account: Account, invoice: Invoice) -> None:
    amount = invoice.balance
    invoice.carried_out += amount
    account.customer.carried += amount
    account.record(CARRIED, amount=amount)
    account.unsettled = True


def issue_credit_note(
    account: Account, invoice: Invoice, *, amount: int, why: str, reason: str, days: Span = accruals.ALL_DAYS
) -> CreditNote:
    """`why` is the reason of its accruals, which reverse those for `days`. `reason` is printed."""
    rows = accruals.of_invoice(account, invoice)
    if mixed_vat.is_credited_by_days(rows, why) and (pk := invoice.receivable.subscription_id):
        ended_on = account.get(Subscription, pk).ended_on or date.max
        vat: int | None = mixed_vat.vat_in_note(rows, amount, why, max(account.today, days.start), ended_on)
    else:
        vat = accruals.vat_in(rows, amount, days) if accruals.is_credited_unevenly(rows, why) else None
    note = add_credit_note(account, invoice, amount, _KINDS_OF_NOTE[why], reason, vat)
    own = accruals.reverse(account, rows, note, why, days)
    # Days that are not served come off their upgrades too, and a new invoice has none yet.
    if own and why not in (Accrual.Reason.UNSERVED, Accrual.Reason.WAITED) and not invoice._state.adding:
        note.vat -= rerating.follow(account, rows, own[0])
    return note


def credit_days_after_end(account: Account, shares: Sequence[tuple[Invoice, int]], reason: str) -> None:
    """A subscription ends today, and each of its invoices gets a note for what it paid for the days from today."""
    days, lowered = Span(account.today, date.max), list[Accrual]()
    for invoice, amount in shares:
        lowered += accruals.of_invoice(account, invoice)
        note = issue_credit_note(
            account, invoice, amount=amount, why=Accrual.Reason.UNSERVED, reason=reason, days=days
        )
    if shares:
        own = next(row for row in account.loaded(Accrual) if row.credit_note_id == note.id)
        note.vat -= rerating.follow(account, lowered, own, ends_on=account.today)


def add_credit_note(
    account: Account, invoice: Invoice, amount: int, kind: str, reason: str, vat: int | None = None
) -> CreditNote:
    """The document alone. The caller writes its accruals. By default `vat` is its share of the invoice's."""
    if not 0 < amount <= invoice.payable:
        raise CreditTooLarge
    if vat is None:
        vat = vat_in_next_note(invoice, amount)
    invoice.credited += amount
    if kind == CreditNote.Kind.WRITE_OFF:
        invoice.written_off += amount
    announce(account, invoice, CREDITED, amount=amount, note=reason)
    return account.add(
        CreditNote(
            invoice_id=invoice.id, kind=kind, issue_date=account.today, amount=amount, vat=vat, reason=reason
        )
    )


def vat_in_next_note(invoice: Invoice, amount: int) -> int:
    """Each note takes the growth of the running share, so that notes for the whole add up to the whole VAT."""
    before = money.share(invoice.vat, invoice.credited, invoice.total)
    return money.share(invoice.vat, invoice.credited + amount, invoice.total) - before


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


def announce(account: Account, invoice: Invoice, kind: str, **data: Any) -> None:
    account.unsettled = True
    due.invoice_changed(account, invoice)
    account.record(kind, number=invoice.eventual_number, **data)
    publish(account, kind, describe(invoice))
