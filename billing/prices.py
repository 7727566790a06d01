"""A new price, agreed with one customer or set for all who are on a plan.

It starts with a period, and is announced by letter. A rise does not count until that letter has gone out, and then
waits a week.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from billing import rebill
from billing.concessions import ChangeWaiting
from core.chunks import chunked
from core.phrases import phrase
from customers import locking
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer
from notifications.models import Message
from notifications.outbox import letter_kind, queue_letter
from subscriptions import agreements, catalogue, opening, states
from subscriptions.models import Plan, Status, Subscription, Terms

LETTER = letter_kind("price_change", _("notice of a new price"))
PRICE_SET = phrase(
    "subscription.price_set", _("“%(plan)s” costs %(amount)s a seat from %(start_date)s. %(note)s")
)


@dataclass(frozen=True)
class Move:
    plan: Plan
    price: int
    from_date: date
    # If given, only those who pay exactly this are moved, negotiated or not.
    old_price: int | None = None
    negotiated_too: bool = False


def agree_price(
    account: Account, subscription: Subscription, price: int, *, reason: str, from_date: date | None = None
) -> date:
    """A promise to one customer, which a move to another plan would break. Returns the day it starts."""
    opening.require_live(subscription)
    held, *coming = (catalogue.plan(account, pk) for pk in opening.plans_in_view(account, subscription))
    if coming:
        raise ChangeWaiting(coming[0])
    return _set(account, subscription, held, price, from_date or account.today, reason, negotiated=True)


def has_subscribers(plan: Plan) -> bool:
    return _subscribers(plan).exists()


def who_moves(move: Move, now: datetime) -> Counter[int]:
    """How many subscriptions would be moved, by the price that they would otherwise pay."""
    counts = Counter[int]()
    for ids in _holders(move.plan):
        for account in Batch(Customer.objects.filter(pk__in=ids), now=now, actor=SYSTEM).accounts.values():
            for subscription, price in _moved(account, move):
                counts[price] += _stays_for(account, subscription, move)
    return +counts


def move_subscribers(move: Move, *, reason: str, now: datetime, actor: str) -> int:
    """Returns how many were moved. It commits batch by batch and is safe to repeat.

    It replaces any move that has not taken effect, so a move to the present price calls that one off. Someone who
    leaves first is neither counted nor told, unless they then decide to stay.
    """
    moved = 0
    for ids in _holders(move.plan):
        with locking.locked_batch(ids, now=now, actor=actor) as batch:
            for account in batch.accounts.values():
                for subscription, _price in _moved(account, move):
                    _set(
                        account, subscription, move.plan, move.price, move.from_date, reason, negotiated=False
                    )
                    moved += _stays_for(account, subscription, move)
    return moved


def pending(account: Account, subscription: Subscription) -> list[tuple[date, Terms]]:
    """The prices that are not in force yet, each after the day on which it would start."""
    rises = agreements.terms(account, subscription, Terms.State.ANNOUNCING)
    agreed = [row for _day, row in agreements.planned(account, subscription, Terms.Kind.PRICE)]
    return [
        # A pause moves the period that a price waits for.
        *((agreements.with_pause(account, subscription).takes_effect_on[row.id], row) for row in agreed),
        *((_first_day(account, subscription, row.starts_on, is_rise=True), row) for row in rises),
    ]


def calls_off(account: Account, subscription: Subscription, row: Terms) -> bool:
    """Whether this is the only price to come, and just keeps the present one."""
    is_present = (row.plan_id, row.price) == (subscription.plan_id, subscription.price)
    return is_present and [one for _day, one in pending(account, subscription)] == [row]


def concerns(account: Account, subscription: Subscription, plan_id: UUID | None, day: date) -> bool:
    """Whether the customer will be on that plan on that day."""
    on_plan = agreements.schedule(account, subscription).on(day).rate.plan.id == plan_id
    return on_plan and subscription.is_live and day < (subscription.cancel_on or date.max)


def drop_for_plans_left(account: Account, subscription: Subscription) -> None:
    """Part of settling. No later move reaches someone who has left a plan. They come back at its price that day."""
    if rows := [row for _day, row in pending(account, subscription)]:
        in_view = opening.plans_in_view(account, subscription)
        agreements.withdraw([row for row in rows if row.plan_id not in in_view])


def announce_rises(account: Account, subscription: Subscription) -> None:
    """Part of every step: write to those whom a rise concerns, and make it count once they have been told."""
    for row in agreements.terms(account, subscription, Terms.State.ANNOUNCING):
        account.batch.once(_load_letters)
        letters = account.having(Message, "about", row.id)
        day = _first_day(account, subscription, row.starts_on, is_rise=True)
        if named := next((one.named("price") for one in letters if one.went_out), None):
            row.state, row.starts_on = (
                Terms.State.AGREED,
                _first_day(account, subscription, named, is_rise=False),
            )
            rebill.apply(account, rebill.plan(account, subscription, since=row.starts_on))
        elif concerns(account, subscription, row.plan_id, day) and all(
            one.status == Message.Status.SKIPPED for one in letters
        ):
            queue_letter(account, LETTER, row.id, occasion=len(letters) or "", daytime_only=True)


def _load_letters(batch: Batch) -> None:
    rises = (row for account in batch.accounts.values() for row in account.rows(Terms))
    batch.load_usual(
        Message, Q(), ("about", [row.id for row in rises if row.state == Terms.State.ANNOUNCING])
    )


def _set(
    account: Account,
    subscription: Subscription,
    plan: Plan,
    price: int,
    from_date: date,
    reason: str,
    *,
    negotiated: bool,
) -> date:
    opening.check_terms(account, plan, subscription.quantity, price, of=subscription)
    opening.check_date(account, max(from_date, account.today))
    coming = [(day, row) for day, row in pending(account, subscription) if row.plan_id == plan.id]
    open_day = rebill.next_open_day(account, subscription)
    # A price stays for a period that was billed at it and cannot be billed again.
    final = [
        day for day, _row in coming if day < open_day and not rebill.paid_ahead(account, subscription, day)
    ]
    waiting = [(day, row) for day, row in coming if day not in final]
    arrives_on = max([_arrives_on(account, subscription, plan), *final])
    without = agreements.schedule(
        account,
        subscription,
        adding=_unpaid_move(account, subscription, plan),
        dropping=[row for _day, row in waiting],
    )
    held = without.on(arrives_on).rate.price
    start = _first_day(account, subscription, max(from_date, arrives_on), is_rise=price > held)
    # A deal can be given in steps, each with its date. A move replaces the whole of the one before.
    replaced = [(day, row) for day, row in waiting if day >= start or not (negotiated and row.negotiated)]
    alike = [(start in (day, row.starts_on), row.price, row.negotiated) for day, row in replaced]
    if alike == [(True, price, negotiated)]:
        return start
    if price == held and not waiting and not negotiated:
        return start
    agreements.withdraw([row for _day, row in replaced])
    for day in sorted(day for day, _row in replaced if day < open_day)[:1]:
        rebill.reopen_paid_ahead(account, subscription, day)
    if price <= held:
        start = _first_day(account, subscription, max(from_date, arrives_on), is_rise=False)
    row = account.add(
        Terms(
            subscription_id=subscription.id,
            kind=Terms.Kind.PRICE,
            state=Terms.State.ANNOUNCING if price > held else Terms.State.AGREED,
            starts_on=start,
            waits_for_period=True,
            plan_id=plan.id,
            price=price,
            negotiated=negotiated,
        )
    )
    rebill.apply(account, rebill.plan(account, subscription, since=subscription.billed_until))
    account.record(PRICE_SET, plan=plan.name, amount=price, start_date=start, note=reason)
    if (price != held or waiting) and concerns(account, subscription, plan.id, start):
        queue_letter(account, LETTER, row.id, daytime_only=True)
    return start


def _first_day(account: Account, subscription: Subscription, not_before: date, *, is_rise: bool) -> date:
    stops_on = (
        subscription.billed_until if subscription.status == Status.SUSPENDED else subscription.pauses_on
    )
    if not is_rise and (asked := max(not_before, account.today)) >= (stops_on or date.max):
        # The next period may begin on any day, and a cut needs no notice.
        return asked
    earliest = rebill.next_changeable_day(account, subscription)
    if is_rise:
        notice = account.today + agreements.NOTICE_OF_A_RISE
        return agreements.with_pause(account, subscription).period_from(max(not_before, notice, earliest))
    if not_before <= max(earliest, account.today if subscription.status == Status.PENDING else date.min):
        return earliest
    return agreements.schedule(account, subscription).period_from(not_before)


def _arrives_on(account: Account, subscription: Subscription, plan: Plan) -> date:
    moves = agreements.planned(account, subscription, Terms.Kind.PLAN)
    arrivals = (day for day, row in moves if row.plan_id == plan.id != subscription.plan_id)
    return next(arrivals, agreements.day_in_force(account, subscription))


def _unpaid_move(account: Account, subscription: Subscription, plan: Plan) -> list[Terms]:
    """An upgrade to this plan that waits for its payment. It keeps its price only for the days that it was quoted."""
    offered = agreements.terms(account, subscription, Terms.State.OFFERED)
    return [row for row in offered if row.kind == Terms.Kind.PLAN and row.plan_id == plan.id]


def _subscribers(plan: Plan) -> QuerySet[Subscription]:
    """Those that are on this base plan, or may be moving to it."""
    coming = Terms.objects.filter(
        Q(state=Terms.State.AGREED, waits_for_period=True) | Q(state=Terms.State.OFFERED),
        plan=plan,
        kind=Terms.Kind.PLAN,
    )
    holders = Subscription.objects.filter(Q(plan=plan) | Q(pk__in=coming.values("subscription")))
    return holders.exclude(status=Status.CANCELLED)


def _holders(plan: Plan) -> Iterator[list[UUID]]:
    ids = list(_subscribers(plan).order_by("customer_id").values_list("customer_id", flat=True).distinct())
    return chunked(ids, settings.BILLING_BATCH_SIZE)


def _moved(account: Account, move: Move) -> Iterator[tuple[Subscription, int]]:
    """The customer's subscriptions whose price the move changes, each with the price that it is heading for."""
    for subscription in states.live_subscriptions(account):
        arrives_on = _arrives_on(account, subscription, move.plan)
        unpaid = _unpaid_move(account, subscription, move.plan)
        phase = agreements.schedule(account, subscription, adding=unpaid).on(arrives_on)
        if phase.rate.plan != move.plan:
            continue
        coming = [row for _day, row in pending(account, subscription) if row.plan_id == move.plan.id]
        price = phase.rate.price if not coming or coming[-1].price is None else coming[-1].price
        deal_planned = any(row.negotiated for row in coming)
        if move.old_price is None:
            chosen = move.negotiated_too or not (phase.negotiated or deal_planned)
        else:
            chosen = move.old_price in (price, phase.rate.price) and (move.negotiated_too or not deal_planned)
        if chosen and price != move.price:
            yield subscription, price


def _stays_for(account: Account, subscription: Subscription, move: Move) -> bool:
    from_date = max(move.from_date, _arrives_on(account, subscription, move.plan))
    day = _first_day(account, subscription, from_date, is_rise=move.price > subscription.price)
    return concerns(account, subscription, move.plan.id, day)
