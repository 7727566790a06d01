"""Reads the cells of the history files, each by the rules of its column."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from django.utils import timezone

from backfills.history.columns import NO_VAT, STATUSES, VAT_RATES
from backfills.subscriber_import.plan_cells import PlanReader
from backfills.subscriber_import.values import PLACEHOLDERS, Spelling, read_gateway
from backfills.tables import currencies, numbers
from backfills.tables.cells import BadCell, Cell, fold, quote, read_identifier, read_text
from backfills.tables.dates import DateReader
from backfills.tables.headers import Column
from backfills.tables.reader import Row, Table
from customers.models import Customer
from invoices.one_off import LONGEST_TEXT
from payments import registry
from subscriptions.models import Plan

_DATES = ("issue_date", "due_date", "paid_on", "period_start", "period_end", "date")
_AMOUNTS = ("total", "paid", "vat_amount", "amount", "fee")
_RATE = re.compile(r"(?:ндс|vat)? ?(\d\d?(?:[.,]\d+)?) ?%?", re.IGNORECASE)
_NO_VAT = set(map(fold, NO_VAT))


class CellReader:
    """`owners` gives the customer for each value that the column `owner_column` may hold."""

    def __init__(
        self,
        table: Table,
        columns: Sequence[Column],
        spelling: Spelling,
        *,
        owner_column: str,
        owners: Mapping[str, Customer],
        stranger: str,
    ) -> None:
        self._header = table.header
        self._required = [column.name for column in columns if column.required]
        self._owner_column, self._owners, self._stranger = owner_column, owners, stranger
        self._mark = spelling.decimal_mark or numbers.prove_decimal_mark(table.cells(*_AMOUNTS))
        dates = DateReader(
            table.cells(*_DATES), order=spelling.date_order, zone=timezone.get_default_timezone()
        )
        self._readers: dict[str, Callable[[Cell], Any]] = {
            "number": read_number,
            "invoice": read_number,
            "customer_id": lambda cell: read_identifier(cell, max_length=100),
            "status": STATUSES.read,
            "currency": currencies.read_currency,
            "vat": _read_rate,
            "plan": PlanReader(list(Plan.objects.order_by("code"))).read,
            "description": lambda cell: read_text(cell, max_length=LONGEST_TEXT),
            "reference": lambda cell: read_text(cell, max_length=300),
            "gateway": lambda cell: read_gateway(cell, registry.names()),
            "gateway_payment_id": lambda cell: read_identifier(cell, max_length=200),
            **{
                name: partial(dates.read, in_utc=table.header.is_in_utc(table.header.title_of(name)))
                for name in _DATES
            },
        }

    def read(self, row: Row) -> tuple[dict[str, Any], list[str]]:
        """The values that are filled in and right, with the `customer`, and a message for each of the others."""
        cells = {
            name: cell
            for name, cell in row.cells.items()
            if name in self._required or not _is_blank(name, cell)
        }
        values: dict[str, Any] = {}
        problems = [f"{name} is empty." for name in self._required if name not in cells]
        # Amounts go last: they are in the customer's currency.
        for name in sorted(cells, key=lambda name: name in _AMOUNTS):
            try:
                if name in _AMOUNTS:
                    values[name] = self._read_amount(name, cells[name], values.get("customer"))
                else:
                    values[name] = self._readers[name](cells[name])
                if name == self._owner_column:
                    if values[name] not in self._owners:
                        raise BadCell(self._stranger)
                    values["customer"] = self._owners[values[name]]
            except BadCell as error:
                problems.append(f"{name} {quote(cells[name])} {error}.")
        currency, customer = values.pop("currency", None), values.get("customer")
        if currency and customer and currency != customer.currency:
            problems.append(f"currency is {currency}, but this customer is billed in {customer.currency}.")
        if (plan := values.get("plan")) and customer and plan.currency != customer.currency:
            problems.append(
                f"plan {plan.code} is priced in {plan.currency}, but this customer is billed in {customer.currency}."
            )
        return values, problems

    def _read_amount(self, name: str, cell: Cell, customer: Customer | None) -> int:
        currency, titled = customer.currency if customer else None, self._header.currencies[name]
        amount = numbers.read_amount(cell, decimal_mark=self._mark, currency=currency, titled=titled)
        if amount < 0:
            raise BadCell("is below zero: take refunds and credit notes off the invoice and its payments")
        return amount


def read_number(cell: Cell) -> str:
    number = read_identifier(cell, max_length=50).lstrip("№# ")
    if not re.search("[0-9]", number):
        raise BadCell("has no digits, so no bank transfer could be matched to it")
    return number


def _is_blank(name: str, cell: Cell) -> bool:
    return str(cell).lower() in PLACEHOLDERS and not (name == "vat" and fold(str(cell)) in _NO_VAT)


def _read_rate(cell: Cell) -> str:
    if fold(str(cell)) in _NO_VAT:
        return "none"
    if found := _RATE.fullmatch(str(cell)):
        percent = Decimal(found[1].replace(",", "."))
        # A cell formatted as a percentage holds 0.22.
        percent *= 100 if percent < 1 and "%" not in str(cell) else 1
        if (rate := f"{percent.normalize():f}") in VAT_RATES:
            return rate
    raise BadCell(
        f"is not a VAT rate ({', '.join(VAT_RATES)}). An amount of VAT goes in vat_amount (Сумма НДС)"
    )
