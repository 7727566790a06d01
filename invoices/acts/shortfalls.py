"""No act can be for less than nothing at any rate of VAT, so such lines go to the acts that state their days.

A change of plan can hand in more than it bills, and a credit note can take back carried kopecks that an earlier act
has stated.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from core import money
from invoices.acts import items
from invoices.acts.drafts import Dating, Draft, Line, by, correction_of, original_of, sums


def place(
    found: dict[object, Draft],
    stated: list[Any],
    later: list[Line],
    upgrades: Container[UUID],
    dating: Dating,
) -> None:
    """`later` are the lines of periods that are not over, and `upgrades` the invoices that hand in days."""
    for key, draft in list(found.items()):
        if draft.corrects_id:
            _pass_on_excess(draft, found, stated, dating)
            continue
        for vat_rate, lines in by("vat_rate", draft.lines).items():
            if (short := -sums(lines)[0]) <= 0:
                continue
            draft.lines = [line for line in draft.lines if line.vat_rate != vat_rate]
            sales = _sales_of(lines, found, stated)
            if sum(sale.room for sale in sales) < short and _best_match(later, lines):
                # The act for those days is still to come, and these lines wait for it.
                continue
            if sales:
                _set_against(sales, lines, found, dating)
                continue
            # Days that no act here states were sold in another system. An act for other days stands.
            hands_in = min(lines, key=lambda line: line.amount).invoice_id in upgrades
            acted = [line for line in stated if line.vat_rate == vat_rate and line.amount > 0]
            latest = original_of(acted[-1]) if acted and not hands_in else None
            found[key, vat_rate] = replace(draft, corrects_id=latest, lines=lines)


class _Sale(NamedTuple):
    """An act that states days which are handed in: a new draft, or a line of one that is issued."""

    act: Any
    room: int
    match: tuple[int, bool, int]


def _sales_of(short: list[Line], found: dict[object, Draft], stated: list[Any]) -> list[_Sale]:
    """The best first: one that can bear all of these lines, which have one rate of VAT."""

    def room(lines: Iterable[Any]) -> int:
        return sum(line.amount for line in lines if line.vat_rate == short[0].vat_rate)

    issued = defaultdict[UUID, list[Any]](list)
    for line in stated:
        issued[original_of(line)].append(line)
    sales = []
    for pk, lines in issued.items():
        if match := _best_match(lines, short):
            sales.append(_Sale(lines[-1], room([*lines, *(found[pk].lines if pk in found else ())]), match))
    for draft in found.values():
        if not draft.corrects_id and (match := _best_match(draft.lines, short)):
            sales.append(_Sale(draft, room(draft.lines), match))
    sales = [sale for sale in reversed(sales) if sale.room > 0]
    return sorted(sales, key=lambda sale: (sale.room + room(short) >= 0, sale.match), reverse=True)


def _set_against(sales: list[_Sale], lines: list[Line], found: dict[object, Draft], dating: Dating) -> None:
    """What one act cannot bear goes to the next."""
    for sale in sales:
        draft = sale.act if isinstance(sale.act, Draft) else correction_of(found, sale.act, dating)
        over = -sums(lines)[0] - sale.room
        if over <= 0 or sale is sales[-1]:
            draft.lines += lines
            return
        borne, lines = _cut(lines, over)
        draft.lines += borne


def _pass_on_excess(draft: Draft, found: dict[object, Draft], stated: list[Any], dating: Dating) -> None:
    """A correction takes no more off its act than that states, if another act states the same days."""
    issued = by("vat_rate", (line for line in stated if original_of(line) == draft.corrects_id))
    for vat_rate, lines in by("vat_rate", draft.lines).items():
        if (over := min(-sums([*issued[vat_rate], *lines])[0], -sums(lines)[0])) > 0:
            borne, rest = _cut(lines, over)
            if sales := _sales_of(rest, found, stated):
                draft.lines = [line for line in draft.lines if line.vat_rate != vat_rate] + borne
                _set_against(sales, rest, found, dating)


def _cut(lines: list[Line], amount: int) -> tuple[list[Line], list[Line]]:
    """These lines of one rate, with `amount` taken out of the lowest, and a line for that."""
    lowest, *others = sorted(lines, key=lambda line: line.amount)
    rest = replace(lowest, amount=-amount, vat=-money.included_vat(amount, lowest.vat_rate))
    kept = replace(lowest, amount=lowest.amount + amount, vat=lowest.vat - rest.vat)
    return [line for line in (*others, kept) if line.amount or line.vat], [rest]


def _best_match(sold: Iterable[Any], short: list[Line]) -> tuple[int, bool, int] | None:
    """How well any of `sold` states days that `short` hands in: by the sum handed in, the item, and its own sum."""
    matches = (
        (-line.amount, one.item == line.item, one.amount)
        for one in sold
        for line in short
        if line.amount < 0 < one.amount and _is_for_same_days(one, line)
    )
    return max(matches, default=None)


def _is_for_same_days(sold: Any, line: Line) -> bool:
    if not (sold.vat_rate == line.vat_rate and sold.start and line.start and line.end):
        return False
    if sold.item == line.item or (items.is_plan(sold.item) and items.is_plan(line.item)):
        return bool(sold.start < line.end and line.start < sold.end)
    # An imported invoice states a plan's days under an item of its own.
    return bool(sold.start <= line.start and line.end <= sold.end and not items.is_usage(sold.item))
