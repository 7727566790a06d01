"""When a customer's acts are next to be looked at. Billing only notes the day, in memory.

`Customer.acts_due_on` is empty until the first look, and `date.max` while nothing is ahead. For an individual who
never pays by transfer it stays empty.
"""

from datetime import date
from uuid import UUID

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Least

from core.workdays import DAY
from customers.batch import Account
from customers.models import Customer
from invoices.models import Invoice, Receivable
from subscriptions.models import Subscription

NEW_TO_ACTS = Q(acts_due_on=None) & ~Q(kind=Customer.Kind.PERSON)


def _by(customers: QuerySet[Customer], day: date) -> tuple[QuerySet[Customer], ...]:
    """Those who are due by that day. Asked for both kinds at once, PostgreSQL would read every customer."""
    return (
        customers.filter(acts_due_on__lte=day).order_by("acts_due_on"),
        customers.filter(NEW_TO_ACTS).order_by("pk"),
    )


def first(customers: QuerySet[Customer], day: date, limit: int) -> list[UUID]:
    return [pk for kind in _by(customers, day) for pk in kind.values_list("pk", flat=True)[:limit]][:limit]


def count(day: date) -> int:
    return sum(kind.count() for kind in _by(Customer.objects.all(), day))


def look_at_everyone(today: date) -> None:
    """The seller now has acts by month in place of by period, or the reverse, so every day noted is out of date."""
    ahead = Customer.objects.filter(acts_due_on__lt=date.max).select_for_update(no_key=True).order_by("pk")
    Customer.objects.filter(pk__in=ahead.values("pk")).update(acts_due_on=Least("acts_due_on", Value(today)))


def invoice_changed(account: Account, invoice: Invoice) -> None:
    if invoice.by_transfer or (_is_followed(account.customer) and not _is_plain_retail(account, invoice)):
        owed = invoice.receivable
        first_day = date.min if owed.rates else invoice.period_start or owed.opened_on
        is_ahead = first_day >= account.today and not _has_ended(account, invoice)
        _look(account, first_day + DAY if is_ahead else account.today)


def look_again(account: Account) -> None:
    """Something else has changed what was earned, or who is to have acts for it."""
    if _is_followed(account.customer):
        _look(account, account.today)


def _is_followed(customer: Customer) -> bool:
    return customer.acts_due_on is not None or customer.kind != Customer.Kind.PERSON


def _has_ended(account: Account, invoice: Invoice) -> bool:
    """Money kept for days after the end was earned on that day, so it may have an act before its days begin."""
    pk = invoice.receivable.subscription_id
    return bool(pk and account.get(Subscription, pk).ended_on)


def _is_plain_retail(account: Account, invoice: Invoice) -> bool:
    """An individual's new renewal has no act, whatever acts the earlier ones had."""
    owed = invoice.receivable
    return (
        account.customer.kind == Customer.Kind.PERSON
        and owed.reason == Receivable.Reason.RENEWAL
        and owed.opened_on == invoice.period_start == account.today
        and not owed.rates
    )


def _look(account: Account, day: date) -> None:
    # The first look is at once, for whatever came before.
    account.customer.acts_due_on = min(day, account.customer.acts_due_on or account.today)
