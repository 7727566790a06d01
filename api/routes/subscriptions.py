from collections.abc import Callable
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import Field

from api import lookups, replies
from api.base import NO_BODY, Input
from api.errors import ApiError
from api.fields import CustomerId, Day, Line, Seats
from api.paging import CustomerPaging, Page, read_page
from core import clock, money
from customers import locking
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer
from dunning import policies
from subscriptions import cancellation, holdings, lifecycle, states
from subscriptions.models import Collection, PlanChange, Subscription

router = Router(tags=["Subscriptions"])


class NewSubscription(Input):
    customer: CustomerId
    plan: Line
    collection: Collection
    policy: Line | None = Field(None, description="A dunning policy's code.")
    quantity: Seats | None = None
    paid_until: Day | None = Field(
        None, description="Settled elsewhere up to this day; billing starts on it."
    )


@router.post("/subscriptions", response={201: replies.Subscription})
def create_subscription(request: HttpRequest, body: NewSubscription) -> dict[str, Any]:
    """With no `paid_until` and no trial, a prepaid subscription is `pending` until its `pay_url` is paid."""
    customer = Customer.objects.filter(external_id=body.customer).first()
    if customer is None:
        raise ApiError(422, "unknown_customer", _("There is no such customer."))
    plan = lookups.plan(body.plan)
    policy = None if body.policy is None else policies.by_code(body.policy)
    with lookups.acting(request, customer.id) as account:
        subscription = lifecycle.subscribe(
            account, plan, collection=body.collection, quantity=body.quantity or 1, paid_until=body.paid_until
        )
        if policy:
            policies.assign(account, policy, subscription)
    return describe(account, subscription)


@router.get("/subscriptions", response=Page[replies.Subscription])
def list_subscriptions(request: HttpRequest, paging: Query[CustomerPaging]) -> dict[str, Any]:
    rows, cursor = read_page(paging.narrow(Subscription.objects.all()), paging)
    accounts = Batch({row.customer for row in rows}, now=clock.now(), actor=SYSTEM).accounts
    items = [
        describe(accounts[row.customer_id], accounts[row.customer_id].get(Subscription, row.id))
        for row in rows
    ]
    return {"items": items, "next": cursor}


@router.get("/subscriptions/{id}", response=replies.Subscription)
def get_subscription(request: HttpRequest, id: str) -> dict[str, Any]:
    row = find(id)
    account = locking.snapshot(row.customer_id, now=clock.now())
    return describe(account, account.get(Subscription, row.id))


@router.post("/subscriptions/{id}/cancel", response=replies.Subscription)
def cancel_subscription(request: HttpRequest, id: str, body: Input = NO_BODY) -> dict[str, Any]:
    """It stays active until `cancel_on`, the end of what was paid for. In grace or suspended, it ends at once."""
    return act(request, id, cancellation.cancel)


@router.post("/subscriptions/{id}/resume", response=replies.Subscription)
def resume_subscription(request: HttpRequest, id: str, body: Input = NO_BODY) -> dict[str, Any]:
    """Undoes a cancellation that has not taken effect."""
    return act(request, id, cancellation.resume)


def find(subscription_id: str) -> Subscription:
    return lookups.one(Subscription.objects.all(), pk=subscription_id)


def act(
    request: HttpRequest, subscription_id: str, action: Callable[[Account, Subscription], object]
) -> dict[str, Any]:
    row = find(subscription_id)
    with lookups.acting(request, row.customer_id) as account:
        subscription = account.get(Subscription, row.id)
        action(account, subscription)
    return describe(account, subscription)


def describe(account: Account, subscription: Subscription) -> dict[str, Any]:
    unpaid = holdings.open_invoices(account, subscription)
    first_to_pay = min(unpaid, key=lambda invoice: (not invoice.is_debt, invoice.due_date), default=None)
    return {
        **states.describe(account, subscription),
        "customer": account.customer.external_id,
        "pay_url": first_to_pay.pay_url if first_to_pay else None,
        "planned_change": _change(account, subscription, PlanChange.State.PLANNED),
        "change_awaiting_payment": _change(account, subscription, PlanChange.State.AWAITING_PAYMENT),
    }


def _change(account: Account, subscription: Subscription, state: str) -> dict[str, Any] | None:
    for change in holdings.changes(account, subscription, state):
        return {
            "plan": holdings.plan(account, change.plan_id).code,
            "quantity": change.quantity,
            "price": money.to_text(change.price),
            "effective_date": change.effective_date,
        }
    return None
