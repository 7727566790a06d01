"""Starting subscriptions: new ones, and ones that were already running elsewhere."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from billing import changes, concessions, rebill
from core.models import Controls
from customers import seller
from customers.batch import Account, Batch
from invoices import receivables
from invoices.models import Invoice, Receivable
from subscriptions import agreements, catalogue, opening, promo_codes, states
from subscriptions.cycle import Span
from subscriptions.models import (
    FOR_GOOD,
    Collection,
    Concession,
    Period,
    Plan,
    PromoCode,
    Reason,
    Status,
    Subscription,
    Terms,
)
from subscriptions.opening import BadTerms


def subscribe(
    account: Account,
    plan: Plan,
    *,
    collection: str,
    quantity: int = 1,
    paid_until: date | None = None,
    price: int | None = None,
    discount_percent: int = 0,
    discount_periods: int = 0,
    add_ons: Mapping[Plan, int] | None = None,
    promo_code: str = "",
) -> Subscription:
    """`paid_until` means settled elsewhere up to that day. Without it the subscription starts today: with a
    trial if the plan has one, and if prepaid with an invoice that must be paid first."""
    terms: dict[str, Any] = {"collection": collection, "quantity": quantity, "price": price}
    terms |= {"add_ons": add_ons, "promo_code": promo_code}
    if paid_until is None and opening.gets_trial(account, plan):
        subscription = opening.start_trial(account, plan, **terms)
    else:
        status = Status.ACTIVE if paid_until or collection == Collection.POSTPAID else Status.PENDING
        subscription = opening.create(
            account, plan, status=status, start=paid_until or account.today, **terms
        )
        rebill.record_paid_elsewhere(account, subscription)
    if discount_percent or discount_periods:
        concessions.give_discount(
            account, subscription, percent=discount_percent, periods=discount_periods, reason=""
        )
    if subscription.status == Status.PENDING:
        seller.require(account.batch, by_transfer=subscription.by_transfer)
        if not account.batch.shared(Controls.load).paused:
            rebill.bill_in_advance(account, subscription, Receivable.Reason.SIGN_UP)
    return subscription


def revise(
    account: Account,
    subscription: Subscription,
    *,
    collection: str,
    quantity: int,
    add_ons: Mapping[Plan, int],
    promo_code: str,
) -> None:
    """Give an unpaid sign-up these choices in place of its own. One new invoice covers all that differs."""
    if subscription.status != Status.PENDING:
        raise BadTerms(_("The subscription has started already."))
    held = agreements.held(account, subscription)
    counts = {**{one.plan: 0 for one in held.add_ons}, **add_ons}
    has_other_terms = quantity != held.quantity or opening.with_add_ons(held, counts) != held
    has_other_code = PromoCode.spelled(promo_code) != promo_codes.used_on(account, subscription)
    if not (has_other_terms or has_other_code or collection != subscription.collection):
        return
    changes.require_changeable(account, subscription)
    seller.require(account.batch, by_transfer=collection == Collection.TRANSFER)
    if collection != subscription.collection:
        states.set_collection(account, subscription, collection)
    if has_other_code:
        promo_codes.give_back(account, subscription)
        if promo_code:
            concessions.agree_promo_code(account, subscription, promo_code)
    if has_other_terms:
        changes.change(account, subscription, quantity=quantity, add_ons=counts)
    else:
        rebill.apply(account, rebill.plan(account, subscription, since=subscription.billed_until))


def adopt(
    account: Account,
    plan: Plan,
    *,
    paid_until: date,
    status: str = Status.ACTIVE,
    quantity: int = 1,
    cancel_on: date | None = None,
    awaiting_release: bool = False,
    discount_percent: int = 0,
    discount_periods: int = 0,
    **terms: Any,
) -> Subscription:
    """Take over a subscription from another system. Billing here starts on `paid_until`.

    `status` is trialing, active, suspended or cancelled. One that is behind with its payments comes in as
    active: dunning marks it past due once it has been invoiced here.
    """
    subscription = opening.create(
        account,
        plan,
        status=status,
        reason=Reason.IMPORTED,
        start=paid_until,
        quantity=quantity,
        cancel_on=cancel_on,
        cancel_reason=Reason.CUSTOMER if cancel_on else "",
        imported_plan_id=plan.id,
        awaiting_release=awaiting_release and status != Status.CANCELLED,
        **terms,
    )
    _adopt_discount(account, subscription, discount_percent, discount_periods)
    if subscription.is_live:
        rebill.record_paid_elsewhere(account, subscription)
    return subscription


def adopt_again(
    account: Account,
    subscription: Subscription,
    *,
    paid_until: date,
    in_trial: bool,
    discount_percent: int = 0,
    discount_periods: int = 0,
    **terms: Any,
) -> None:
    """Replace what an earlier import said of a subscription that has been neither billed nor changed here."""
    agreements.withdraw(agreements.terms(account, subscription, Terms.State.AGREED))
    for concession in agreements.concessions(account, subscription):
        concession.withdrawn = True
    account.batch.once(_load_periods)
    for period in agreements.periods(account, subscription):
        period.superseded = True
    opening.agree_start(
        account,
        subscription,
        catalogue.plan(account, subscription.plan_id),
        paid_until,
        in_trial=in_trial,
        **terms,
    )
    receivables.update_summary(account, subscription, back_to=paid_until)
    _adopt_discount(account, subscription, discount_percent, discount_periods)
    if subscription.is_live:
        rebill.record_paid_elsewhere(account, subscription)


def _adopt_discount(account: Account, subscription: Subscription, percent: int, periods: int) -> None:
    """For so many of the periods billed here. One for good also held for the days that were paid for elsewhere."""
    if not percent:
        return
    start = subscription.billed_until
    if periods == FOR_GOOD:
        start = min(start, agreements.schedule(account, subscription).period_around(account.today).start)
    agreements.concede(
        account, subscription, Concession.Kind.DISCOUNT, start, percent=percent, periods=periods
    )


def _load_periods(batch: Batch) -> None:
    batch.load(Period, Q(superseded=False))


def offer_return(account: Account, subscription: Subscription) -> Invoice:
    """The invoice that brings a suspended subscription back. One imported as suspended has none until asked."""
    if subscription.status != Status.SUSPENDED:
        raise BadTerms(_("The subscription is not suspended."))
    if unpaid := receivables.open_invoices(account, subscription):
        return unpaid[0]
    if subscription.billed_until < account.today:
        agreements.leave_unbilled(account, subscription, Span(subscription.billed_until, account.today))
        receivables.update_summary(account, subscription)
    return rebill.bill_in_advance(account, subscription, Receivable.Reason.RETURN)
