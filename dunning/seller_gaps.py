"""Billing that waits until the seller's details are complete, and goes on by itself when they are."""

from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from core import workdays
from core.phrases import phrase
from customers import locking, seller, staff_tasks
from customers.batch import SYSTEM, Account, Batch
from customers.models import Seller, StaffTask
from payments.models.bank import BankStatement
from subscriptions.models import Subscription

NO_DETAILS = phrase(seller.NO_DETAILS, _("Billing is waiting for the seller's details. Fill them in."))
NO_ACCOUNT = phrase(
    seller.NO_ACCOUNT, _("Billing by bank transfer is waiting for the seller's bank account. Add one.")
)
TRANSFERS_UNSEEN = phrase(
    "seller.transfers_unseen",
    _(
        "Invoices paid by transfer are not chased until the seller's details say how transfers become known: "
        "from bank statements, or by hand."
    ),
)
TASKS = (NO_DETAILS, NO_ACCOUNT, TRANSFERS_UNSEEN)


def holds_invoice(account: Account, subscription: Subscription) -> bool:
    """Whether the subscription's next invoice must wait. The caller looks again the next morning."""
    if not (gap := seller.gap(account.batch, by_transfer=subscription.by_transfer)):
        return False
    _ask(account.batch, gap)
    # However long the wait, these periods need no decision on whether to bill them.
    subscription.catch_up_until = account.today
    return True


def ask_about_transfers(batch: Batch) -> None:
    _ask(batch, for_transfers(batch)[0])


def transfers_unseen() -> bool:
    """A seller who has imported a statement has shown how transfers become known."""
    has_said = Seller.objects.exclude(transfers_known_by="")
    return not (settings.SANDBOX or has_said.exists() or BankStatement.objects.exists())


def resume_billing(now: datetime) -> int:
    """A chore: close the tasks whose cause is gone, and wake the customers who waited."""
    kinds = set(StaffTask.objects.filter(kind__in=TASKS, closed_at=None).values_list("kind", flat=True))
    mended = kinds and kinds - set(for_transfers(Batch([], now=now, actor=SYSTEM)))
    if mended:
        with transaction.atomic():
            # Whoever waits is looked at every morning. Customers go first, since their steps write these tasks.
            locking.wake(Q(next_action_at__lte=workdays.next_morning(now)), now)
            for kind in mended:
                staff_tasks.close_general_task(kind, "", now=now, actor=SYSTEM)
    return len(mended)


def for_transfers(batch: Batch) -> list[str]:
    return [*batch.once(seller.gaps), *([TRANSFERS_UNSEEN] if batch.shared(transfers_unseen) else [])]


def _ask(batch: Batch, kind: str) -> None:
    staff_tasks.raise_general_task(batch, kind, "", blocking=True)
