"""Spreading an amount over the days it pays for. The parts always add up to the amount."""

from collections.abc import Callable
from datetime import date, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from core import money
from subscriptions.cycle import Cycle, Span

# The weight of a whole month: the lengths of all months divide it.
_WHOLE_MONTH = 28 * 29 * 15 * 31


class Part(NamedTuple):
    month: date
    span: Span
    amount: int
    row: Any = None  # the accrual that it is a part of


Spread = Callable[[Span, int], list[Part]]


def by_days(span: Span, amount: int) -> list[Part]:
    edges = [span.start]
    while edges[-1] < span.end:
        edges.append(min(next_month(edges[-1]), span.end))
    pieces = [Span(start, end) for start, end in pairwise(edges)]
    return _parts(pieces, [piece.days for piece in pieces], amount)


def by_months(span: Span, amount: int) -> list[Part]:
    """An equal part for each month of service, in the calendar month where that one begins.

    Months count back from the end, so that an upgrade's parts fall together with those of its period.
    """
    ends_a_month = (span.end + timedelta(days=1)).day == 1
    grid = Cycle("month", 1, span.end, max(span.start.day, span.end.day) if ends_a_month else span.end.day)
    pieces, weights, day = [], [], span.start
    while day < span.end:
        whole = grid.around(day)
        pieces.append(Span(day, whole.end))
        weights.append(pieces[-1].days * _WHOLE_MONTH // whole.days)
        day = whole.end
    return _parts(pieces, weights, amount)


def next_month(day: date) -> date:
    """Its first day."""
    return date(day.year + day.month // 12, day.month % 12 + 1, 1)


def one_day(day: date) -> Span:
    return Span(day, day + timedelta(days=1))


def split(parts: list[Part], day: date) -> tuple[list[Part], list[Part]]:
    """What is before `day`, and the rest."""
    before, after = [], []
    for part in parts:
        if part.span.end <= day:
            before.append(part)
        elif part.span.start >= day:
            after.append(part)
        else:
            served = money.share(part.amount, (day - part.span.start).days, part.span.days)
            before.append(Part(part.month, Span(part.span.start, day), served, part.row))
            after.append(Part(part.month, Span(day, part.span.end), part.amount - served, part.row))
    return before, after


def take_off(amount: int, *groups: list[Part], otherwise_on: date) -> list[Part]:
    """Lower the first group evenly, as far as it goes, then the next. An upgrade to a plan with less VAT hands
    in more tax than it bills, so there both the VAT and what is taken off it are below zero."""
    left, sign = [], -1 if amount < 0 else 1
    for group in groups:
        amounts = [sign * part.amount for part in group]
        if (taken := min(sign * amount, sum(amounts))) > 0:
            kept = money.scale(amounts, sum(amounts) - taken)
            group = [part._replace(amount=sign * rest) for part, rest in zip(group, kept, strict=True)]
            amount -= sign * taken
        left += group
    return left + (by_days(one_day(otherwise_on), -amount) if amount else [])


def take_whole(amount: int, group: list[Part], others: list[Part], *, slack: int) -> list[Part] | None:
    """What is left if `amount` is the whole of `group` but for rounding. The odd kopecks stay in the month next to
    it: shared evenly, they would change a month whose act is signed, or make an act of their own."""
    odd = sum(part.amount for part in group) - amount
    if not (amount and group and others) or abs(odd) > slack:
        return None
    edge = min(others, key=lambda part: abs(part.span.start - group[0].span.start))
    taker = max((part for part in others if part.month == edge.month), key=lambda part: abs(part.amount))
    if abs(taker.amount) < abs(odd):
        return None
    return [part._replace(amount=part.amount + odd) if part is taker else part for part in others]


def _parts(pieces: list[Span], weights: list[int], amount: int) -> list[Part]:
    sign = -1 if amount < 0 else 1
    shares = money.scale(weights, abs(amount))
    return [
        Part(piece.start.replace(day=1), piece, sign * share)
        for piece, share in zip(pieces, shares, strict=True)
    ]
