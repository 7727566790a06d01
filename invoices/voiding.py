"""Voiding an invoice. Only `billing.rebill` may."""

from customers.batch import Account
from invoices import accruals, ledger, rerating
from invoices.models import Accrual, Invoice, Receivable
from notifications.models import Message
from notifications.outbox import queue_letter
from subscriptions.models import Reason


def void(account: Account, invoice: Invoice, reason: str, *, is_reissued: bool = False) -> None:
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    invoice.status, invoice.closed_at = Invoice.Status.VOID, account.now
    account.customer.carried += invoice.carried_in
    rows = accruals.of_invoice(account, invoice)
    accruals.cancel(account, rows, Accrual.Reason.VOID)
    if rows and not is_reissued:
        rerating.follow(account, rows, rows[0])
    ledger.announce(account, invoice, ledger.VOIDED, reason=reason)
    if reason in (Reason.DUNNING, Reason.RETENTION):
        # The letter about the cancellation names it.
        return
    was_sent = any(letter.status == Message.Status.SENT for letter in account.find(Message, about=invoice.id))
    if was_sent or (reason == Reason.LAPSED and invoice.receivable.reason == Receivable.Reason.SIGN_UP):
        queue_letter(account, ledger.VOID_LETTER, invoice.id)
