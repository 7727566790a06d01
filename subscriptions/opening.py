"""Who may hold which terms, and the rows that a subscription begins with. `billing.signup` bills it."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any
from uuid import UUID

from django.utils.translation import gettext_lazy as _

from core import money
from core.phrases import phrase
from core.refusals import Refusal
from customers.batch import Account
from customers.models import Customer
from notifications.outbox import letter_kind, publish, queue_letter
from subscriptions import agreements, catalogue, promo_codes, states
from subscriptions.cycle import Span
from subscriptions.models import MAX_QUANTITY, Access, Concession, Plan, Reason, Status, Subscription, Terms
from subscriptions.rating import Rate

TRIAL_LETTER = letter_kind("trial_started", _("trial has started"))
STARTED = phrase("subscription.created", _("Subscribed to “%(plan)s”: %(status)s (%(reason)s)."))
# Dates further out than this are typing mistakes.
DATE_RANGE = timedelta(days=366 * 20)
MOST_ADD_ONS = 20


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


class AlreadyEnded(Refusal):
    code = "subscription_cancelled"
    message = _("The subscription has ended. Start a new one instead.")


def require_live(subscription: Subscription) -> None:
    if not subscription.is_live:
        raise AlreadyEnded


def check_terms(
    account: Account,
    plan: Plan,
    quantity: int,
    price: int,
    *,
    of: Subscription | None = None,
    has_ended: bool = False,
) -> None:
    """Refuse terms that the customer cannot hold. `of` is the subscription that would take them."""
    if not 1 <= quantity <= MAX_QUANTITY:
        raise BadTerms(_("The number of seats must be from 1 to %(most)s.") % {"most": MAX_QUANTITY})
    if not 0 <= price * quantity <= money.MAX_AMOUNT:
        raise BadTerms(_("The price of a period is out of range."))
    if plan.is_add_on:
        raise BadTerms(_("“%(plan)s” is an add-on. Add it to a subscription.") % {"plan": plan.name})
    if plan.currency != account.customer.currency:
        raise WrongCurrency(plan, account.customer)
    for other in states.live_subscriptions(account):
        if other is not of and plan.id in plans_in_view(account, other):
            raise AlreadySubscribed
    # Whoever held two plans before they were put in one group may keep both.
    if not (has_ended or (of and of.plan_id == plan.id)) and set(in_group_of(account, plan)) - {of}:
        raise AlreadySubscribed(
            _("The customer already has a plan of this group. Change that subscription instead.")
        )


def in_group_of(account: Account, plan: Plan) -> list[Subscription]:
    """The customer's subscriptions that are on, or moving to, a plan that excludes this one."""
    return [
        subscription
        for subscription in (states.live_subscriptions(account) if plan.group else ())
        if any(catalogue.plan(account, pk).group == plan.group for pk in plans_in_view(account, subscription))
    ]


def with_add_ons(held: Rate, add_ons: Mapping[Plan, int]) -> Rate:
    """`held` with so many of each of these, unless the customer cannot have that. Zero removes one."""
    for plan, quantity in add_ons.items():
        if not plan.is_add_on:
            raise BadTerms(_("“%(plan)s” is not an add-on.") % {"plan": plan.name})
        if plan.currency != held.plan.currency:
            raise BadTerms(_("The add-on “%(plan)s” is priced in another currency.") % {"plan": plan.name})
        if not 0 <= quantity <= MAX_QUANTITY:
            raise BadTerms(
                _("The quantity of an add-on must be from 0 to %(most)s.") % {"most": MAX_QUANTITY}
            )
        held = held.with_add_on(plan, quantity)
    if len(held.add_ons) > MOST_ADD_ONS:
        raise BadTerms(_("A subscription has %(most)s add-ons at most.") % {"most": MOST_ADD_ONS})
    if held.amount > money.MAX_AMOUNT:
        raise BadTerms(_("The price of a period is out of range."))
    return held


def plans_in_view(account: Account, subscription: Subscription) -> list[UUID]:
    """The plan that it is on, then any that it is moving to."""
    offered = agreements.terms(account, subscription, Terms.State.OFFERED)
    rows = [*offered, *(row for _day, row in agreements.planned(account, subscription, Terms.Kind.PLAN))]
    return [
        subscription.plan_id,
        *(row.plan_id for row in rows if row.plan_id and row.kind == Terms.Kind.PLAN),
    ]


