from collections.abc import Callable
from datetime import date
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import Field

from api import lookups, replies
from api.base import NO_BODY, Input
from api.errors import ApiError
from api.fields import Amount, CustomerId, Day, Line, Seats
from api.paging import CustomerPaging, Page, read_page
from billing import cancellation, changes, signup
from core import clock, money
from customers import locking
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer
from dunning import policies
from invoices import receivables
from subscriptions import agreements, states
from subscriptions.models import Collection, Subscription, Terms
from subscriptions.rating import Rate

router = Router(tags=["Subscriptions"])


class NewSubscription(Input):
    customer: CustomerId
    plan: Line
    collection: Collection
    policy: Line | None = Field(None, description="A dunning policy's code.")
    quantity: Seats | None = None
    price: Amount | None = Field(None, description="A negotiated price per seat, in place of the plan's.")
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
        subscription = signup.subscribe(
            account,
            plan,
            collection=body.collection,
            quantity=body.quantity or 1,
            paid_until=body.paid_until,
            price=body.price,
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
    unpaid = receivables.open_invoices(account, subscription)
    first_to_pay = min(unpaid, key=lambda invoice: (not invoice.is_debt, invoice.due_date), default=None)
    offer = changes.waiting(account, subscription)
    return {
        **states.describe(account, subscription),
        "customer": account.customer.external_id,
        "pay_url": first_to_pay.pay_url if first_to_pay else None,
        "planned_change": _planned(account, subscription),
        "change_awaiting_payment": _terms(offer.rate, offer.effective_date)
        if offer and offer.awaits_payment
        else None,
    }


def _planned(account: Account, subscription: Subscription) -> dict[str, Any] | None:
    """The next change of plan, seats or price, with a rise whose letter has yet to go out."""
    rises = agreements.terms(account, subscription, Terms.State.ANNOUNCING)
    if not (rises or agreements.planned(account, subscription)):
        return None
    held, today = agreements.held(account, subscription), agreements.day_in_force(account, subscription)
    phases = agreements.expected(account, subscription).phases
    return next(
        (_terms(one.rate, one.start) for one in phases if one.start > today and one.rate != held), None
    )


def _terms(rate: Rate, day: date) -> dict[str, Any]:
    return {
        "plan": rate.plan.code,
        "quantity": rate.quantity,
        "price": money.to_text(rate.price),
        "effective_date": day,
    }
