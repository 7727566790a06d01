"""What stops billing until a person says go: the pause switch, two brakes, and imports not yet released."""

from datetime import datetime, time
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils.translation import gettext_lazy as _

from core import clock
from core.chunks import chunked
from core.models import Controls
from core.nudges import Queue, nudge
from core.phrases import phrase
from core.refusals import Refusal
from core.workdays import acting_day
from customers import locking, staff_tasks
from customers.batch import Account, Batch
from customers.models import StaffTask
from invoices.models import Invoice, Receivable
from payments.reconciliation import lost_pages, restored_backup
from subscriptions import agreements, catalogue
from subscriptions.cycle import Span
from subscriptions.models import Reason, Status, Subscription

MASS_SUSPENSION = phrase(
    "brake.suspensions",
    _(
        "%(count)s of %(live)s live subscriptions would be suspended in one day. Suspensions wait until you allow them."
    ),
)
LATE_RENEWAL = phrase(
    "brake.late_renewal",
    _(
        "“%(plan)s” should have renewed on %(renewal_date)s, over a period ago. Bill the missed periods or skip them."
    ),
)
IMPORTED = phrase(
    "brake.imported", _("Imported subscriptions and invoices are left alone until you release them.")
)
RELEASED = phrase("subscription.released", _("“%(plan)s” released: it is billed here from now on."))
INVOICE_RELEASED = phrase(
    "invoice.released", _("Invoice %(number)s released: it is chased here from now on.")
)
BILLING_MISSED = phrase("subscription.billing_missed", _("“%(plan)s”: the missed periods will be billed."))


class NotHeld(Refusal):
    code = "not_held"
    message = _("This subscription has no missed periods waiting for a decision.")


def pause(reason: str, *, now: datetime, actor: str) -> None:
    """Stop all invoicing, charges, letters and suspensions. Money that arrives is still booked."""
    Controls.objects.filter(paused_at=None).update(paused_at=now, paused_by=actor, pause_reason=reason)


def resume() -> None:
    restored_backup.require_finished()
    lost_pages.look_before_resuming(clock.now())
    Controls.objects.update(paused_at=None, paused_by="", pause_reason="")
    for queue in Queue:
        nudge(queue)


def holds_suspensions(batch: Batch) -> bool:
    """Count today's suspensions, done and due, before this batch adds to them."""
    today = batch.now.date()
    if batch.shared(Controls.load).mass_suspension_allowed_on == today:
        return False
    if StaffTask.objects.filter(kind=MASS_SUSPENSION, closed_at=None).exists():
        return True
    done = Q(
        status__in=[Status.SUSPENDED, Status.CANCELLED],
        status_reason=Reason.DUNNING,
        status_changed_at__gte=datetime.combine(today, time(), batch.now.tzinfo),
    )
    due = Q(status=Status.PAST_DUE, suspends_on__lte=today)
    count = Subscription.objects.filter(done | due).count()
    if count <= settings.BILLING_BRAKE_COUNT:
        return False
    running = Q(status__in=[Status.TRIALING, Status.ACTIVE, Status.PAST_DUE])
    live = Subscription.objects.aggregate(live=Count("pk", filter=running | done))["live"]
    if count * 100 <= live * settings.BILLING_BRAKE_PERCENT:
        return False
    staff_tasks.raise_general_task(batch, MASS_SUSPENSION, "", blocking=True, count=count, live=live)
    return True


def allow_suspensions(*, now: datetime, actor: str) -> None:
    """Release the brake for today or, late in the evening, for tomorrow."""
    with transaction.atomic():
        Controls.objects.update(mass_suspension_allowed_on=acting_day(now))
        staff_tasks.close_general_task(MASS_SUSPENSION, "", now=now, actor=actor)
        locking.wake(Q(subscriptions__status=Status.PAST_DUE), now)


