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
from subscriptions.models import Reason, Status
from subscriptions.rating import Rate

_A_YEAR = {"day": 365, "week": 52, "month": 12, "year": 1}


@dataclass(frozen=True)
class _Point:
    day: date
    subscription_id: UUID
    status: str
    reason: str
    terms: Rate
    vat_rate: str = ""


@dataclass
class _Tally:
    mrr: int = 0
    past_due: int = 0
    # What has been won and not lost yet. Falling past due does not lose it.
    won: int = 0
    ever_won: bool = False
    churned: bool = False


def postings(history: History, subscriptions: list[Any]) -> Iterator[Posting]:
    """For all of one customer's subscriptions: a new one may be that customer's return."""
    tallies = defaultdict[UUID, _Tally](_Tally)
    points = (point for subscription in subscriptions for point in _points(history, subscription))
    for point in sorted(points, key=lambda point: point.day):
        tally, value = tallies[point.subscription_id], _per_month(point)
        mrr = value if point.status == Status.ACTIVE else 0
        past_due = value if point.status == Status.PAST_DUE else 0
        won = mrr or (past_due if tally.won else 0)
        changes = {Movement.GRACE: mrr - tally.mrr - (won - tally.won), PAST_DUE: past_due - tally.past_due}
        if won != tally.won:
            movement = _movement(point, tally, won, list(tallies.values()))
            changes[movement] = won - tally.won
            tally.churned = movement in (Movement.CHURN_BY_CHOICE, Movement.CHURN_BY_NON_PAYMENT)
        for kind, amount in changes.items():
            yield Posting(kind, point.day, point.subscription_id, point.terms.plan.currency, amount)
        tally.mrr, tally.past_due, tally.won, tally.ever_won = mrr, past_due, won, tally.ever_won or won > 0


def _movement(point: _Point, tally: _Tally, won: int, everything: list[_Tally]) -> Movement:
    if point.status not in (Status.ACTIVE, Status.PAST_DUE):
        unpaid = point.reason in (Reason.DUNNING, Reason.RETENTION)
        return Movement.CHURN_BY_NON_PAYMENT if unpaid else Movement.CHURN_BY_CHOICE
    if won < tally.won:
        return Movement.CONTRACTION
    had_left = any(other.churned for other in everything) and not any(other.won for other in everything)
    if tally.churned or had_left:
        return Movement.RETURN
    return Movement.EXPANSION if tally.ever_won else Movement.NEW


def _points(history: History, subscription: Any) -> Iterator[_Point]:
    """Its status and terms at the end of each day on which they, its discount or its VAT may have changed."""
    told = _told(history, subscription)
    first_day = min(told)
    charges: dict[date, Any] = {}
    for period in history.periods[subscription.id]:
        # A period of free days has none.
        charges[max(period.start, first_day)] = None
        charges |= {max(charge.start, first_day): charge for charge in history.charges[period.id]}
    point, charge = told[first_day], None
    for day in sorted({*told, *charges}):
        point, charge = told.get(day, point), charges.get(day, charge)
        plan = point.terms.plan
        # The invoice's rate outlasts an edit of the plan.
        is_billed = charge and charge.invoice_id and charge.plan_id == plan.id
        terms = replace(point.terms, discount_percent=charge.discount_percent if charge else 0)
        yield replace(
            point,
            day=day,
            terms=terms,
            vat_rate=charge.vat_rate if charge and is_billed else plan.vat_on(day),
        )


def _told(history: History, subscription: Any) -> dict[date, _Point]:
    """What the product was told, by day. The row itself has the last word."""
    plan, points, day = history.plans[subscription.plan_id], {}, clock.day_of(subscription.started_at)
    for event in sorted(history.terms_events[str(subscription.id)], key=lambda event: event.at):
        day, price = clock.day_of(event.at), money.to_minor(Decimal(str(event.data__price)))
        terms = Rate(history.plans_by_code.get(str(event.data__plan), plan), event.data__quantity, price)
        points[day] = _Point(day, subscription.id, event.data__status, event.data__status_reason, terms)
    terms = Rate(plan, subscription.quantity, subscription.price)
    if points and (points[day].status, points[day].terms) != (subscription.status, terms):
        day = max(day, clock.day_of(subscription.touched_at))
    points[day] = _Point(day, subscription.id, subscription.status, subscription.status_reason, terms)
    return points


def _per_month(point: _Point) -> int:
    plan, gross = point.terms.plan, point.terms.amount
    net = gross - money.included_vat(gross, point.vat_rate)
    return money.share(net, _A_YEAR[plan.interval], 12 * plan.interval_count)
