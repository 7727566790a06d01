"""What the customer has or has planned, and would lose by a change; each in a sentence for its preview."""

from collections.abc import Sequence
from datetime import date

from django.utils.translation import gettext

from billing import rebill
from core.phrases import show_date, show_money
from customers.batch import Account
from subscriptions import agreements, catalogue, metering, rating
from subscriptions.models import Subscription, Terms
from subscriptions.rating import Rate, Schedule


def of_planned(account: Account, wishes: Sequence[Terms], replaced: Sequence[Terms]) -> list[str]:
    losses, asked = [], {(wish.plan_id, wish.quantity) for wish in wishes}
    for row in replaced:
        if (row.plan_id, row.quantity) in asked:
            continue
        if row.plan_id and row.kind == Terms.Kind.ADD_ON:
            facts = {"plan": catalogue.plan(account, row.plan_id).name, "quantity": row.quantity}
            losses.append(
                gettext("It takes the place of the planned quantity of “%(plan)s”, %(quantity)s.") % facts
            )
        elif row.plan_id:
            name = catalogue.plan(account, row.plan_id).name
            losses.append(gettext("It takes the place of the planned move to “%(plan)s”.") % {"plan": name})
        else:
            losses.append(
                gettext("It takes the place of the planned number of seats, %(seats)s.")
                % {"seats": row.quantity}
            )
    return losses


def of_unpaid(wishes: Sequence[Terms], offered: Sequence[Terms], rate: Rate) -> list[str]:
    """`rate` is that of the upgrade on offer."""
    if {(row.plan_id, row.quantity) for row in offered} <= {(wish.plan_id, wish.quantity) for wish in wishes}:
        return []
    sentence = gettext("It takes the place of the unpaid change to “%(plan)s” (seats: %(seats)s).")
    return [sentence % {"plan": rate.name, "seats": rate.quantity}]


def of_move(account: Account, subscription: Subscription, after: Schedule, day: date) -> list[str]:
    """Only a move to another plan ends a price or a discount."""
    losses = []
    before, next_day = agreements.schedule(account, subscription), rebill.next_open_day(account, subscription)
    if (
        any(phase.negotiated for phase in (before.on(account.today), before.phases[-1]))
        and not after.phases[-1].negotiated
    ):
        losses.append(gettext("The agreed price ends, because it is for the present plan."))
    was, plan = before.on(next_day), after.on(day).rate.plan
    if was.discount and was.discounted_periods_from(next_day):
        if not (plan.renews_like(was.rate.plan) or rating.suits_any_interval(was.discount)):
            losses.append(gettext("The discount ends, because it is for periods of the present length."))
        elif was.rate.plan.id in was.discount.plan_ids and plan.id not in was.discount.plan_ids:
            losses.append(gettext("The promo code does not apply to “%(plan)s”.") % {"plan": plan.name})
    return losses


def put_off(
    subscription: Subscription, planned: Sequence[tuple[date, Terms]], after: Schedule, ends_on: date
) -> list[str]:
    """What was planned for the end of the present period, and has to wait for that of a new one."""
    moves = {(day, after.takes_effect_on.get(row.id, day)) for day, row in planned}
    sentence = gettext("The change that was planned for %(planned)s is put off until %(date)s.")
    sentences = [
        sentence % {"planned": show_date(old), "date": show_date(new)}
        for old, new in sorted(moves)
        if old < new
    ]
    if ends_on >= (subscription.paused_until or date.max):
        sentences.append(gettext("The planned pause is called off, because the new period outlasts it."))
    elif ends_on > (subscription.pauses_on or date.max):
        sentence = gettext("The planned pause begins later, on %(date)s, when the new period ends.")
        sentences.append(sentence % {"date": show_date(ends_on)})
    return sentences


def on_usage(
    account: Account, subscription: Subscription, wanted: Rate, difference: rebill.Difference
) -> list[str]:
    """What a change that takes effect today does to the running period's usage, if that costs the customer."""
    if difference.new_period and difference.new_period.start == account.today:
        amount = metering.owed_before_today(account, subscription)
        sentence = gettext(
            "The period of usage ends too, and its %(amount)s is billed on an invoice of its own."
        )
    else:
        amount = metering.rise_at(account, subscription, wanted.tariffs)
        sentence = gettext(
            "The new rates are for the whole period, so its usage so far costs %(amount)s more."
        )
    return [sentence % {"amount": show_money(amount, wanted.plan.currency)}] if amount else []
