"""Starting subscriptions: new ones, and ones that were already running elsewhere."""

from datetime import date, timedelta
from typing import Any

from django.utils.translation import gettext_lazy as _

from core import money
from core.models import Controls
from core.phrases import phrase
from core.refusals import Refusal
from customers import seller
from customers.batch import Account
from customers.models import Customer
from invoices.models import Invoice
from notifications.outbox import publish
from subscriptions import holdings, renewal, states
from subscriptions.models import (
    MAX_QUANTITY,
    Access,
    Collection,
    Plan,
    PlanChange,
    Reason,
    Status,
    Subscription,
)

STARTED = phrase("subscription.created", _("Subscribed to “%(plan)s”: %(status)s (%(reason)s)."))
# Dates further out than this are typing mistakes.
DATE_RANGE = timedelta(days=366 * 20)


class AlreadySubscribed(Refusal):
    code = "already_subscribed"
    message = _("The customer already has a subscription to this plan.")


class WrongCurrency(Refusal):
    code = "wrong_currency"

    def __init__(self, plan: Plan, customer: Customer) -> None:
        super().__init__(
            _("The plan is priced in %(priced)s, and the customer pays in %(paid)s.")
            % {"priced": plan.currency, "paid": customer.currency}
        )


class BadTerms(Refusal):
    code = "bad_terms"


def check_terms(
    account: Account, plan: Plan, quantity: int, price: int, *, of: Subscription | None = None
) -> None:
    """Refuse terms that the customer cannot hold. `of` is the subscription that would take them."""
    if not 1 <= quantity <= MAX_QUANTITY:
        raise BadTerms(_("The number of seats must be from 1 to %(most)s.") % {"most": MAX_QUANTITY})
    if not 0 <= price * quantity <= money.MAX_AMOUNT:
        raise BadTerms(_("The price of a period is out of range."))
    if plan.currency != account.customer.currency:
        raise WrongCurrency(plan, account.customer)
    for other in holdings.live_subscriptions(account):
        waiting = (PlanChange.State.PLANNED, PlanChange.State.AWAITING_PAYMENT)
        heading_for = {
            change.plan_id for state in waiting for change in holdings.changes(account, other, state)
        }
        if other is not of and plan.id in {other.plan_id, *heading_for}:
            raise AlreadySubscribed


def check_currency(account: Account, plan: Plan) -> None:
    """A customer takes the currency of their first plan, unless an invoice or any sum has fixed another."""
    customer = account.customer
    if plan.currency != customer.currency and (
        account.rows(Subscription)
        or customer.credit_limit
        or customer.invoices.exists()
        or customer.payments.exists()
    ):
        raise WrongCurrency(plan, customer)


def take_currency(account: Account, plan: Plan) -> None:
    check_currency(account, plan)
    account.customer.currency = plan.currency


def gets_trial(account: Account, plan: Plan) -> bool:
    """Only a customer's first subscription to a plan starts with its trial."""
    earlier = (s for s in account.rows(Subscription) if s.status_reason != Reason.LAPSED)
    return plan.trial_days > 0 and not any(plan.id in (s.first_plan_id, s.plan_id) for s in earlier)


def subscribe(
    account: Account, plan: Plan, *, collection: str, quantity: int = 1, paid_until: date | None = None
) -> Subscription:
    """`paid_until` means settled elsewhere up to that day. Without it the subscription starts today: with a
    trial if the plan has one, and if prepaid with an invoice that must be paid first."""
    trial_ends_on = None
    if paid_until is None and gets_trial(account, plan):
        status, trial_ends_on = Status.TRIALING, account.today + timedelta(days=plan.trial_days)
    else:
        status = Status.ACTIVE if paid_until or collection == Collection.POSTPAID else Status.PENDING
    subscription = _create(
        account,
        plan,
        status=status,
        reason=Reason.CREATED,
        start=paid_until or trial_ends_on or account.today,
        collection=collection,
        quantity=quantity,
        price=plan.price,
        trial_ends_on=trial_ends_on,
    )
    if status == Status.PENDING:
        seller.require(account.batch, by_transfer=subscription.by_transfer)
        if not account.batch.shared(Controls.load).paused:
            renewal.bill_in_advance(account, subscription, is_debt=False)
    return subscription


def adopt(
    account: Account,
    plan: Plan,
    *,
    collection: str,
    paid_until: date,
    status: str = Status.ACTIVE,
    quantity: int = 1,
    price: int | None = None,
    anchor_day: int | None = None,
    trial_ends_on: date | None = None,
    cancel_on: date | None = None,
    awaiting_release: bool = False,
) -> Subscription:
    """Take over a subscription from another system. Billing here starts on `paid_until`.

    `status` is trialing, active, suspended or cancelled. One that is behind with its payments comes in as
    active: dunning marks it past due once it has been invoiced here.
    """
    return _create(
        account,
        plan,
        status=status,
        reason=Reason.IMPORTED,
        start=paid_until,
        anchor_day=anchor_day,
        collection=collection,
        quantity=quantity,
        price=plan.price if price is None else price,
        trial_ends_on=trial_ends_on,
        cancel_on=cancel_on,
        cancel_reason=Reason.CUSTOMER if cancel_on else "",
        imported_plan_id=plan.id,
        awaiting_release=awaiting_release and status != Status.CANCELLED,
    )


def _create(
    account: Account,
    plan: Plan,
    *,
    status: str,
    reason: str,
    start: date,
    anchor_day: int | None = None,
    **fields: Any,
) -> Subscription:
    if abs(start - account.today) > DATE_RANGE:
        raise BadTerms(_("The date is more than twenty years from today."))
    take_currency(account, plan)
    check_terms(account, plan, fields["quantity"], fields["price"])
    subscription = account.add(
        Subscription(
            plan_id=plan.id,
            first_plan_id=plan.id,
            status=status,
            status_reason=reason,
            access=Access.FULL if status in (Status.TRIALING, Status.ACTIVE) else Access.NONE,
            status_changed_at=account.now,
            started_at=account.now,
            touched_at=account.now,
            anchor=start,
            anchor_day=anchor_day or start.day,
            paid_until=start,
            billed_until=start,
            **fields,
        )
    )
    account.record(STARTED, plan=plan.name, status=status, reason=reason)
    publish(account, STARTED, states.describe(account, subscription))
    return subscription


def offer_return(account: Account, subscription: Subscription) -> Invoice:
    """The invoice that brings a suspended subscription back. One imported as suspended has none until asked."""
    if subscription.status != Status.SUSPENDED:
        raise BadTerms(_("The subscription is not suspended."))
    if unpaid := holdings.open_invoices(account, subscription):
        return unpaid[0]
    start = max(subscription.billed_until, account.today)
    subscription.anchor = subscription.paid_until = subscription.billed_until = start
    subscription.anchor_day = start.day
    return renewal.bill_in_advance(account, subscription, is_debt=False)
