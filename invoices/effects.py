"""What paying an invoice has done for its subscription, in words that anyone who holds its link may read."""

from django.utils.translation import gettext as _

from core.phrases import show_date
from customers.batch import Account
from invoices import receivables
from invoices.models import Invoice, Receivable
from subscriptions import agreements
from subscriptions.models import Status


def of_paying(account: Account, invoice: Invoice) -> list[str]:
    """Nothing once its days are over: the link lasts for ever, and must not report on later ones."""
    subscription = receivables.subscription_of(account, invoice)
    if not (subscription and subscription.is_live and invoice.status == Invoice.Status.PAID):
        return []
    days = receivables.days_bought(account, invoice)
    ends_on = days.end if days else invoice.period_end
    if ends_on is None or ends_on <= account.today:
        return []
    held = agreements.held(account, subscription)
    facts = {"plan": held.name, "seats": held.quantity, "date": show_date(ends_on)}
    if receivables.overdue_invoices(account, subscription):
        return [_("Another invoice for “%(plan)s” is still unpaid.") % facts]
    if subscription.status != Status.ACTIVE or subscription.is_postpaid:
        return []
    if invoice.receivable.reason == Receivable.Reason.UPGRADE:
        return [_("“%(plan)s” (seats: %(seats)s) is now in force.") % facts]
    if invoice.total and ends_on == subscription.paid_until:
        return [_("Your subscription is paid until %(date)s.") % facts]
    return []
