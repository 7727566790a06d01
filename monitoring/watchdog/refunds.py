"""Whether refunds finish, and whether disputes are heard of and answered."""

from datetime import timedelta

from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from customers.models import StaffTask
from monitoring.watchdog.checks import PATIENCE, About, Moment, Trouble, among, watch
from payments import registry
from payments.models import Dispute, DisputeScan, Followup, Refund
from payments.refunds import booking, outcomes

# Reading a gateway's lists is not urgent, and a short outage already shows in the checks on charges.
LIST_PATIENCE = timedelta(hours=3)


@watch(_("Refunds have no result"), About.CUSTOMERS)
def refunds_stuck(moment: Moment) -> Trouble | None:
    late = Q(created_at__lte=moment.now - outcomes.LONG_PENDING) | (
        Q(created_at__lte=moment.now - PATIENCE) & ~Q(state=Refund.State.PENDING)
    )
    stuck = Refund.objects.filter(late, due_at__isnull=False)
    return among(stuck, since="created_at", naming="customer__external_id")


@watch(_("Refunds failed, and nobody has dealt with them"), About.CUSTOMERS)
def refunds_failed(moment: Moment) -> Trouble | None:
    unseen = StaffTask.objects.filter(
        kind__in=[booking.FAILED, booking.BOUNCED], closed_at=None, opened_at__lte=moment.now - PATIENCE
    )
    return among(unseen, since="opened_at", naming="customer__external_id")


@watch(_("A gateway's refunds or disputes cannot be read"))
def gateway_lists_unread(moment: Moment) -> Trouble | None:
    failing = Q(failing_since__lte=moment.now - LIST_PATIENCE, gateway__in=registry.names())
    return among(DisputeScan.objects.filter(failing), since="failing_since", naming="error") or among(
        Followup.objects.filter(failing, due_at__isnull=False), since="failing_since", naming="error"
    )


@watch(_("Disputes are unanswered on their last day, or their reminders cannot be sent"), About.CUSTOMERS)
def disputes_unanswered(moment: Moment) -> Trouble | None:
    urgent = Q(respond_by__lte=moment.day) | ~Q(reminder_error="")
    waiting = Dispute.objects.filter(urgent, state=Dispute.State.OPEN, responded_at=None)
    return among(waiting, since="opened_at", naming="customer__external_id")
