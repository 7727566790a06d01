"""Every move of a subscription records who, when and why, and tells the product."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import money, phrases
from customers.batch import Account
from notifications.outbox import letter_kind, publish, queue_letter
from subscriptions import catalogue
from subscriptions.models import Access, Collection, Plan, Reason, Status, Subscription

MOVED = phrases.phrase("subscription.status_changed", _("“%(plan)s”: %(status)s (%(reason)s)."))
STATUS_TERMS = phrases.terms("status", Status.choices)
REASON_TERMS = phrases.terms("reason", Reason.choices)
ACCESS_TERMS = phrases.terms("access", Access.choices)
COLLECTION_TERMS = phrases.terms("collection", Collection.choices)
RESTRICTED = phrases.phrase(
    "subscription.restricted", _("“%(plan)s”: access is now “%(access)s” until it is paid.")
)
COLLECTION_SET = phrases.phrase(
    "subscription.collection_set", _("“%(plan)s” is now paid by: %(collection)s.")
)
CANCELLING_LETTER = letter_kind("cancellation_scheduled", _("cancellation confirmed"))

_EVENTS = {
    "subscription.status_changed": ("status",),
    "subscription.access_changed": ("access", "effective_plan"),
    "subscription.plan_changed": ("plan", "quantity", "price", "add_ons"),
    "subscription.updated": ("cancel_on", "grace_ends_on", "collection", "paused_until", "usage_cap"),
}


def live_subscriptions(account: Account) -> list[Subscription]:
    return [subscription for subscription in account.rows(Subscription) if subscription.is_live]


def plan_name(account: Account, subscription: Subscription) -> str:
    return catalogue.plan(account, subscription.plan_id).name


def effective_plan(account: Account, subscription: Subscription) -> Plan | None:
    """The plan whose features apply: its own while there is access, then the policy's fallback if any."""
    plan_id = subscription.fallback_plan_id if subscription.access == Access.NONE else subscription.plan_id
    return catalogue.plan(account, plan_id) if plan_id else None


def describe(account: Account, subscription: Subscription) -> dict[str, Any]:
    """A subscription as the product sees it, in events and in the API."""
    effective = effective_plan(account, subscription)
    return {
        "id": subscription.id,
        "status": subscription.status,
        "status_reason": subscription.status_reason,
        "access": subscription.access,
        "plan": catalogue.plan(account, subscription.plan_id).code,
        "effective_plan": effective.code if effective else None,
        "quantity": subscription.quantity,
        "price": money.to_text(subscription.price),
        "add_ons": [{**one, "price": money.to_text(one["price"])} for one in subscription.add_ons],
        "collection": subscription.collection,
        "paid_until": None if subscription.status == Status.PENDING else subscription.paid_until,
        "trial_ends_on": subscription.trial_ends_on,
        "grace_ends_on": subscription.grace_ends_on,
        "cancel_on": subscription.cancel_on,
        "pauses_on": subscription.pauses_on,
        "paused_until": subscription.paused_until,
        "usage_cap": None if subscription.usage_cap is None else money.to_text(subscription.usage_cap),
    }


@contextmanager
def announcing(account: Account, subscription: Subscription) -> Iterator[None]:
    """Tell the product about whatever the block changes."""
    before = describe(account, subscription)
    yield
    after = describe(account, subscription)
    for event_type, fields in _EVENTS.items():
        if previous := {name: before[name] for name in fields if before[name] != after[name]}:
            publish(account, event_type, {**after, "previous": previous})


def move(account: Account, subscription: Subscription, transition: Callable[[], None], reason: str) -> None:
    with announcing(account, subscription):
        transition()
        subscription.status_reason = reason
        subscription.status_changed_at = subscription.touched_at = account.now
    plan = catalogue.plan(account, subscription.plan_id)
    account.record(MOVED, plan=plan.name, status=subscription.status, reason=reason)
    account.unsettled = True


def move_end(account: Account, subscription: Subscription, day: date) -> None:
    """The last period of a cancelled subscription has moved, so the customer is told the new day."""
    if subscription.cancel_on not in (None, day):
        with announcing(account, subscription):
            subscription.cancel_on = day
        queue_letter(account, CANCELLING_LETTER, subscription.id, occasion=f"{account.now.isoformat()}/{day}")


def set_collection(account: Account, subscription: Subscription, collection: str) -> None:
    with announcing(account, subscription):
        subscription.collection, subscription.touched_at = collection, account.now
    account.record(
        COLLECTION_SET, plan=catalogue.plan(account, subscription.plan_id).name, collection=collection
    )
