"""What may no longer change in a plan once somebody holds it, and what a change means for its holders."""

from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models import F, Q
from django.utils.translation import gettext as _

from core import aftermath, clock, workdays
from core.chunks import chunked
from customers import locking
from invoices.models import Accrual
from payments.models import Attempt
from subscriptions import catalogue, metering, usage_periods
from subscriptions.models import Meter, Plan, Subscription, Terms, UsageDay

FROZEN_IN_USE = ["code", "currency", "interval", "interval_count", "kind"]


def in_use(plan: Plan) -> bool:
    holders: list[Any] = [Subscription, Terms, Accrual]
    held = any(model.objects.filter(plan=plan).exists() for model in holders)
    return held or Attempt.objects.filter(trial_plan=plan).exists()


def meter_in_use(meter: Meter) -> bool:
    """If so, its code and its way of counting are fixed."""
    on_a_plan = Plan.objects.filter(usage__contains=[{"meter": meter.code}]).exists()
    return on_a_plan or UsageDay.objects.filter(meter=meter).exists()


def check_edit(plan: Plan) -> None:
    """Raises `ValidationError` if this unsaved edit would change what a holder agreed to. Clean the plan first."""
    stored = Plan.objects.filter(pk=plan.pk).first()
    if stored is None or not in_use(stored):
        return
    frozen = _("This cannot change once somebody holds the plan. Make a new plan.")
    faults = {name: frozen for name in FROZEN_IN_USE if getattr(plan, name) != getattr(stored, name)}
    for code, old in stored.tariffs.items():
        if code not in plan.tariffs or plan.tariffs[code].is_ever_dearer_than(old):
            faults["usage"] = _(
                "Once somebody holds the plan, “%(code)s” can only get cheaper. For higher rates, make a new plan."
            ) % {"code": code}
    if faults:
        raise ValidationError(faults)


def note_new_rates(plan: Plan) -> None:
    """Its `usage` is about to be saved. Customers are locked only once the plan's own lock is let go."""
    before = catalogue.load_plans()

    def store_ended_periods() -> None:
        """Those that still wait for the step keep the rates of their last day."""
        now = clock.now()
        is_due = Q(customer__next_action_at__lte=workdays.first_chance(clock.day_of(now), now))
        waiting = Subscription.objects.filter(is_due | Q(awaiting_release=True), metered_from__isnull=False)
        for group in chunked(set(waiting.values_list("customer_id", flat=True)), settings.BILLING_BATCH_SIZE):
            with locking.locked_batch(group, now=now, wake=False) as batch:
                batch.assume(catalogue.load_plans, catalogue.load_plans() | before)
                for account in batch.accounts.values():
                    for subscription in account.rows(Subscription):
                        usage_periods.follow(account, subscription)

    def lower_cap_floors() -> None:
        above_cap = Subscription.objects.filter(cap_floor__gt=F("usage_cap"))
        for pk, customer_id in above_cap.values_list("pk", "customer_id"):
            with locking.locked(customer_id, now=clock.now()) as account:
                subscription = account.get(Subscription, pk)
                if any(one.meter.code in plan.tariffs for one in metering.running(account, subscription)):
                    metering.lower_cap_floor(account, subscription)

    aftermath.after_commit(store_ended_periods)
    aftermath.after_commit(lower_cap_floors)