def holds_renewal(account: Account, subscription: Subscription) -> bool:
    """A renewal more than a whole period late is for staff to decide."""
    span = agreements.upcoming(account, subscription).span
    whole_period_later = span.end
    if subscription.is_postpaid:
        whole_period_later = agreements.schedule(account, subscription).period_around(span.end).end
    if account.today <= whole_period_later or span.start <= (subscription.catch_up_until or span.start.min):
        staff_tasks.close_task(account, LATE_RENEWAL, subscription.id)
        return False
    plan = catalogue.plan(account, subscription.plan_id)
    staff_tasks.raise_task(
        account, LATE_RENEWAL, subscription.id, blocking=True, plan=plan.name, renewal_date=span.start
    )
    return True


def waits_for_staff(account: Account, subscription: Subscription) -> bool:
    """Whether missed periods await a decision. A prepaid subscription that is ending has none to bill."""
    if not subscription.is_running or (subscription.cancel_on and not subscription.is_postpaid):
        staff_tasks.close_task(account, LATE_RENEWAL, subscription.id)
    return staff_tasks.open_task(account, LATE_RENEWAL, subscription.id) is not None


def bill_missed(account: Account, subscription: Subscription) -> None:
    _answer(account, subscription)
    subscription.catch_up_until = account.today
    account.record(BILLING_MISSED, plan=catalogue.plan(account, subscription.plan_id).name)


def skip_missed(account: Account, subscription: Subscription) -> None:
    """Forgive the periods that have run out; billing goes on with the one now running."""
    _answer(account, subscription)
    running = agreements.schedule(account, subscription).period_around(account.today)
    missed = Span(subscription.billed_until, running.start)
    agreements.leave_unbilled(account, subscription, missed)
    agreements.note_free_days(account, subscription, missed)


def _answer(account: Account, subscription: Subscription) -> None:
    if not waits_for_staff(account, subscription):
        raise NotHeld
    staff_tasks.close_task(account, LATE_RENEWAL, subscription.id)
    subscription.touched_at = account.now


def release_imported(subscription_ids: list[UUID] | None, *, now: datetime, actor: str) -> int:
    """Start billing some imported subscriptions, or all of them, and chasing their customers' imported invoices.

    Returns how many subscriptions were released.
    """
    waiting = Subscription.objects.filter(awaiting_release=True)
    chosen = waiting if subscription_ids is None else waiting.filter(pk__in=subscription_ids)
    pairs = list(chosen.order_by("customer_id").values_list("customer_id", "pk"))
    for group in chunked(pairs, settings.BILLING_BATCH_SIZE):
        with locking.locked_batch({customer_id for customer_id, _pk in group}, now=now, actor=actor) as batch:
            for customer_id, pk in group:
                account = batch.accounts[customer_id]
                subscription = account.get(Subscription, pk)
                subscription.awaiting_release, subscription.touched_at = False, now
                account.record(RELEASED, plan=catalogue.plan(account, subscription.plan_id).name)
    theirs = Q() if subscription_ids is None else Q(customer__subscriptions__in=subscription_ids)
    release_invoices(Invoice.objects.filter(theirs), now=now, actor=actor)
    return len(pairs)


def releasable(invoices: QuerySet[Invoice]) -> QuerySet[Invoice]:
    """An invoice for a subscription is never released ahead of it."""
    return invoices.filter(receivable__awaiting_release=True).exclude(
        receivable__subscription__awaiting_release=True
    )


def release_invoices(invoices: QuerySet[Invoice], *, now: datetime, actor: str) -> None:
    pairs = list(releasable(invoices).order_by("customer_id").values_list("customer_id", "pk").distinct())
    for group in chunked(pairs, settings.BILLING_BATCH_SIZE):
        with locking.locked_batch({customer_id for customer_id, _pk in group}, now=now, actor=actor) as batch:
            for customer_id, pk in group:
                invoice = batch.accounts[customer_id].get(Invoice, pk)
                if invoice.receivable.awaiting_release and invoice.is_open:
                    batch.accounts[customer_id].record(INVOICE_RELEASED, number=invoice.number)
                invoice.receivable.awaiting_release = False
    if not anything_unreleased():
        staff_tasks.close_general_task(IMPORTED, "", now=now, actor=actor)


def anything_unreleased() -> bool:
    return any(model.objects.filter(awaiting_release=True).exists() for model in (Subscription, Receivable))
