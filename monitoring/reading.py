"""The figures of the watchdog's last round, kept so that reading them costs one row."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Count
from django.utils import timezone

from customers.models import Customer, StaffTask
from invoices.models import Invoice, Receivable
from monitoring.models import Reading
from monitoring.watchdog import AUDITS, WATCHES, Finding
from notifications.models import Message, Webhook
from payments.models import Attempt
from subscriptions.models import Status, Subscription


def take(found: Sequence[Finding], now: datetime) -> None:
    quiet = {check.name: 0 for check in (*WATCHES, *AUDITS)}
    by_status = Subscription.objects.values_list("status").annotate(count=Count("*"))
    # The same as `OWED`, but off two small indexes: its join would read every receivable.
    offers = Receivable.objects.filter(binding_on=None, settled_on=None)
    overdue = Invoice.objects.filter(status=Invoice.Status.OPEN, due_date__lt=now.date()).exclude(
        receivable__in=offers
    )
    figures = {
        "check_failing": quiet | {finding.name: finding.count for finding in found},
        "check_age_seconds": quiet | {one.name: one.age.total_seconds() for one in found if one.age},
        "subscriptions": dict.fromkeys(Status.values, 0) | dict(by_status),
        "overdue_invoices": dict(overdue.values_list("currency").annotate(count=Count("*"))),
        "work_due": {
            "customers": Customer.objects.filter(next_action_at__lte=now).count(),
            "gateways": Attempt.objects.filter(due_at__lte=now).count(),
            "letters": Message.objects.filter(due_at__lte=now).count(),
            "webhooks": Webhook.objects.filter(due_at__lte=now).count(),
            "staff": StaffTask.objects.filter(closed_at=None).count(),
        },
    }
    Reading.objects.update_or_create(pk=1, defaults={"taken_at": timezone.now(), "figures": figures})


def wrong_books() -> list[Finding]:
    """What the last round knew of the books, which take too long to read for a page."""
    counts = Reading.load().figures.get("check_failing", {})
    wrong = (check for check in AUDITS if counts.get(check.name))
    return [Finding(check.name, str(check.label), counts[check.name], None, None, "") for check in wrong]