def check_date(account: Account, day: date) -> None:
    if abs(day - account.today) > DATE_RANGE:
        raise BadTerms(_("The date is more than twenty years from today."))


def check_currency(account: Account, plan: Plan) -> None:
    """A customer takes the currency of their first plan, unless an invoice or any sum has fixed another."""
    customer = account.customer
    if plan.currency != customer.currency and (
        account.rows(Subscription)
        or customer.credit_limit
        or customer.given_credit
        or customer.invoices.exists()
        or customer.payments.exists()
    ):
        raise WrongCurrency(plan, customer)


def take_currency(account: Account, plan: Plan) -> None:
    check_currency(account, plan)
    account.customer.currency = plan.currency


def gets_trial(account: Account, plan: Plan) -> bool:
    """Only a customer's first subscription to a plan starts with its trial."""
    earlier = {s.id: s.plan_id for s in account.rows(Subscription) if s.status_reason != Reason.LAPSED}
    if not plan.trial_days or plan.id in earlier.values():
        return False
    starts = account.find(Terms, kind=Terms.Kind.START, plan_id=plan.id) if earlier else []
    return not any(start.subscription_id in earlier for start in starts)


def start_trial(account: Account, plan: Plan, **terms: Any) -> Subscription:
    ends_on = account.today + timedelta(days=plan.trial_days)
    subscription = create(
        account, plan, status=Status.TRIALING, start=ends_on, trial_ends_on=ends_on, **terms
    )
    queue_letter(account, TRIAL_LETTER, subscription.id)
    return subscription


def create(
    account: Account,
    plan: Plan,
    *,
    status: str,
    start: date,
    quantity: int,
    price: int | None = None,
    anchor_day: int | None = None,
    reason: str = Reason.CREATED,
    add_ons: Mapping[Plan, int] | None = None,
    promo_code: str = "",
    **fields: Any,
) -> Subscription:
    """Billing here begins on `start`."""
    price = plan.price if price is None else price
    check_date(account, start)
    take_currency(account, plan)
    check_terms(account, plan, quantity, price, has_ended=status == Status.CANCELLED)
    held = with_add_ons(Rate(plan, quantity, price), add_ons or {})
    promo = promo_codes.claim(account, promo_code, plan) if promo_code else None
    terms: dict[str, Any] = {"quantity": quantity, "price": price, "anchor_day": anchor_day or start.day}
    subscription = account.add(
        Subscription(
            plan_id=plan.id,
            status=status,
            status_reason=reason,
            access=Access.FULL if status in (Status.TRIALING, Status.ACTIVE) else Access.NONE,
            status_changed_at=account.now,
            started_at=account.now,
            touched_at=account.now,
            paid_until=start,
            billed_until=start,
            add_ons=agreements.stored_add_ons(held),
            **terms,
            **fields,
        )
    )
    agree_start(
        account, subscription, plan, start, in_trial=status == Status.TRIALING, add_ons=held.add_ons, **terms
    )
    account.record(STARTED, plan=plan.name, status=status, reason=reason)
    publish(account, STARTED, states.describe(account, subscription))
    if promo:
        promo_codes.give(account, subscription, promo, start)
    return subscription


def agree_start(
    account: Account,
    subscription: Subscription,
    plan: Plan,
    start: date,
    *,
    in_trial: bool,
    price: int,
    add_ons: Sequence[Rate] = (),
    **terms: int,
) -> None:
    account.add(
        Terms(
            subscription_id=subscription.id,
            kind=Terms.Kind.START,
            starts_on=start,
            plan_id=plan.id,
            price=price,
            negotiated=price != plan.price,
            **terms,
        )
    )
    for one in add_ons:
        # Like the base plan, it has been held for as long as anyone asks.
        account.add(add_on_terms(one, subscription_id=subscription.id, starts_on=date.min))
    if in_trial and account.today < start:
        agreements.leave_unbilled(account, subscription, Span(account.today, start), Concession.Kind.TRIAL)


def add_on_terms(add_on: Rate, **when: Any) -> Terms:
    return Terms(
        kind=Terms.Kind.ADD_ON, plan_id=add_on.plan.id, quantity=add_on.quantity, price=add_on.price, **when
    )
