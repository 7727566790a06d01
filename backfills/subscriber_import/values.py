"""Reads the cells of the subscriber file, each by the rules of its column."""

import re
from calendar import monthrange
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.utils.translation import gettext as _
from stdnum import luhn

from backfills.subscriber_import.columns import COLLECTIONS, COLUMNS, KINDS, STATUSES, title
from backfills.subscriber_import.plan_cells import ItemReader
from backfills.tables import currencies, numbers
from backfills.tables.cells import BadCell, Cell, quote, read_identifier, read_text
from backfills.tables.dates import DateReader
from backfills.tables.reader import Row, Table
from customers import identifiers
from subscriptions.models import FOR_GOOD, MAX_QUANTITY, MOST_DISCOUNTED_PERIODS, Plan

_REQUIRED = [column.name for column in COLUMNS if column.required]
_DATES = ("paid_until", "cancel_on", "trial_ends", "consent_date", "paused_until")
_NULLS = {"null", "\\n"}
PLACEHOLDERS = _NULLS | {"-", "–", "—", "n/a", "none", "нет", "н/д"}
# A dash here could mean zero as well as "the default", and the two bill differently.
_NO_PLACEHOLDERS = {*_REQUIRED, "price", "quantity", "status", "collection"}
# In these columns "none" is an answer, which takes away what an earlier file gave.
_NONE_IS_SAID = ("add_ons", "discount_percent")
_NONE = {"none", "no", "нет", "без скидки"}
_FOREVER = {
    "forever",
    "permanent",
    "always",
    "unlimited",
    "∞",
    "навсегда",
    "бессрочно",
    "бессрочная",
    "всегда",
    "постоянно",
    "постоянная",
}
_PERIODS = re.compile(
    r"(.*?) ?(?:(?P<month>мес\w*|months?|mo)|(?P<year>года?|лет|years?)|период\w*|periods?)?\.?"
)
_MAY_HOLD_A_CARD = ("card_token", "card_last4")
_LAST4 = re.compile(r"(?:[\d ]*[*•xх][*•xх ]*(?=\d{4}$))?(\d{1,4})", re.ASCII | re.IGNORECASE)
_EXPIRIES = (
    re.compile(r"(?P<month>0?[1-9]|1[0-2]) ?[/.-] ?(?:20)?(?P<year>\d\d)", re.ASCII),
    re.compile(r"20(?P<year>\d\d)[/.-](?P<month>0?[1-9]|1[0-2])", re.ASCII),
)


@dataclass(frozen=True)
class Spelling:
    """What the operator says about a file whose own values do not settle it."""

    date_order: str | None = None
    decimal_mark: str | None = None


class ValueReader:
    def __init__(
        self,
        table: Table,
        *,
        plans: Sequence[Plan],
        gateways: Sequence[str],
        spelling: Spelling,
        zone: tzinfo,
    ) -> None:
        self._header = table.header
        self._dates = DateReader(table.cells(*_DATES), order=spelling.date_order, zone=zone)
        self._mark = spelling.decimal_mark or numbers.prove_decimal_mark(
            table.cells("price", "credit", "quantity")
        )
        items = ItemReader(plans)
        self._readers: dict[str, Callable[[Cell], Any]] = {
            "customer_id": _read_customer_id,
            "name": lambda cell: read_text(cell, max_length=300),
            "email": _read_email,
            "plan": items.read_base,
            "add_ons": items.read_add_ons,
            "discount_percent": self._read_percent,
            "collection": COLLECTIONS.read,
            "kind": KINDS.read,
            "inn": _read_inn,
            "kpp": _read_kpp,
            "address": lambda cell: read_text(cell, max_length=500),
            "contract": lambda cell: read_text(cell, max_length=200),
            "currency": currencies.read_currency,
            "manager": lambda cell: read_text(cell, max_length=150),
            "status": STATUSES.read,
            "quantity": lambda cell: self._read_count(cell, MAX_QUANTITY),
            "anchor_day": lambda cell: self._read_count(cell, 31),
            "gateway": lambda cell: read_gateway(cell, gateways),
            "card_token": _read_token,
            "card_last4": _read_last4,
            "card_expires": self._read_expiry,
            "gateway_customer": lambda cell: read_identifier(cell, max_length=200),
            **{name: self._date_reader(name) for name in _DATES},
        }

    def read(self, row: Row) -> tuple[dict[str, Any], list[str]]:
        """The values of the cells that are filled in and right, and a message for each of the others."""
        cells = {name: cell for name, cell in row.cells.items() if not _stands_for_nothing(name, cell)}
        values: dict[str, Any] = {}
        problems = [
            (_("%(name)s is empty.") % {"name": title(name)}) for name in _REQUIRED if name not in cells
        ]
        # Amounts and periods go last: they are in the plan's currency and interval.
        for name in sorted(cells, key=lambda name: name not in self._readers):
            try:
                if name in self._readers:
                    values[name] = self._readers[name](cells[name])
                elif name == "discount_periods":
                    values[name] = self._read_periods(cells[name], values.get("plan"))
                else:
                    values[name] = self._read_amount(name, cells[name], values.get("plan"))
            except BadCell as error:
                problems.append(fault_of(name, cells[name], error))
        currency, plan = values.pop("currency", None), values.get("plan")
        if currency and plan and currency != plan.currency:
            problems.append(
                _("currency is %(currency)s, but the plan %(code)s is priced in %(other_currency)s.")
                % {"currency": currency, "code": plan.code, "other_currency": plan.currency}
            )
        if values.get("discount_periods") and "discount_percent" not in cells:
            problems.append(_("discount_periods is given with no discount_percent."))
        return values, problems

    def _date_reader(self, name: str) -> Callable[[Cell], date]:
        in_utc = self._header.is_in_utc(self._header.title_of(name))
        return lambda cell: self._dates.read(cell, in_utc=in_utc)

    def _read_expiry(self, cell: Cell) -> date:
        """The first day of the card's last month."""
        if found := next(filter(None, (form.fullmatch(str(cell)) for form in _EXPIRIES)), None):
            return date(2000 + int(found["year"]), int(found["month"]), 1)
        with suppress(BadCell):
            day = self._dates.read(cell)
            # A spreadsheet reads 12/27 as 27 December of this year.
            if day.day in (1, monthrange(day.year, day.month)[1]):
                return day.replace(day=1)
        raise BadCell(_("is not a month and year: write it like 12/2027, in a column formatted as text"))

    def _read_count(self, cell: Cell, most: int) -> int:
        return numbers.read_whole(cell, decimal_mark=self._mark, least=1, most=most)

    def _read_percent(self, cell: Cell) -> int:
        if str(cell).lower() in _NONE:
            return 0
        in_money = isinstance(cell, currencies.Priced) or currencies.split_currency(str(cell))[1]
        if in_money or self._header.currencies["discount_percent"]:
            raise BadCell(_("is money, not a percent: give the lower price in the price column instead"))
        # People write a discount as -10% too.
        number = cell.strip("-−–% ") if isinstance(cell, str) else cell
        try:
            return numbers.read_whole(number, decimal_mark=self._mark, least=0, most=100)
        except BadCell as error:
            raise BadCell(
                _("%(error)s: write it like 15%%, or give the lower price in the price column")
                % {"error": error}
            ) from None

    def _read_periods(self, cell: Cell, plan: Plan | None) -> int:
        if (text := str(cell).lower()) in _FOREVER:
            return FOR_GOOD
        if isinstance(cell, str) and (found := _PERIODS.fullmatch(text)):
            cell, unit = found[1], found.lastgroup
            if unit and plan and (plan.interval, plan.interval_count) != (unit, 1):
                raise BadCell(
                    _("is in %(unit)ss, but a period of %(code)s is not one %(unit)s: count periods")
                    % {"unit": unit, "code": plan.code}
                )
        return numbers.read_whole(cell, decimal_mark=self._mark, least=0, most=MOST_DISCOUNTED_PERIODS)

    def _read_amount(self, name: str, cell: Cell, plan: Plan | None) -> int:
        currency, titled = plan.currency if plan else None, self._header.currencies[name]
        amount = numbers.read_amount(cell, decimal_mark=self._mark, currency=currency, titled=titled)
        if amount < 0:
            raise BadCell(_("is below zero (a debt is shown by a paid_until in the past)"))
        return amount


