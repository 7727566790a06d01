"""The morning email to each account manager who has something to do."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from backoffice import worklist
from backoffice.models import Digest
from backoffice.roles import Role
from core.models import load_workdays
from core.phrases import show_date, show_money
from customers.models import Customer, StaffTask
from notifications import staff_mail
from payments.bank import queue

SENT_FROM = time(9)
RETRY_AFTER = timedelta(minutes=10)
MOST_LINES = 20


class DigestNotSent(Exception):
    pass


def send(now: datetime) -> int:
    """A chore. It keeps failing, on days off too, for as long as any manager's digest has not gone out."""
    due = Q(digest__failed_at__lte=now - RETRY_AFTER)
    if now.time() >= SENT_FROM and load_workdays().is_working(now.date()):
        due |= Q(digest=None) | Q(digest__day__lt=now.date())
    sent = sum(_send_to(manager, now) for manager in User.objects.filter(due, pk__in=_managers()))
    failed = Digest.objects.filter(manager__in=_managers(), failed_at__isnull=False)
    if errors := [f"{name}: {error}" for name, error in failed.values_list("manager__username", "error")]:
        raise DigestNotSent("\n".join(errors))
    return sent


def _managers() -> Any:
    """Staff with the manager's role, and any other staff with a role who look after a customer."""
    has_role = Q(groups__name__in=Role.values) | Q(is_superuser=True)
    has_customers = Exists(Customer.objects.filter(manager=OuterRef("pk")))
    staff = User.objects.filter(is_active=True, is_staff=True).exclude(email="")
    return staff.filter(Q(groups__name=Role.MANAGER) | has_role & has_customers).values("pk")


def _send_to(manager: User, now: datetime) -> int:
    sent, error = 0, ""
    with translation.override(settings.LANGUAGE_CODE):
        if sections := list(_sections(manager, now.date())):
            subject = _("Your desk for %(date)s") % {"date": show_date(now.date())}
            body = "\n\n".join([*sections, settings.BILLING_URL + reverse("admin:index")])
            try:
                staff_mail.send(subject, body, [manager.email])
                sent = 1
            except staff_mail.NotSent as failure:
                # One failure must not keep the others waiting; `send` raises it afterwards. A mailbox that does
                # not exist has a task instead, since trying again would not help.
                error = "" if failure.no_such_mailbox else str(failure)
    outcome = {"day": now.date(), "error": error, "failed_at": now if error else None}
    Digest.objects.update_or_create(manager=manager, defaults=outcome)
    return sent


def _sections(manager: User, today: date) -> Iterator[str]:
    most = MOST_LINES + 1
    tasks = worklist.open_tasks(StaffTask.objects.select_related("customer"), manager.pk)
    sections = {
        _("My overdue invoices"): [
            _debt(one, today) for one in worklist.most_urgent(manager.pk, today, most)
        ],
        _("Transfers to review"): [
            f"{one.payer_name}: {show_money(one.amount, one.currency)}" for one in queue.waiting()[:most]
        ],
        _("Broken promises"): [
            _debt(one, today) for one in worklist.broken_promises(manager.pk, today, most)
        ],
        _("My tasks"): [f"{task.customer}: {task}" if task.customer else str(task) for task in tasks[:most]],
    }
    for title, lines in sections.items():
        if lines:
            shown = [f"- {' '.join(line.split())}" for line in lines[:MOST_LINES]]
            yield "\n".join(
                [title, *shown, *([_("There are more on the desk.")] if lines[MOST_LINES:] else [])]
            )


def _debt(invoice: Any, today: date) -> str:
    line = _("%(customer)s, invoice %(number)s: %(amount)s. Days late: %(days)s.") % {
        "customer": invoice.customer,
        "number": invoice.number,
        "amount": show_money(invoice.balance, invoice.currency),
        "days": worklist.days_late(invoice, today) or 0,
    }
    subscription = worklist.subscription_of(invoice)
    if subscription and subscription.grace_ends_on and not worklist.has_lost_access(invoice):
        line += " " + _("Access closes on %(date)s.") % {"date": show_date(subscription.grace_ends_on)}
    return line
