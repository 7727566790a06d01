"""What follows a request: delivered, another try after a growing wait, or a task for staff."""

from collections import Counter
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, Value
from django.db.models.functions import Least
from django.utils.translation import gettext_lazy as _

from core.leases import back_off
from core.phrases import phrase
from customers import staff_tasks
from customers.batch import SYSTEM, Batch
from notifications.models import Webhook
from notifications.webhooks.request import Failure

RETRIED_FOR = timedelta(days=3)
FIRST_WAIT = timedelta(minutes=1)
LONGEST_WAIT = timedelta(hours=3)

GAVE_UP = phrase(
    "webhook.gave_up",
    _("Webhooks to %(url)s failed for three days (%(error)s). Repair the endpoint, then resend them."),
)


@transaction.atomic
def record(webhook: Webhook, failure: Failure | None, now: datetime) -> Counter[str]:
    sent = Webhook.objects.filter(pk=webhook.pk)
    sent.update(leased_until=None, tries=F("tries") + 1, tried_at=now)
    if failure is None:
        sent.update(status=Webhook.Status.DELIVERED, due_at=None, gives_up_at=None, error="")
        return Counter({"webhook.delivered": 1})

    # Silence fails all that are due for the endpoint, or each would wait out a timeout of its own.
    shared = Q() if failure.answered else Q(endpoint=webhook.endpoint_id, due_at__lte=now)
    failed = Webhook.objects.filter(Q(pk=webhook.pk) | shared, status=Webhook.Status.QUEUED)
    given_up = failed.filter(gives_up_at__lte=now).update(
        status=Webhook.Status.FAILED, due_at=None, failures=F("failures") + 1, error=failure.error
    )
    if given_up:
        batch = Batch([], now=now, actor=SYSTEM)
        staff_tasks.raise_general_task(
            batch, GAVE_UP, webhook.endpoint_id, url=webhook.endpoint.url, error=failure.error
        )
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
