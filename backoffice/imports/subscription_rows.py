"""Applies what a row says about its subscription."""

from dataclasses import asdict, dataclass, fields, replace
from datetime import date
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from backoffice.imports import records
from backoffice.imports.subscriber_file import SubscriberRow, falls_on
from backoffice.imports.summary import Summary
from core.phrases import phrase
from customers.batch import Account, Batch
from subscriptions import holdings, lifecycle, states
from subscriptions.models import Collection, Period, PlanChange, Reason, Status, Subscription

UPDATED = phrase("import.subscription_updated", _("“%(plan)s”: an import changed %(columns)s."))

# Dunning marks a debtor past due once it has invoiced them here; a cancellation is a date, not a status.
_ARRIVES_ACTIVE = ("past_due", "cancelling")
_DATES = ("paid_until", "trial_ends_on", "cancel_on")


@dataclass(frozen=True)
class Imported:
    """The fields of a subscription that the file sets."""

    status: str
    collection: str
    quantity: int
    price: int
    paid_until: date
    anchor_day: int
    trial_ends_on: date | None
    cancel_on: date | None

    @classmethod
    def of(cls, subscription: Subscription) -> "Imported":
        return cls(*(getattr(subscription, field.name) for field in fields(cls)))


def find(account: Account, row: SubscriberRow) -> Subscription | None:
    return next((one for one in account.rows(Subscription) if one.imported_plan_id == row.plan.id), None)


def create(account: Account, row: SubscriberRow, summary: Summary) -> Subscription | None:
    """Returns None if the customer has, or once had, this plan by another road."""
    had_it = any(one.plan_id == row.plan.id for one in account.rows(Subscription))
    if had_it or records.recall(account, row.plan) is not None:
        # Remembered, so that the row stays out after that subscription moves to another plan.
        records.remember(account, row.plan)
        summary.warn(row.number, f"Not used: the customer took the plan {row.plan.code} here.")
        return None
    terms = asdict(_as_written(row))
    subscription = lifecycle.adopt(account, row.plan, awaiting_release=not settings.SANDBOX, **terms)
    records.remember(account, row.plan, **terms)
    if row.cancel_on and row.ends_on != row.cancel_on:
        summary.warn(row.number, f"It ends on {row.ends_on}, not {row.cancel_on}: it is paid until then.")
    if not subscription.is_running and row.paid_until > account.today:
        summary.warn(
            row.number, f"It is {row.state} and gives no access, though paid until {row.paid_until}."
        )
    return subscription


def update(account: Account, subscription: Subscription, row: SubscriberRow, summary: Summary) -> bool:
    """Follow the file only while the subscription is exactly as the last import left it."""
    stored = records.recall(account, row.plan) or records.as_stored(asdict(Imported.of(subscription)))
    dates: dict[str, Any] = {name: date.fromisoformat(stored[name]) for name in _DATES if stored[name]}
    last = Imported(**(stored | dates))
    wanted, here = _as_rewritten(row, last), Imported.of(subscription)
    if wanted in (last, here):
        return False
    columns = ", ".join(name for name, value in vars(wanted).items() if value != getattr(last, name))
    if obstacle := _obstacle(account, subscription, last, wanted):
        summary.warn(row.number, f"The change of {columns} is not applied: {obstacle}. Make it in the admin.")
        return False
    if wanted.status != Status.CANCELLED:
        lifecycle.check_terms(account, row.plan, wanted.quantity, wanted.price, of=subscription)
    _apply(account, subscription, wanted)
    records.remember(account, row.plan, **asdict(wanted))
    account.record(UPDATED, plan=row.plan.name, columns=columns)
    return True


def _as_written(row: SubscriberRow) -> Imported:
    return Imported(
        status=Status.ACTIVE if row.state in _ARRIVES_ACTIVE else row.state,
        collection=row.collection or Collection.LINK,
        quantity=row.quantity or 1,
        price=row.plan.price if row.price is None else row.price,
        paid_until=row.paid_until,
        anchor_day=row.anchor_day or row.paid_until.day,
        trial_ends_on=row.paid_until if row.state == Status.TRIALING else row.trial_ends,
        cancel_on=row.ends_on,
    )


def _as_rewritten(row: SubscriberRow, last: Imported) -> Imported:
    """An empty cell or a missing column leaves the value as it was."""
    written = _as_written(row)
    same_date = row.paid_until == last.paid_until
    keeps_status = not row.status and (same_date or last.status in (Status.SUSPENDED, Status.CANCELLED))
    keeps_anchor = not row.anchor_day and falls_on(last.anchor_day, row.paid_until)
    return replace(
        written,
        status=last.status if keeps_status else written.status,
        collection=row.collection or last.collection,
        quantity=row.quantity or last.quantity,
        price=last.price if row.price is None else row.price,
        anchor_day=last.anchor_day if keeps_anchor else written.anchor_day,
        trial_ends_on=written.trial_ends_on or last.trial_ends_on,
        cancel_on=written.cancel_on or (last.cancel_on if same_date and keeps_status else None),
    )


def _obstacle(account: Account, subscription: Subscription, last: Imported, wanted: Imported) -> str | None:
    if not subscription.is_live:
        return "the subscription is cancelled"
    if Imported.of(subscription) != last or subscription.id in account.batch.once(_billed_or_changed):
        return "the subscription has been billed or changed here"
    if last.cancel_on and not wanted.cancel_on and wanted.status != Status.CANCELLED:
        return "an import never undoes a cancellation"
    # The sign of an older copy of the file. Following it would bill days that are paid for.
    if wanted.paid_until < last.paid_until and not subscription.awaiting_release:
        return "paid_until would move back"
    if wanted.status == Status.TRIALING != last.status:
        return "a trial cannot start again"
    return None


def _apply(account: Account, subscription: Subscription, wanted: Imported) -> None:
    with states.announcing(account, subscription):
        for name, value in vars(wanted).items():
            if name != "status":
                setattr(subscription, name, value)
        subscription.anchor = subscription.billed_until = wanted.paid_until
        subscription.cancel_reason = Reason.CUSTOMER if wanted.cancel_on else ""
        subscription.touched_at = account.now

    def transition() -> None:
        if wanted.status == Status.ACTIVE:
            subscription.activate()
        elif wanted.status == Status.CANCELLED:
            subscription.cancel()
            subscription.awaiting_release = False
        else:
            # The other system did the chasing and the warning; this only records where it ended.
            subscription.fall_past_due()
            subscription.suspend()

    if wanted.status != subscription.status:
        states.move(account, subscription, transition, Reason.IMPORTED)


def _billed_or_changed(batch: Batch) -> set[UUID]:
    return {
        subscription_id
        for model in (Period, PlanChange)
        for subscription_id in model.objects.filter(customer_id__in=list(batch.accounts)).values_list(
            "subscription_id", flat=True
        )
    }


def warn_of_others(account: Account, rows: list[SubscriberRow], summary: Summary) -> None:
    """A row whose plan was edited in the file is a new subscription, and the old one goes on being billed."""
    listed = {row.plan.id for row in rows}
    for other in holdings.live_subscriptions(account):
        if other.imported_plan_id not in listed and other.plan_id not in listed:
            code = holdings.plan(account, other.plan_id).code
            summary.warn(
                rows[0].number, f"The customer also has the plan {code} here, and is billed for both."
            )
