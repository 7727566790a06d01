"""Voiding an invoice. Only `billing.rebill` may."""

from customers.batch import Account
from invoices import accruals, ledger
from invoices.models import Accrual, Invoice


def void(account: Account, invoice: Invoice, reason: str) -> None:
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    invoice.status, invoice.closed_at = Invoice.Status.VOID, account.now
    account.customer.carried += invoice.carried_in
    accruals.cancel(account, accruals.of_invoice(account, invoice), Accrual.Reason.VOID)
    ledger.announce(account, invoice, ledger.VOIDED, reason=reason)
