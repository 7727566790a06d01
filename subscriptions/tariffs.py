"""What a quantity of one meter costs: an allowance, then graduated tiers. It is pure."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any, Self

from django.utils.translation import gettext as _

from core import money

MOST_METERS = 20
MOST_TIERS = 10
_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]{1,6}0*)?")


class BadTariff(ValueError):
    pass


@dataclass(frozen=True)
class Tier:
    up_to: Decimal | None  # counted from zero, the included units too
    unit_price: Decimal  # in whole currency units, VAT included


@dataclass(frozen=True)
class Tariff:
    included: Decimal
    tiers: tuple[Tier, ...]

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Self:
        tiers = (
            Tier(None if tier["up_to"] is None else Decimal(tier["up_to"]), Decimal(tier["unit_price"]))
            for tier in stored["tiers"]
        )
        return cls(Decimal(stored["included"]), tuple(tiers))

    def stored(self) -> dict[str, Any]:
        return {
            "included": plain(self.included),
            "tiers": [
                {
                    "up_to": None if tier.up_to is None else plain(tier.up_to),
                    "unit_price": price_text(tier.unit_price),
                }
                for tier in self.tiers
            ],
        }

    def steps(self, quantity: Decimal) -> list[tuple[Decimal, Decimal]]:
        """The units above the allowance that fall in each tier, with its price."""
        steps, reached = [], self.included
        for tier in self.tiers:
            top = quantity if tier.up_to is None else min(quantity, tier.up_to)
            if top > reached:
                steps.append((top - reached, tier.unit_price))
                reached = top
        return steps

    def cost(self, quantity: Decimal) -> int:
        """In minor units, rounded once."""
        exact = self._exact_cost(quantity)
        return money.share(exact.numerator, 100, exact.denominator)

    def is_ever_dearer_than(self, other: "Tariff") -> bool:
        """Both costs are straight between the corners of either, so only those need comparing."""
        corners = [one.included for one in (self, other)]
        corners += [tier.up_to for tier in (*self.tiers, *other.tiers) if tier.up_to is not None]
        return self.tiers[-1].unit_price > other.tiers[-1].unit_price or any(
            self._exact_cost(corner) > other._exact_cost(corner) for corner in corners
        )

    def _exact_cost(self, quantity: Decimal) -> Fraction:
        return sum((Fraction(units) * Fraction(price) for units, price in self.steps(quantity)), Fraction())


def quotation(meter: str, tariff: Tariff) -> str:
    """A meter's rates as consents and receivables store them: "calls 100 200=1.00 =0.50"."""
    tiers = (f"{tier['up_to'] or ''}={tier['unit_price']}" for tier in tariff.stored()["tiers"])
    return " ".join([meter, plain(tariff.included), *tiers])


def quotations(by_meter: Mapping[str, Tariff]) -> list[str]:
    return [quotation(meter, tariff) for meter, tariff in by_meter.items()]


def are_within(billed: Iterable[str], agreed: Iterable[str]) -> bool:
    """Whether each quotation that is billed costs no more, at any quantity, than one that was agreed to."""
    named = [_quoted(one) for one in agreed]
    return all(
        any(meter == code and not tariff.is_ever_dearer_than(other) for code, other in named)
        for meter, tariff in map(_quoted, billed)
    )


def _quoted(text: str) -> tuple[str, Tariff]:
    meter, included, *tiers = text.split()
    pairs = (tier.split("=") for tier in tiers)
    return meter, Tariff(
        Decimal(included), tuple(Tier(Decimal(end) if end else None, Decimal(price)) for end, price in pairs)
    )


def plain(number: Decimal) -> str:
    """With no exponent and no trailing zeros: "1500", "0.25"."""
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def price_text(price: Decimal) -> str:
    """With two decimals at least: "1.00", "0.0025"."""
    whole, _point, decimals = plain(price).partition(".")
    return f"{whole}.{decimals:0<2}"


def number(value: object) -> Decimal:
    """A quantity or a unit price, given as a number or as text."""
    text = str(value) if type(value) in (int, str) else ""
    if isinstance(value, float | Decimal) and abs((exact := Decimal(str(value))).adjusted()) < 30:
        text = f"{exact:f}"
    if not _NUMBER.fullmatch(text):
        raise BadTariff(_("Give a number from zero, with up to 15 digits and six decimals."))
    return Decimal(text)


def read(typed: object) -> dict[str, Tariff]:
    """Check a plan's `usage` as someone gave it. Returns its tariffs by the code of the meter."""
    if not isinstance(typed, list) or len(typed) > MOST_METERS:
        raise BadTariff(_("Give a list of up to %(most)s meters.") % {"most": MOST_METERS})
    found: dict[str, Tariff] = {}
    for one in typed:
        _require_keys(one, {"meter", "tiers"}, optional="included")
        if not isinstance(one["meter"], str) or one["meter"] in found:
            raise BadTariff(_("Name each meter once, by its code."))
        found[one["meter"]] = Tariff(number(one.get("included") or 0), _read_tiers(one["tiers"]))
    return found


def _read_tiers(typed: object) -> tuple[Tier, ...]:
    if not isinstance(typed, list) or not 0 < len(typed) <= MOST_TIERS:
        raise BadTariff(_("A meter has from 1 to %(most)s tiers.") % {"most": MOST_TIERS})
    tiers = []
    for one in typed:
        _require_keys(one, {"unit_price"}, optional="up_to")
        tiers.append(
            Tier(None if one.get("up_to") is None else number(one["up_to"]), number(one["unit_price"]))
        )
    *limits, last = (tier.up_to for tier in tiers)
    if last is not None or limits != sorted({limit for limit in limits if limit}):
        raise BadTariff(_("Each tier must end above the one before, and only the last has no end."))
    return tuple(tiers)


def _require_keys(typed: object, required: set[str], *, optional: str) -> None:
    if not (isinstance(typed, dict) and required <= typed.keys() <= {*required, optional}):
        raise BadTariff(
            _("These fields are expected: %(fields)s.") % {"fields": ", ".join([*sorted(required), optional])}
        )
