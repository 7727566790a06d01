"""Reminding staff, by task and by email, of a dispute that they have not answered. The pause does not hold it."""

import logging
from collections import Counter
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _

from core import clock, logs
from core.leases import lease
from core.phrases import show_date, show_money
from customers import locking
from customers.seller import load_seller_details
from notifications import staff_mail
from payments.disputes import handling
from payments.models import Dispute

logger = logging.getLogger(__name__)

# The groups of the roles that can answer a dispute. Roles are defined above this app.
BOOKKEEPERS = ("accountant", "administrator")
AFTER_A_FAILURE = timedelta(minutes=15)


def send_next() -> Counter[str]:
    for leased in lease(Dispute.objects.select_related("customer"), clock.now(), limit=1):
        error = ""
        try:
            with translation.override(settings.LANGUAGE_CODE):
                _remind(leased, clock.now())
        except Exception as failure:
            logger.exception("The reminder of dispute %s was not sent", leased.id, extra=logs.ids_of(leased))
            error = repr(failure)
        with locking.locked(leased.customer_id, now=clock.now(), wake=False) as account:
            dispute = account.get(Dispute, leased.id)
            dispute.leased_until = None
            if dispute.awaits_response and dispute.respond_by == leased.respond_by:
                handling.ask_for_response(account, dispute)
                dispute.reminder_error = error
                next_at = handling.next_reminder(dispute, account.now)
                dispute.due_at = account.now + AFTER_A_FAILURE if error else next_at
        return Counter({"dispute.reminder_postponed" if error else "dispute.reminded": 1})
    return Counter()


def _recipients(dispute: Dispute) -> list[str]:
    """With no staff address at all, the seller's support address; with none of those, only the task is left."""
    concerned = Q(is_superuser=True) | Q(groups__name__in=BOOKKEEPERS) | Q(pk=dispute.customer.manager_id)
    staff = User.objects.filter(concerned, is_active=True, is_staff=True).exclude(email="")
    addresses = sorted(set(staff.values_list("email", flat=True)))
    return addresses or [address for address in [load_seller_details()["email"]] if address]


def _remind(dispute: Dispute, now: datetime) -> None:
    facts = {
        "customer": " ".join(dispute.customer.name.split()),
        "amount": show_money(dispute.amount, dispute.customer.currency),
        "date": show_date(dispute.respond_by),
    }
    subject = _("Dispute over %(amount)s: respond by %(date)s")
    if dispute.respond_by < now.date():
        subject = _("Dispute over %(amount)s: the last day to respond was %(date)s")
    lines = [_("%(customer)s has disputed a card payment, for %(amount)s.") % facts]
    if dispute.deadline_is_guess:
        lines.append(
            _("The gateway names no deadline, so this one is a guess. Ask the gateway, and correct it.")
        )
    lines += [
        _("Download the evidence, send it to the gateway, and mark it as sent to stop these reminders:"),
        settings.BILLING_URL + reverse("admin:payments_dispute_change", args=[dispute.pk]),
    ]
    staff_mail.send(subject % facts, "\n\n".join(lines), _recipients(dispute))
