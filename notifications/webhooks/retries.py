"""What follows a request: delivered, another try after a growing wait, or a task for staff."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.db.models import F, Q, Value
from django.db.models.functions import Least
from django.utils.translation import gettext_lazy as _

from core.leases import back_off
from core.phrases import phrase
from customers import staff_tasks
from customers.batch import SYSTEM, Batch
from notifications.models import Endpoint, Webhook
from notifications.webhooks.request import Failure

RETRIED_FOR = timedelta(days=3)
FIRST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=3)

GAVE_UP = phrase(
    "webhook.gave_up",
    _("Webhooks to %(url)s failed for three days (%(error)s). Repair the endpoint, then resend them."),
)

_DELIVERED = """
UPDATE notifications_webhook
SET status = 'delivered', tries = tries + 1, tried_at = %s,
    leased_until = NULL, due_at = NULL, gives_up_at = NULL, error = ''
WHERE id = ANY (%s::bigint[])
"""


def record(endpoint: Endpoint, answers: Mapping[int, Failure | None], now: datetime) -> Counter[str]:
    """`answers` are by webhook."""
    done = Counter[str]()
    if delivered := [pk for pk, failure in answers.items() if failure is None]:
        with connection.cursor() as cursor:
            cursor.execute(_DELIVERED, [now, delivered])
        done["webhook.delivered"] = len(delivered)
    alike = defaultdict(list)
    for pk, failure in answers.items():
        if failure:
            alike[failure].append(pk)
    for failure in sorted(alike, key=lambda failure: not failure.answered):
        done += _record_failure(endpoint, alike[failure], failure, now)
    return done


@transaction.atomic
def _record_failure(endpoint: Endpoint, ids: Sequence[int], failure: Failure, now: datetime) -> Counter[str]:
    Webhook.objects.filter(pk__in=ids).update(leased_until=None, tries=F("tries") + 1, tried_at=now)
    # Silence fails all that are due for the endpoint, or each would wait out a timeout of its own.
    shared = Q() if failure.answered else Q(endpoint=endpoint.id, due_at__lte=now)
    failed = Webhook.objects.filter(Q(pk__in=ids) | shared, status=Webhook.Status.QUEUED)
    given_up = failed.filter(gives_up_at__lte=now).update(
        status=Webhook.Status.FAILED, due_at=None, failures=F("failures") + 1, error=failure.error
    )
    if given_up:
        batch = Batch([], now=now, actor=SYSTEM)
        staff_tasks.raise_general_task(batch, GAVE_UP, endpoint.id, url=endpoint.url, error=failure.error)
        batch.collector.flush()
    failed.filter(gives_up_at=None).update(gives_up_at=now + RETRIED_FOR)
    postponed = 0
    # Highest first, so that no row is counted into a group that is still to come.
    for failures in list(failed.order_by("-failures").values_list("failures", flat=True).distinct()):
        retry_at = now + back_off(failures + 1, first=FIRST_WAIT, longest=LONGEST_WAIT)
        postponed += failed.filter(failures=failures).update(
            failures=failures + 1, error=failure.error, due_at=Least(Value(retry_at), "gives_up_at")
        )
    return +Counter({"webhook.postponed": postponed, "webhook.given_up": given_up})
