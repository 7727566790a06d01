"""The headline figures, and how much billing has done today."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from decimal import Decimal

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from customers.models import Customer, StaffTask
from notifications.models import Message
from payments.models import Attempt
from reports import months
from reports.models import Total
from reports.shapes import Query
from reports.tables import mrr, reading, receivables, recovery, revenue

RECOVERY_MONTHS = 3

# By the names under which `noticing` counts timeline entries.
_DONE = {
    "invoice.issued": _("invoices issued"),
    "payment.received": _("payments booked"),
    "payment.failed": _("charges declined"),
    "letter.sent": _("letters sent"),
    "subscription.status_changed.past_due": _("fell past due"),
    "subscription.status_changed.suspended": _("subscriptions suspended"),
    "subscription.status_changed.cancelled": _("subscriptions ended"),
}


@dataclass
class Headlines:
    mrr: int = 0
    past_due: int = 0
    recognised: int = 0  # this month, by days served
    deferred: int = 0
    overdue: int = 0
    share_recovered: Decimal | None = None


def headlines(query: Query) -> dict[str, Headlines]:
    """By currency."""
    found, this_month = defaultdict[str, Headlines](Headlines), months.of(query.today)
    query = replace(query, first=this_month, last=this_month)
    for row in mrr.present(query):
        found[row["currency"]].mrr, found[row["currency"]].past_due = row["mrr"], row["past_due"]
    for row in revenue.summary(query).rows:
        found[row["currency"]].recognised, found[row["currency"]].deferred = (
            row["recognised"],
            row["deferred"],
        )
    for row in receivables.summary(query).rows:
        found[row["currency"]].overdue += 0 if row["age"].code == receivables.NOT_DUE else row["amount"]
    chased, recovered = Counter[str](), Counter[str]()
    for row in recovery.summary(replace(query, first=months.shift(this_month, 1 - RECOVERY_MONTHS))).rows:
        chased[row["currency"]] += row["overdue"]
        recovered[row["currency"]] += row["recovered"]
    for currency, count in chased.items():
        found[currency].share_recovered = reading.percent(recovered[currency], count)
    return dict(found)


def done_today(now: datetime) -> list[tuple[StrOrPromise, int]]:
    counts = dict(
        Total.objects.filter(kind__in=_DONE, day=now.date(), currency="").values_list("kind", "amount")
    )
    return [(label, counts.get(kind, 0)) for kind, label in _DONE.items()]


def left_today(now: datetime) -> list[tuple[StrOrPromise, int]]:
    midnight = datetime.combine(now.date() + timedelta(days=1), time.min, now.tzinfo)
    return [
        (_("customers with a step due"), Customer.objects.filter(next_action_at__lt=midnight).count()),
        (_("gateway calls to make"), Attempt.objects.filter(due_at__lt=midnight).count()),
        (_("letters to send"), Message.objects.filter(due_at__lt=midnight).count()),
        (_("tasks for staff"), StaffTask.objects.filter(closed_at=None).count()),
    ]
