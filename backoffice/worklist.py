"""What waits for an account manager. The desk and the morning digest both show it.

Every list is bounded, and costs the same few queries however large the books are.
"""

from datetime import date
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery

from core import clock
from customers.models import Customer, StaffTask, TimelineEntry
from dunning import cases, holds
from dunning.models import Hold
from invoices.models import OWED, Invoice, Receivable
from notifications import delivery
from subscriptions.models import Access, Status, Subscription

B2B = Q(by_transfer=True) | ~Q(customer__kind=Customer.Kind.PERSON)
CONTACTS = (delivery.SENT, holds.CALLED, holds.CLAIMED, holds.PROMISED)

_WORDS = (Hold.Kind.CLAIMED, Hold.Kind.PROMISED)
# The offers of which `cases.is_chased` is true: a sign-up or the end of a trial, paid by transfer.
_AWAITED = Q(status=Invoice.Status.OPEN, by_transfer=True, receivable__subscription__isnull=False) & (
    Q(paid__gt=0) | ~Q(receivable__subscription__status=Status.SUSPENDED)
)


def overdue(today: date) -> Q:
    """Past its day 0, or declared overdue on that very day."""
    return (OWED | _AWAITED) & (
        Q(receivable__overdue_since__isnull=False) | Q(receivable__day_zero__lt=today)
    )


def days_late(invoice: Invoice, today: date) -> int | None:
    late = (today - invoice.day_zero).days
    is_awaited = invoice.is_debt or cases.is_chased(invoice, subscription_of(invoice))
    return late if invoice.is_open and is_awaited and late > 0 else None


def subscription_of(invoice: Invoice) -> Subscription | None:
    """For an invoice that was loaded with `receivable__subscription`."""
    return invoice.receivable.subscription


def has_lost_access(invoice: Invoice) -> bool:
    subscription = subscription_of(invoice)
    return bool(subscription and subscription.access == Access.NONE)


def is_first(invoice: Any) -> bool:
    """Whether it is the first that the customer was ever asked to pay. For an invoice from `most_urgent`.

    Being the first one here is not enough: one who came with days already paid for has paid somewhere else.
    """
    subscription, reason = subscription_of(invoice), invoice.receivable.reason
    if invoice.follows_another or not subscription or subscription.imported_plan_id:
        return False
    if reason == Receivable.Reason.ARREARS:
        return invoice.period_start in (clock.day_of(subscription.started_at), subscription.trial_ends_on)
    return reason in (Receivable.Reason.SIGN_UP, Receivable.Reason.TRIAL_END)


def gave_word(today: date) -> Exists:
    """For a list of invoices: whether `holds.takes_customers_word` would refuse another promise."""
    return Exists(_words().filter(Q(is_early=False) | Q(until__gt=today)))


def most_urgent(manager_id: int | None, today: date, limit: int) -> list[Any]:
    """Overdue invoices: first by the day access closes, then those with no such day, longest overdue first.

    With no manager, those of all companies and of ended and paused subscriptions.
    Each half walks an index in its own order and stops at the limit.
    """
    invoices = Invoice.objects.filter(overdue(today), _of(manager_id))
    closes = "receivable__subscription__grace_ends_on"
    # Equating the customers lets PostgreSQL go from a subscription to its receivables by index.
    closing = invoices.filter(
        Q((f"{closes}__isnull", False)), receivable__customer=F("receivable__subscription__customer")
    )
    others = invoices.filter(Q((f"{closes}__isnull", True)))
    ids = [
        *closing.order_by(closes, "due_date", "pk").values_list("pk", flat=True)[:limit],
        *others.order_by("due_date", "pk").values_list("pk", flat=True)[:limit],
    ][:limit]
    contacts = TimelineEntry.objects.filter(customer=OuterRef("customer"), kind__in=CONTACTS)
    latest = contacts.order_by("-at", "-pk")[:1]
    earlier = Invoice.objects.filter(customer=OuterRef("customer"), pk__lt=OuterRef("pk"))
    rows = (
        Invoice.objects.select_related("customer__manager", "receivable__case", "receivable__subscription")
        .annotate(
            contacted_at=Subquery(latest.values("at")),
            contacted_by=Subquery(latest.values("kind")),
            follows_another=Exists(earlier.exclude(status=Invoice.Status.VOID)),
            gave_word=gave_word(today),
        )
        .in_bulk(ids)
    )
    return [rows[pk] for pk in ids]


def broken_promises(manager_id: int | None, today: date, limit: int) -> list[Any]:
    """Unpaid invoices whose "we have paid" or "we will pay by" has run out, latest first."""
    latest = _words().order_by("-pk")[:1]
    invoices = Invoice.objects.filter(overdue(today), _of(manager_id), Exists(_words())).annotate(
        broken_on=Subquery(latest.values("until")),
        promised_date=Subquery(latest.values("promised_date")),
        said=Subquery(latest.values("note")),
        gave_word=gave_word(today),
    )
    broken = invoices.filter(broken_on__lte=today).order_by("-broken_on", "pk")
    return list(broken.select_related("customer", "receivable__case", "receivable__subscription")[:limit])


def open_tasks(tasks: QuerySet[StaffTask], manager_id: int | None) -> QuerySet[StaffTask]:
    """A task that concerns no one customer is every manager's. Those that billing waits for come first."""
    whose = Q(customer__manager=manager_id) | Q(customer=None) if manager_id else Q()
    return tasks.filter(whose, closed_at=None).order_by("-blocks_billing", "pk")


def _of(manager_id: int | None) -> Q:
    # With no access left to close, only a person can press for such a debt.
    ended = Q(receivable__subscription__status__in=[Status.CANCELLED, Status.PAUSED])
    return Q(customer__manager=manager_id) if manager_id else B2B | ended


def _words() -> QuerySet[Hold]:
    # By thread, because a promise outlives a reissue.
    return Hold.objects.filter(
        customer=OuterRef("customer"), thread=OuterRef("receivable__thread"), kind__in=_WORDS
    )
