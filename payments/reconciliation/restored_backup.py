"""After a backup is restored: book what the gateways took since it was made, before anything is charged again.

The invoice that such a payment paid may be gone too. The money then waits as credit, and pays that invoice,
with no charge, when billing issues it again.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date, datetime

from django.db import transaction
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _

from core import clock
from core.models import Controls
from core.phrases import phrase
from core.refusals import Refusal
from customers import staff_tasks
from customers.batch import Account, Batch
from customers.models import StaffTask
from invoices.models import Numbered
from notifications import feed
from payments import lost_money, registry, settlement
from payments.attempts import followups
from payments.gateways.base import PAGE_LIFETIME, Subject
from payments.gateways.records import TakenPayment
from payments.gateways.remote import CARD_CHECK_AMOUNT
from payments.models import Difference, GatewayState, Payment, Refund
from payments.receipts import offsets, queueing
from payments.reconciliation import daily, differences
from subscriptions import states

ACTOR = lost_money.ACTOR
UNCHECKED = phrase(
    queueing.RESTORE_TASK,
    _(
        "A backup was restored. Billing stays paused until “%(gateway)s” has said what it took since. "
        "If this task stays, run `after_restore`."
    ),
)


class Unfinished(Refusal):
    code = "restore_unfinished"
    message = _("Payments made since the backup are not all booked yet. Finish `after_restore` first.")


class RefundsFound(Refusal):
    code = "restore_unfinished"
    message = _(
        "This payment's refunds since the backup are booked already. For a new one, resume billing first."
    )


def hold_billing(now: datetime, reason: str = "A backup was restored.") -> None:
    """Pause, and keep the pause from being lifted until each gateway is marked as checked. Safe to repeat."""
    with transaction.atomic():
        Controls.objects.filter(paused_at=None).update(paused_at=now, paused_by=ACTOR, pause_reason=reason)
        doubt_gateways(now)
        # Its answer sets this anew. One that staff vouch for instead owes no more looks.
        GatewayState.objects.update(ask_again_at=None)
        queueing.doubt_queued(now)
        feed.skip_lost_positions()
        for document in Numbered.__subclasses__():
            document.skip_lost_numbers()
        unchecked = StaffTask.objects.filter(kind=UNCHECKED, closed_at=None)
        unchecked.exclude(about__in=registry.names()).update(closed_at=now, closed_by=ACTOR)
        batch = Batch([], now=now, actor=ACTOR)
        for name in registry.names():
            staff_tasks.raise_general_task(batch, UNCHECKED, name, blocking=True, gateway=name)
        batch.collector.flush()


def doubt_gateways(now: datetime) -> None:
    """Each gets no charge until it has said what it took."""
    for name in registry.names():
        state, _is_new = GatewayState.objects.get_or_create(name=name)
        since = min(state.unasked_since or date.max, first_day_in_doubt(name, now))
        GatewayState.objects.filter(name=name).update(unasked_since=since, asked_up_to=None)
    _doubt_queued_refunds(now)


def _doubt_queued_refunds(now: datetime) -> None:
    """They may have been sent after the backup, with keys that the gateway has since forgotten: ask first.

    A repeat doubts newer ones too, since a snapshot rolled back again looks just like a repeat. With no
    `first_sent_at`, one that the gateway never had is still sent.
    """
    unsent = Refund.objects.filter(state__in=(Refund.State.QUEUED, Refund.State.IN_DOUBT), first_sent_at=None)
    unsent.update(state=Refund.State.IN_DOUBT, last_sent_at=now)


def doubt_new_refund(account: Account, payment: Payment, refund: Refund) -> None:
    """A gateway that lists nothing has not told of the refunds that a restore lost, and this may be one: ask first."""
    if payment.source != Payment.Source.CARD or not registry.gateway(refund.gateway).knows_orders:
        return
    restored_at = account.batch.shared(queueing.last_restore)
    if restored_at and payment.received_on <= clock.day_of(restored_at):
        refund.state, refund.last_sent_at = Refund.State.IN_DOUBT, restored_at


def refuse_found_refunds(account: Account, payment: Payment) -> None:
    """Lost refunds are entered again before billing resumes. If the gateway has told of them first, it would
    make them a second time."""
    if paused_at := lost_money.paused_for_restore(account):
        found = account.find(Refund, payment_id=payment.id, method=Refund.Method.CABINET)
        if any(refund.created_at >= paused_at for refund in found):
            raise RefundsFound


def is_unchecked(name: str) -> bool:
    return StaffTask.objects.filter(kind=UNCHECKED, about=name, closed_at=None).exists()


def accounts_for(name: str) -> Q:
    """The differences that a restore may have caused: found since it began, and paid before its pages had closed."""
    caused = Q(pk__in=[])
    for task in StaffTask.objects.filter(kind=UNCHECKED, about=name):
        last_day = clock.day_of(task.closed_at + PAGE_LIFETIME) if task.closed_at else date.max
        caused |= Q(found_at__gte=task.opened_at, paid_on__lte=last_day)
    return caused


def mark_answered(name: str) -> None:
    """It has shown what it had, though some of that may be unfinished."""
    unchecked = StaffTask.objects.filter(kind=UNCHECKED, about=name, closed_at=None)
    unchecked.update(data={"gateway": name, "answered": True})


def mark_checked(name: str, now: datetime) -> None:
    GatewayState.objects.filter(name=name).update(unasked_since=None)
    staff_tasks.close_general_task(UNCHECKED, name, now=now, actor=ACTOR)


def require_finished() -> None:
    if StaffTask.objects.filter(kind=UNCHECKED, closed_at=None).exists():
        raise Unfinished


def first_day_in_doubt(name: str, now: datetime) -> date:
    """Whatever the gateway took before this day was booked, or shown to staff, by the time of the backup."""
    state = GatewayState.objects.filter(name=name).first()
    reconciled = state.compared_until if state else None
    return min(reconciled or clock.day_of(Controls.load().installed_at), now.date())


def take_in(
    name: str, taken: Sequence[TakenPayment], refunded: Collection[str], now: datetime, *, books_lost: bool
) -> Counter[str]:
    """Returns how many payments were "seen", "booked" and "left" for staff. Harmless to repeat."""
    booked, found = daily.take_in(name, taken, now)
    differences.queue(name, found, (), now)
    lost = _book_lost(name, now) if books_lost else 0
    followups.look_again(name, refunded, Subject.REFUND, now)
    left = Difference.objects.filter(gateway=name, state=Difference.State.WAITING).count()
    return Counter({"seen": len(taken), "booked": len(booked) + lost, "left": left})


def _book_lost(name: str, now: datetime) -> int:
    lost = Difference.objects.filter(
        gateway=name,
        state=Difference.State.WAITING,
        kind=Difference.Kind.UNBOOKED,
        attempt=None,
        currency=F("customer__currency"),
        # The rouble that checked a card was given back, and is no payment.
        amount__gt=CARD_CHECK_AMOUNT,
    )
    booked = 0
    for difference in lost.order_by("paid_on", "order_key"):
        assert difference.customer_id
        assert difference.amount
        with (
            suppress(differences.AlreadySettled),
            settlement.acting_on(difference.customer_id, now=now, actor=ACTOR) as account,
        ):
            differences.book(account, difference, difference.amount)
            _keep_for_renewal(account)
            booked += 1
    return booked


def _keep_for_renewal(account: Account) -> None:
    """Staff are asked about surplus money, but must not be led to refund what a renewal is about to use."""
    live = states.live_subscriptions(account)
    if any(subscription.billed_until <= account.today + offsets.RENEWAL_LEAD for subscription in live):
        for payment in account.batch.collector.added(Payment):
            staff_tasks.close_task(account, settlement.SURPLUS, payment.id)