def fault_of(name: str, cell: Cell, error: BadCell) -> str:
    shown = title(name) if name in _MAY_HOLD_A_CARD else f"{title(name)} {quote(cell)}"
    return _("%(cell)s %(fault)s.") % {"cell": shown, "fault": error}


def read_gateway(cell: Cell, gateways: Sequence[str]) -> str:
    for name in gateways:
        if name.casefold() == str(cell).casefold():
            return name
    raise BadCell(
        _("is not a gateway set up here (%(listed)s)")
        % {"listed": ", ".join(gateways) or _("there are none")}
    )


def _stands_for_nothing(name: str, cell: Cell) -> bool:
    if name in _NONE_IS_SAID and str(cell).lower() in _NONE:
        return False
    return str(cell).lower() in (_NULLS if name in _NO_PLACEHOLDERS else PLACEHOLDERS)


def _read_customer_id(cell: Cell) -> str:
    customer_id = read_identifier(cell, max_length=100)
    try:
        identifiers.validate_customer_id(customer_id)
    except ValidationError as error:
        raise BadCell((_("is not valid. %(why)s") % {"why": error.messages[0]}).rstrip(".")) from None
    return customer_id


def _read_email(cell: Cell) -> str:
    address = read_text(cell, max_length=254).removeprefix("mailto:")
    try:
        validate_email(address)
    except ValidationError:
        cause = _("holds more than one address") if address.count("@") > 1 else _("is not an email address")
        raise BadCell(cause) from None
    return address


def _read_inn(cell: Cell) -> str:
    return _validated(numbers.read_digits(cell), identifiers.validate_inn)


def _read_kpp(cell: Cell) -> str:
    text = str(cell).upper()
    # Accounting programs write 0 for sole traders, who have no KPP.
    if text == "0":
        return ""
    is_lettered = text.isalnum() and not text.isdigit()
    return _validated(text if is_lettered else numbers.read_digits(cell), identifiers.validate_kpp)


def _validated(code: str, validate: Callable[[str], None]) -> str:
    try:
        validate(code)
    except ValidationError as error:
        try:
            validate(f"0{code}")
        except ValidationError:
            raise BadCell((_("is not valid. %(why)s") % {"why": error.messages[0]}).rstrip(".")) from None
        raise BadCell(
            _(
                "is a digit short: a spreadsheet may have dropped the leading zero of 0%(code)s. Format "
                "the column as text and retype it"
            )
            % {"code": code}
        ) from None
    return code


def _read_token(cell: Cell) -> str:
    token = read_identifier(cell, max_length=500)
    digits = token.replace(" ", "")
    if "*" in token or (len(digits) == 16 and digits.isdigit() and luhn.is_valid(digits)):
        raise BadCell(_("looks like a card number: only the gateway's token for the card belongs here"))
    return token


def _read_last4(cell: Cell) -> str:
    if not (found := _LAST4.fullmatch(str(cell))):
        raise BadCell(_("must be the card's last four digits, and no more of its number"))
    # A spreadsheet drops leading zeros.
    return found[1].zfill(4)
