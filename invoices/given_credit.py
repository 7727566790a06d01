"""Credit that staff give. It is no money, so it cannot be refunded. It is spent first, as a credit note."""

from collections.abc import Iterator, Sequence
from datetime import date

from django.utils import translation
from django.utils.translation import gettext

from core import money
from customers.batch import Account
from invoices import accruals, ledger
from invoices.models import Accrual, GivenCredit, Invoice, Receivable
from subscriptions.cycle import Span


def move(account: Account, amount: int, *, invoice: Invoice | None = None, reason: str = "") -> GivenCredit:
    account.customer.given_credit += amount
    account.unsettled = True
    return account.add(
        GivenCredit(
            amount=amount,
            invoice_id=invoice.id if invoice else None,
            reason=reason,
            at=account.now,
            booked_by=account.batch.actor,
        )
    )


def spend(account: Account, invoice: Invoice) -> None:
    if amount := min(account.customer.given_credit, invoice.balance):
        with translation.override(account.customer.language):
            reason = gettext("Credit from the seller")
        ledger.issue_credit_note(account, invoice, amount=amount, why=Accrual.Reason.GIVEN, reason=reason)
        move(account, -amount, invoice=invoice)


def spent_on(account: Account, invoice: Invoice) -> int:
    rows = account.find(GivenCredit, invoice_id=invoice.id) if invoice.credited else ()
    return -sum(row.amount for row in rows)


def take_off(account: Account, invoice: Invoice) -> None:
    """The invoice is being voided, so the customer has its part again."""
    if amount := spent_on(account, invoice):
        move(account, amount, invoice=invoice)


def return_for(account: Account, rows: Sequence[Accrual], days: Span, most: int = money.MAX_AMOUNT) -> None:
    """These days of these accruals are not served, so the customer has again what it paid for them."""
    for invoice, amount in paid_for(account, rows, days, most):
        move(account, amount, invoice=invoice)


def paid_for(
    account: Account, rows: Sequence[Accrual], days: Span, most: int = money.MAX_AMOUNT
) -> Iterator[tuple[Invoice, int]]:
    """What it paid on each invoice for these days of these accruals."""
    given = [row for row in rows if row.reason == Accrual.Reason.GIVEN]
    for pk in sorted({row.invoice_id for row in given if row.invoice_id}):
        invoice = account.get(Invoice, pk)
        unused = -accruals.worth([row for row in given if row.invoice_id == pk], days)
        # Some of these days may have returned their part already, as a period that was withdrawn.
        left = spent_on(account, invoice) - _used_before(account, invoice, days.start)
        if (amount := min(unused, most, left)) > 0:
            yield invoice, amount


def _used_before(account: Account, invoice: Invoice, day: date) -> int:
    """What it paid for earlier days. An upgrade is served only from the day on which it was accrued."""
    rows = accruals.of_invoice(account, invoice)
    is_upgrade = invoice.receivable.reason == Receivable.Reason.UPGRADE
    served = Span(min(row.booked_on for row in rows) if is_upgrade else date.min, day)
    return -accruals.worth([row for row in rows if row.reason == Accrual.Reason.GIVEN], served)


def pass_on(account: Account, old: Invoice, new: Invoice) -> None:
    """The new invoice repeats the credit notes of the old one."""
    if amount := spent_on(account, old):
        move(account, amount, invoice=old)
        move(account, -amount, invoice=new)
