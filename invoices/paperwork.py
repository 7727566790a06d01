"""Letters about documents: an act of services, an invoice once more, or word that one is void."""

from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.utils.translation import gettext, gettext_lazy

from core.phrases import show_date, show_money
from customers import locking
from customers.batch import Account
from invoices import acts, documents, ledger, receivables, transfer
from invoices.models import Invoice
from notifications.models import Message
from notifications.outbox import Composer, Letter, Skip, letter_kind, queue_letter, skip_reason
from subscriptions.models import Reason

ACT_LETTER = letter_kind("act", gettext_lazy("act of services"))
COPY_LETTER = letter_kind("invoice_copy", gettext_lazy("copy of an invoice"))
WITHDRAWN = skip_reason(
    "document_withdrawn", gettext_lazy("the document was withdrawn before the letter left")
)


def resend_invoice(account: Account, invoice: Invoice) -> None:
    """It is no step of the chase. Asking twice within a minute sends one letter."""
    if invoice.status == Invoice.Status.VOID:
        raise ledger.AlreadyVoid
    queue_letter(account, COPY_LETTER, invoice.id, occasion=_minute(account.now))


def send_act(account: Account, invoice: Invoice) -> None:
    """Even if it was sent before. Asking twice within a minute sends one letter."""
    if not acts.served(account.today).filter(pk=invoice.id).exists():
        raise acts.NotServed
    queue_letter(account, ACT_LETTER, invoice.id, occasion=_minute(account.now))


def send_acts(invoice_ids: Iterable[UUID], *, now: datetime, actor: str) -> int:
    """Queue the acts of these invoices, passing over those that have none or were sent. Returns how many."""
    chosen = acts.served(now.date()).filter(pk__in=list(invoice_ids))
    pairs = list(chosen.order_by("customer_id").values_list("customer_id", "pk"))
    queued = 0
    for start in range(0, len(pairs), settings.BILLING_BATCH_SIZE):
        group = pairs[start : start + settings.BILLING_BATCH_SIZE]
        owners = {customer_id for customer_id, _pk in group}
        with locking.locked_batch(owners, now=now, actor=actor, wake=False) as batch:
            letters = Message.objects.filter(customer__in=owners, kind=ACT_LETTER)
            sent = set(letters.exclude(status=Message.Status.SKIPPED).values_list("about", flat=True))
            for customer_id, pk in group:
                if pk not in sent:
                    queue_letter(batch.accounts[customer_id], ACT_LETTER, pk, occasion=_minute(now))
                    queued += 1
    return queued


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
    if (new := account.find(Invoice, receivable_id=invoice.receivable_id)[-1]).status != Invoice.Status.VOID:
        total = show_money(new.total, new.currency)
        paragraphs.append(
            gettext("Invoice %(number)s for %(amount)s takes its place.")
            % {"number": new.number, "amount": total}
        )
        link = (gettext("Open the invoice"), new.pay_url)
    elif subscription and subscription.status_reason == Reason.LAPSED:
        paragraphs.append(
            gettext("It was not paid in time, so the subscription has not started. You owe nothing.")
        )
    return Letter(gettext("Invoice %(number)s is void") % facts, paragraphs, link)


def _act(account: Account, message: Message) -> Letter | Skip:
    invoice = account.get(Invoice, message.about)
    try:
        act = acts.act_pdf(invoice, account.today)
    except acts.NotServed:
        return WITHDRAWN
    facts = {"number": invoice.number}
    return Letter(
        gettext("Act of services no. %(number)s") % facts,
        [
            gettext(
                "The act of services for invoice %(number)s is attached. Please sign it and send us a copy."
            )
            % facts
        ],
        attachments=[act],
    )


COMPOSERS: dict[str, Composer] = {COPY_LETTER: _invoice_copy, ACT_LETTER: _act, ledger.VOID_LETTER: _void}
