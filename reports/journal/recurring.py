"""Monthly recurring revenue: replaying a customer's subscriptions to name each change in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

from core import clock, money
from reports.journal.history import History
from reports.journal.postings import PAST_DUE, Movement, Posting
from subscriptions.models import Collection, Reason, Status
from subscriptions.rating import Rate

_A_YEAR = {"day": 365, "week": 52, "month": 12, "year": 1}


@dataclass(frozen=True)
class _Point:
    day: date
    subscription_id: UUID
    status: str
    reason: str
    terms: Rate
    # Of the base plan, then of each add-on.
    vat_rates: tuple[str, ...] = ()


@dataclass
class _Tally:
    mrr: int = 0
    past_due: int = 0
    paused: int = 0
    # What has been won and not lost yet. Falling past due does not lose it, nor does a pause.
    won: int = 0
    first_won_as: Movement | None = None
    churned: bool = False


def postings(history: History, subscriptions: list[Any]) -> Iterator[Posting]:
    """For all of one customer's subscriptions: a new one may be that customer's return."""
    tallies = defaultdict[UUID, _Tally](_Tally)
    points = (point for subscription in subscriptions for point in _points(history, subscription))
    for point in sorted(points, key=lambda point: point.day):
        tally, value = tallies[point.subscription_id], _per_month(point)
        mrr = value if point.status == Status.ACTIVE else 0
        past_due = value if point.status == Status.PAST_DUE else 0
        paused = tally.won if point.status == Status.PAUSED else 0
        won = mrr or paused or (past_due if tally.won else 0)
        changes = {
            Movement.PAUSE if paused else Movement.PAUSE_END: tally.paused - paused,
            Movement.GRACE: (tally.won - tally.mrr - tally.paused) - (won - mrr - paused),
            PAST_DUE: past_due - tally.past_due,
        }
        if won != tally.won:
            movement = _movement(point, tally, won, list(tallies.values()))
            changes[movement] = won - tally.won
            tally.churned = movement in (Movement.CHURN_BY_CHOICE, Movement.CHURN_BY_NON_PAYMENT)
            tally.first_won_as = None if point.status == Status.TRIALING else tally.first_won_as or movement
        for kind, amount in changes.items():
            yield Posting(kind, point.day, point.subscription_id, point.terms.plan.currency, amount)
        tally.mrr, tally.past_due, tally.paused, tally.won = mrr, past_due, paused, won


def _movement(point: _Point, tally: _Tally, won: int, everything: list[_Tally]) -> Movement:
    if point.status == Status.TRIALING and tally.first_won_as:
        # Its early payment was taken back, so it has been neither won nor lost.
        return tally.first_won_as
    if point.status not in (Status.ACTIVE, Status.PAST_DUE):
        unpaid = point.reason in (Reason.DUNNING, Reason.RETENTION)
        return Movement.CHURN_BY_NON_PAYMENT if unpaid else Movement.CHURN_BY_CHOICE
    if won < tally.won:
        return Movement.CONTRACTION
    had_left = any(other.churned for other in everything) and not any(other.won for other in everything)
    if tally.churned or (had_left and not tally.first_won_as):
        return Movement.RETURN
    return Movement.EXPANSION if tally.first_won_as else Movement.NEW


def _points(history: History, subscription: Any) -> Iterator[_Point]:
    """Its status and terms at the end of each day on which they, its discount or its VAT may have changed."""
    told = _told(history, subscription)
    first_day = min(told)
    billed = _charges_by_day(history, subscription, first_day)
    if subscription.collection == Collection.POSTPAID:
        # The running period has no charge yet, and will not be billed at the last one's VAT rate.
        billed.setdefault(max(subscription.billed_until, first_day), [])
    unbilled: dict[date, Rate] = {}
    if agreed := history.discounted_in_arrears.get(subscription.id):
        since = subscription.billed_until
        unbilled[max(since, first_day)] = agreed.on(since).rate_on(since)
    point, charges, discounts = told[first_day], list[Any](), list[Any]()
    for day in sorted({*told, *billed, *unbilled}):
        point, charges = told.get(day, point), billed.get(day, charges)
        discounts = [unbilled[day]] if day in unbilled else billed.get(day, discounts)
        terms = replace(
            point.terms,
            discount_percent=discounts[0].discount_percent if discounts else 0,
            # An amount comes off the items in turn, so each charge has a part of it.
            discount_amount=sum(one.discount_amount for one in discounts),
        )
        # The invoice's rate outlasts an edit of the plan.
        invoiced = {charge.plan_id: charge.vat_rate for charge in charges if charge.invoice_id}
        vat_rates = (invoiced.get(one.plan.id) or one.plan.vat_on(day) for one in (terms, *terms.add_ons))
        yield replace(point, day=day, terms=terms, vat_rates=tuple(vat_rates))


def _charges_by_day(history: History, subscription: Any, first_day: date) -> dict[date, list[Any]]:
    """From each of these days on, the charge that last priced each item. A period of free days has none."""
    found: dict[date, list[Any]] = {}
    periods = history.periods[subscription.id]
    # One that ended before any period was served has only a withdrawn one to say what it paid.
    withdrawn = periods[-1:] if subscription.ended_on else []
    for period in [one for one in periods if not one.superseded] or withdrawn:
        charges = history.charges[period.id]
        for day in sorted({period.start, *(charge.start for charge in charges)}):
            latest = {one.is_add_on and one.plan_id: one for one in charges if one.start <= day < one.end}
            found[max(day, first_day)] = sorted(latest.values(), key=lambda one: one.is_add_on)
    # A trial that is paid for early is active before its first period, and worth what that costs.
    # Days paid for in another system come before it too, but know nothing of its discount.
    if found and first_day < (subscription.trial_ends_on or date.min):
        found.setdefault(first_day, found[min(found)])
    return found


def _told(history: History, subscription: Any) -> dict[date, _Point]:
    """What the product was told, by day. The row itself has the last word."""
    plan, points, day = history.plans[subscription.plan_id], {}, clock.day_of(subscription.started_at)
    for event in sorted(history.terms_events[str(subscription.id)], key=lambda event: event.at):
        day, price = clock.day_of(event.at), _minor(event.data__price)
        add_ons = [{**one, "price": _minor(one["price"])} for one in event.data__add_ons or ()]
        held = history.plans_by_code.get(str(event.data__plan), plan)
        terms = Rate(held, event.data__quantity, price, add_ons=_add_ons(history, add_ons))
        points[day] = _Point(day, subscription.id, event.data__status, event.data__status_reason, terms)
    terms = Rate(
        plan, subscription.quantity, subscription.price, add_ons=_add_ons(history, subscription.add_ons)
    )
    if points and (points[day].status, points[day].terms) != (subscription.status, terms):
        day = max(day, clock.day_of(subscription.touched_at))
    points[day] = _Point(day, subscription.id, subscription.status, subscription.status_reason, terms)
    return points


def _add_ons(history: History, stored: list[dict[str, Any]]) -> tuple[Rate, ...]:
    return tuple(Rate(history.plans_by_code[one["plan"]], one["quantity"], one["price"]) for one in stored)


def _minor(price: object) -> int:
    return money.to_minor(Decimal(str(price)))


def _per_month(point: _Point) -> int:
    plan, items = point.terms.plan, zip(point.terms.items, point.vat_rates, strict=True)
    net = sum(item.amount - money.included_vat(item.amount, vat_rate) for item, vat_rate in items)
    return money.share(net, _A_YEAR[plan.interval], 12 * plan.interval_count)
