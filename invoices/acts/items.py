"""What an act's line is for: a key that stays the same from month to month, a name for 1C, and its wording."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from invoices.earnings import Earned
from invoices.models import Accrual

PLAN, METER, ONE_OFF = "plan", "meter", "once"
# All the lines of an act that version 0.1.0 showed, and those that correct it.
WHOLE_INVOICE = "invoice"
# Less than this is left by rounding, and is not worth a remark.
_NOTICEABLE = 100
_HANDED_IN = (Accrual.Reason.UNUSED, Accrual.Reason.RERATED)


class Item(NamedTuple):
    key: str
    name: str
    description: str


def of_plan(plan: Any) -> Item:
    name = f"{'Опция' if plan.is_add_on else 'Подписка'} «{plan.name}»"
    return Item(f"{PLAN}/{plan.id}", name, name)


def of_meter(meter: Any) -> Item:
    name = f"Потребление: {meter.name}"
    return Item(f"{METER}/{meter.pk}", name, name)


def one_off(place: int, description: str) -> Item:
    return Item(f"{ONE_OFF}/{place}", "Прочие услуги", description)


def is_plan(key: str) -> bool:
    return key.startswith(PLAN)


def is_usage(key: str) -> bool:
    return key.startswith(METER)


def in_catalogue(key: str) -> str:
    """One-off lines share one entry there, since each has a text of its own."""
    return ONE_OFF if key.startswith(ONE_OFF) else key


def wording(item: Item, pieces: Sequence[Earned], *, has_given_credit: bool) -> str:
    text, signs = item.description, {piece.charge.reason in _HANDED_IN for piece in pieces}
    quantities = {piece.charge.quantity for piece in pieces if piece.charge.reason not in _HANDED_IN}
    if item.key.startswith(PLAN) and len(quantities) == 1 and max(quantities) > 1:
        text += f" ({max(quantities)} шт.)"
    if True in signs:
        text += ", перерасчёт при изменении подписки" if False in signs else ", зачёт неиспользованных дней"
    if sum(piece.amount for piece in pieces if piece.is_kept) >= _NOTICEABLE:
        text += ", включая плату, не возвращаемую при досрочном прекращении"
    return text + (", со скидкой за счёт бонуса" if has_given_credit else "")
