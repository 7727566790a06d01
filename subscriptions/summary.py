"""The columns of a subscription that follow from its other rows, kept so that lists and access checks are quick."""

from datetime import date

from django.utils.translation import gettext_lazy as _

from core.phrases import phrase
from customers.batch import Account
from subscriptions import agreements, states
from subscriptions.models import Plan, Status, Subscription

APPLIED = phrase("change.applied", _("Now on “%(plan)s”, seats: %(seats)s, at %(amount)s a period."))


def update(
    account: Account, subscription: Subscription, *, unpaid_from: date | None, back_to: date | None = None
) -> None:
    """The only writer of `paid_until`, `billed_until`, `anchor_day`, and the plan, seats, price and add-ons in force.

    `unpaid_from` is the start of the first unpaid period. `back_to` says that billing has gone back to that day.
    """
    agreed, periods = agreements.schedule(account, subscription), agreements.periods(account, subscription)
    before = (subscription.paid_until, subscription.billed_until)
    reached = max(back_to or subscription.billed_until, periods[-1].end if periods else date.min)
    subscription.billed_until = agreed.first_billable(reached)
    subscription.paid_until = unpaid_from or subscription.billed_until
    subscription.anchor_day = agreed.on(subscription.billed_until).cycle.anchor_day
    if subscription.status == Status.TRIALING and not periods:
        subscription.trial_ends_on = subscription.billed_until
    if subscription.paid_until != before[0] or back_to:
        subscription.touched_at = account.now
        if subscription.paid_until <= account.today and not (back_to or subscription.is_postpaid):
            # Periods that ran out while this one was unpaid are late through no outage.
            subscription.catch_up_until = account.today

    rate = agreed.on(agreements.day_in_force(account, subscription)).rate
    in_force = (rate.plan.id, rate.quantity, rate.price, agreements.stored_add_ons(rate))
    # One that is ending keeps the terms that it had, though its last period may be taken back.
    goes_on = subscription.is_live and account.today < (subscription.cancel_on or date.max)
    held = (subscription.plan_id, subscription.quantity, subscription.price, subscription.add_ons)
    if goes_on and in_force != held and not _is_taken(account, subscription, rate.plan):
        with states.announcing(account, subscription):
            subscription.plan_id, subscription.quantity, subscription.price, subscription.add_ons = in_force
        subscription.touched_at = account.now
        account.record(APPLIED, plan=rate.name, seats=rate.quantity, amount=rate.amount)


def _is_taken(account: Account, subscription: Subscription, plan: Plan) -> bool:
    """A move that is put off after its day has come cannot go back to a plan that was subscribed to since."""
    return any(
        one is not subscription and one.plan_id == plan.id for one in states.live_subscriptions(account)
    )
