"""Marking booked payments for a look at what happened to them afterwards at the gateway."""

from collections.abc import Collection
from datetime import datetime
from itertools import compress

from core.ids import new_id
from core.nudges import Queue, nudge
from customers.batch import Account
from payments import registry
from payments.gateways.base import Subject
from payments.models import Followup, ImportedCharge, Payment


def look_again(gateway: str, payment_ids: Collection[str], subject: Subject, now: datetime) -> set[str]:
    """Have the gateway asked about these payments' refunds or disputes. Returns the ids that are booked here.

    It calls nobody and locks no customer, so it is safe inside a transaction. Repeating it is harmless.
    """
    named = {"gateway": gateway, "external_id__in": set(payment_ids) - {""}}
    # Of the payments that one imported charge became, the first stands for all.
    known = dict(
        ImportedCharge.objects.filter(**named).order_by("-payment").values_list("external_id", "payment")
    )
    known |= dict(
        Payment.objects.filter(source=Payment.Source.CARD, **named).values_list("external_id", "pk")
    )
    if known:
        Followup.objects.bulk_create(
            [
                Followup(payment_id=pk, gateway=gateway, subject=subject, prompt=new_id(), due_at=now)
                for pk in sorted(known.values())
            ],
            update_conflicts=True,
            unique_fields=["payment", "subject"],
            update_fields=["prompt", "due_at"],
        )
        nudge(Queue.GATEWAYS)
    return set(known)


def look_once_booked(account: Account, payment: Payment) -> None:
    """For a new payment that is booked late: news of its refund or dispute came when it was a stranger."""
    gateway = registry.gateway_or_stand_in(payment.gateway)
    subjects = compress((Subject.REFUND, Subject.DISPUTE), (gateway.lists_refunds, gateway.reports_disputes))
    for subject in subjects:
        account.batch.collector.add(
            Followup(
                payment_id=payment.id,
                gateway=payment.gateway,
                subject=subject,
                prompt=new_id(),
                due_at=account.now,
            )
        )
    nudge(Queue.GATEWAYS)
