"""How long an invoice that is no debt stands: a first period, the end of a trial, or an upgrade."""

from datetime import date, timedelta

from core import workdays
from customers.batch import Account
from dunning import cases
from invoices import receivables
from invoices.models import Invoice, Receivable
from subscriptions.models import Status, Subscription

LAPSES_AFTER = timedelta(days=7)


def is_upgrade_of(invoice: Invoice, subscription: Subscription) -> bool:
    receivable = invoice.receivable
    is_offered = receivable.reason == Receivable.Reason.UPGRADE and not receivable.binding_on
    return is_offered and receivable.subscription_id == subscription.id


def open_upgrade(account: Account, subscription: Subscription) -> Invoice | None:
    return next(
        (i for i in receivables.open_invoices(account, subscription) if is_upgrade_of(i, subscription)), None
    )


def is_stale(account: Account, subscription: Subscription, upgrade: Invoice) -> bool:
    """An upgrade is priced on the days paid for when it was asked for."""
    if subscription.status != Status.ACTIVE or upgrade.receivable.priced_until != subscription.paid_until:
        return True
    return account.today > upgrade.receivable.opened_on and account.today >= subscription.paid_until


def has_run_out(account: Account, subscription: Subscription, invoice: Invoice) -> bool:
    """Whether it is an upgrade that would have lapsed by now, had nothing held billing up."""
    return is_upgrade_of(invoice, subscription) and (
        is_stale(account, subscription, invoice)
        or last_chance(account, subscription, invoice) < account.today
    )


def last_chance(account: Account, subscription: Subscription, invoice: Invoice) -> date:
    """The day the offer stops standing. A trial runs on until a letter has named its end a day ahead."""
    if is_upgrade_of(invoice, subscription):
        if is_stale(account, subscription, invoice):
            return account.today
        return min(
            invoice.due_date + LAPSES_AFTER, max(subscription.paid_until, invoice.due_date + workdays.DAY)
        )
    if subscription.status != Status.TRIALING:
        return invoice.due_date + LAPSES_AFTER
    named = (letter.named("suspension") for letter in cases.letters(account, invoice.receivable.thread))
    unwarned = max(invoice.due_date, workdays.acting_day(account.now) + workdays.DAY)
    return max(filter(None, named), default=unwarned)
