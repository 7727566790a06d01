from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import Field

from api import lookups, replies
from api.base import NO_BODY, Input
from api.errors import Invalid
from api.fields import Amount, CustomerId, Day, Line, Seats
from api.paging import CustomerPaging, Page, read_page
from billing import cancellation, changes, concessions, pausing, signup, usage
from core import clock, money
from customers import locking
from customers.batch import SYSTEM, Account, Batch
from dunning import policies
from invoices import receivables
from subscriptions import agreements, opening, states
from subscriptions.models import Collection, Plan, Status, Subscription, Terms
from subscriptions.rating import Rate

router = Router(tags=["Subscriptions"])


class WantedAddOn(Input):
    plan: Line
    quantity: Seats = 1


class Extras(Input):
    add_ons: list[WantedAddOn] | None = Field(None, max_length=opening.MOST_ADD_ONS)
    promo_code: Line | None = None

    def find_add_ons(self) -> dict[Plan, int]:
        found = {lookups.plan(one.plan): one.quantity for one in self.add_ons or ()}
        if len(found) < len(self.add_ons or ()):
            raise Invalid({"add_ons": _("Name each add-on once.")})
        return found


class NewSubscription(Extras):
    customer: CustomerId
    plan: Line
    collection: Collection
    policy: Line | None = Field(None, description="A dunning policy's code.")
    quantity: Seats | None = None
    price: Amount | None = Field(None, description="A negotiated price per seat, in place of the plan's.")
    paid_until: Day | None = Field(
        None, description="Settled elsewhere up to this day; billing starts on it."
    )


class SubscriptionPaging(CustomerPaging):
    status: Status | None = None


class Pause(Input):
    until: Day = Field(description="It resumes on this day.")


class CodeToApply(Input):
    code: Line


class UsageCap(Input):
    amount: Amount = Field(description="The most that is billed for each period of usage.")


@router.post("/subscriptions", response={201: replies.Subscription})
def create_subscription(request: HttpRequest, body: NewSubscription) -> dict[str, Any]:
    """With no `paid_until` and no trial, a prepaid subscription is `pending` until its `pay_url` is paid."""
    customer, plan = lookups.named_customer(body.customer), lookups.plan(body.plan)
    policy = None if body.policy is None else policies.by_code(body.policy)
    with lookups.acting(request, customer.id) as account:
        subscription = signup.subscribe(
            account,
            plan,
            collection=body.collection,
            quantity=body.quantity or 1,
            paid_until=body.paid_until,
            price=body.price,
            add_ons=body.find_add_ons(),
            promo_code=body.promo_code or "",
        )
        if policy:
            policies.assign(account, policy, subscription)
    return describe(account, subscription)


@router.get("/subscriptions", response=Page[replies.Subscription])
def list_subscriptions(request: HttpRequest, paging: Query[SubscriptionPaging]) -> dict[str, Any]:
    wanted = (
        Subscription.objects.filter(status=paging.status) if paging.status else Subscription.objects.all()
    )
    rows, cursor = read_page(paging.narrow(wanted), paging)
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


@router.post("/subscriptions/{id}/pause", response=replies.Subscription)
def pause_subscription(request: HttpRequest, id: str, body: Pause) -> dict[str, Any]:
    """From `pauses_on`, the end of what was paid for. Asking again moves the end."""
    return act(request, id, partial(pausing.pause, until=body.until))


@router.delete("/subscriptions/{id}/pause", response=replies.Subscription)
def end_pause(request: HttpRequest, id: str) -> dict[str, Any]:
    """Ends the pause, and a new period begins today; or calls off one that has not begun."""
    return act(request, id, pausing.resume)


@router.post("/subscriptions/{id}/promo-code", response=replies.Subscription)
def apply_promo_code(request: HttpRequest, id: str, body: CodeToApply) -> dict[str, Any]:
    """From the first period that is not paid for. It is refused while another discount runs."""
    return act(request, id, partial(concessions.use_promo_code, code=body.code))


@router.put("/subscriptions/{id}/usage-cap", response=replies.Subscription)
def set_usage_cap(request: HttpRequest, id: str, body: UsageCap) -> dict[str, Any]:
    """What has been run up already stays owed, even if it is more."""
    return act(request, id, partial(usage.set_cap, cap=body.amount))


@router.delete("/subscriptions/{id}/usage-cap", response=replies.Subscription)
def lift_usage_cap(request: HttpRequest, id: str) -> dict[str, Any]:
    """All of the running period's usage is then billed."""
    return act(request, id, partial(usage.set_cap, cap=None))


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
        "discount": _discount(account, subscription),
        "planned_change": _planned(account, subscription),
        "change_awaiting_payment": _terms(offer.rate, offer.effective_date)
        if offer and offer.awaits_payment
        else None,
    }


def _discount(account: Account, subscription: Subscription) -> dict[str, Any] | None:
    if not subscription.is_live:
        return None
    agreed = agreements.expected(account, subscription)
    day = agreed.first_billable(subscription.paid_until)
    rate = agreed.on(day).rate_on(day)
    if not (rate.discount_percent or rate.discount_amount):
        return None
    return {
        "promo_code": rate.promo_code or None,
        "percent": rate.discount_percent or None,
        "amount": money.to_text(rate.discount_amount) if rate.discount_amount else None,
    }


def _planned(account: Account, subscription: Subscription) -> dict[str, Any] | None:
    """The next change of plan, seats, add-ons or price, with a rise whose letter has yet to go out."""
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
        "add_ons": [{**one, "price": money.to_text(one["price"])} for one in agreements.stored_add_ons(rate)],
        "effective_date": day,
    }
