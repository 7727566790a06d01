"""Letters about documents: an invoice once more, or word that one is void."""

from datetime import datetime

from django.utils.translation import gettext, gettext_lazy

from core.phrases import show_date, show_money
from customers.batch import Account
from invoices import documents, ledger, receivables, transfer
from invoices.acts.writing import WITHDRAWN
from invoices.models import Invoice
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, letter_kind, queue_letter
from subscriptions.models import Reason

COPY_LETTER = letter_kind("invoice_copy", gettext_lazy("copy of an invoice"))


def resend_invoice(account: Account, invoice: Invoice) -> None:
    """It is no step of the chase. Asking twice within a minute sends one letter."""
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    queue_letter(account, COPY_LETTER, invoice.id, occasion=_minute(account.now))


def _minute(now: datetime) -> str:
    return now.isoformat(timespec="minutes")


def _invoice_copy(account: Account, message: Message) -> Letter | Skip:
    invoice = account.get(Invoice, message.about)
    if invoice.status == Invoice.Status.VOID:
        return WITHDRAWN
    facts = {
        "number": invoice.number,
        "title": invoice.title,
        "amount": show_money(invoice.balance, invoice.currency),
        "date": show_date(invoice.day_zero),
    }
    if invoice.is_open:
        standing = gettext("The amount to pay is %(amount)s, and the due date is %(date)s.") % facts
    else:
        standing = gettext("There is nothing to pay on it.")
    return Letter(
        gettext("Copy of invoice %(number)s") % facts,
        [gettext("Invoice %(number)s (%(title)s) is attached.") % facts, standing],
        link=(gettext("Open the invoice"), invoice.pay_url),
        details=transfer.bank_details(invoice) if invoice.is_open and invoice.by_transfer else (),
        attachments=[documents.invoice_pdf(invoice)],
    )


def _void(account: Account, message: Message) -> Letter:
    invoice = account.get(Invoice, message.about)
    facts = {"number": invoice.number, "title": invoice.title}
    paragraphs = [gettext("Invoice %(number)s (%(title)s) is void. Please do not pay it.") % facts]
    subscription, link = receivables.subscription_of(account, invoice), None
    if new := receivables.successor(account, invoice):
        total = show_money(new.total, new.currency)
        paragraphs.append(
            gettext("Invoice %(number)s for %(amount)s takes its place.")
            % {"number": new.number, "amount": total}
        )
        link = (gettext("Open the invoice"), new.pay_url)
    elif subscription and subscription.status_reason == Reason.LAPSED:
        paragraphs.append(
            gettext("It was not paid in time, so the subscription has not started. You owe nothing for it.")
        )
    return Letter(gettext("Invoice %(number)s is void") % facts, paragraphs, link)


COMPOSERS: dict[str, Composer] = {COPY_LETTER: _invoice_copy, ledger.VOID_LETTER: _void}
