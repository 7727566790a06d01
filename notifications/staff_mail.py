"""Letters to staff. They go straight to the mail server: the outbox may be what is broken."""

import logging
from collections.abc import Mapping, Sequence

from django.core.exceptions import ImproperlyConfigured
from django.db import Error as DatabaseError
from django.utils.translation import gettext_lazy as _

from core import clock
from core.phrases import phrase
from customers.batch import SYSTEM
from customers.models import StaffTask
from notifications import smtp
from notifications.smtp import Blame, Email, Failure

logger = logging.getLogger(__name__)

REFUSED = phrase(
    "staff_mail.refused",
    _("A letter to staff did not reach %(email)s. Correct the address, or mend the mailbox: %(error)s"),
)


class NotSent(Exception):
    """Nobody got the letter."""

    def __init__(self, failures: Mapping[str, Failure]) -> None:
        super().__init__("; ".join(f"{address}: {failure.error}" for address, failure in failures.items()))
        self.no_such_mailbox = all(failure.blame is Blame.RECIPIENT for failure in failures.values())


def send(subject: str, body: str, to: Sequence[str]) -> None:
    """Raises `NotSent`. An address that does not exist, or fails while another takes the letter, gets a task."""
    failures = smtp.send(Email(subject=subject, body=body, to=to), to)
    taken = [address for address in to if address not in failures]
    refused = {one: failure for one, failure in failures.items() if taken or failure.blame is Blame.RECIPIENT}
    try:
        _keep_tasks(taken, refused)
    except (DatabaseError, ImproperlyConfigured):
        # This may be the alert that says so, and it must not be repeated for want of a task.
        logger.exception("The database cannot be used, so the result of a letter to staff is not kept")
    if failures and not taken:
        raise NotSent(failures)


def _keep_tasks(taken: Sequence[str], refused: Mapping[str, Failure]) -> None:
    now = clock.now()
    mended = StaffTask.objects.filter(kind=REFUSED, closed_at=None, data__email__in=taken)
    mended.update(closed_at=now, closed_by=SYSTEM)
    tasks = [
        StaffTask(kind=REFUSED, about=one[:200], data={"email": one, "error": failure.error}, opened_at=now)
        for one, failure in refused.items()
    ]
    StaffTask.objects.bulk_create(tasks, ignore_conflicts=True)
