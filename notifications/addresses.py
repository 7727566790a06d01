"""When an address counts as dead, and the task that asks staff to check it with its customer."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers import staff_tasks
from customers.batch import Account
from customers.models import StaffTask
from notifications.models import Delivery
from notifications.smtp import Blame, Failure

DEAD_AFTER = timedelta(days=3)
# A letter that went out this recently shows that the mail server works.
LATELY = timedelta(days=1)

REJECTED = phrase(
    "letter.rejected", _("The mail server rejects %(email)s. Reach the customer another way: %(letter)s.")
)


def is_dead(account: Account, delivery: Delivery, failure: Failure) -> bool:
    """Judge an address that has just failed. Its days of failure run on from one letter to the next."""
    if failure.blame is not Blame.UNCLEAR:
        return failure.blame is Blame.RECIPIENT
    failed = _since_last_success(account, delivery.address)
    if any(one.status == Delivery.Status.REJECTED for one in failed):
        return True
    unbroken = [one for one in failed if not one.ended_at or one.ended_at >= account.now - DEAD_AFTER]
    since = min((one.refused_since for one in unbroken if one.refused_since), default=account.now)
    delivery.refused_since = since
    return account.now - since >= DEAD_AFTER and _others_went_out(since, account.now)


def report_dead(account: Account, delivery: Delivery, kind: str) -> None:
    data = {"letter": kind, "email": delivery.address}
    account.record(REJECTED, **data)
    # A former address, or a new one that was mistyped and never confirmed, leaves staff nothing to mend.
    if _is_contact(account, delivery.address) and not _tasks(account, delivery.address):
        staff_tasks.raise_task(account, REJECTED, delivery.id, blocking=False, **data)


def note_alive(account: Account, address: str) -> None:
    for task in _tasks(account, address):
        staff_tasks.close_task(account, task.kind, task.about)


def close_tasks_of_former_contacts(account: Account) -> None:
    for task in account.rows(StaffTask):
        if task.kind == REJECTED and not _is_contact(account, task.data["email"]):
            staff_tasks.close_task(account, task.kind, task.about)


def _since_last_success(account: Account, address: str) -> list[Delivery]:
    account.batch.load(Delivery, Q(address__iexact=address))
    own = [one for one in account.rows(Delivery) if one.address.lower() == address.lower()]
    successes = (one.ended_at for one in own if one.ended_at and one.status == Delivery.Status.SENT)
    if (alive_at := max(successes, default=None)) is None:
        return own
    return [one for one in own if (one.refused_since or one.ended_at or alive_at) > alive_at]


def _others_went_out(since: datetime, now: datetime) -> bool:
    sent = Delivery.objects.filter(status=Delivery.Status.SENT, ended_at__gt=since)
    first = sent.order_by("ended_at", "pk").first()
    if first is None or first.ended_at is None:
        return False
    # If the first letter to get through had been failing too, mail was down for everyone until then.
    if first.failures and now - first.ended_at < DEAD_AFTER:
        return False
    return sent.filter(ended_at__gte=now - LATELY).exists()


def _is_contact(account: Account, address: str) -> bool:
    return address.lower() in map(str.lower, account.customer.contacts)


def _tasks(account: Account, address: str) -> list[StaffTask]:
    tasks = (task for task in account.rows(StaffTask) if task.kind == REJECTED and not task.closed_at)
    return [task for task in tasks if task.data["email"].lower() == address.lower()]
