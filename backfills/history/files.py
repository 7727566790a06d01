"""The history files as typed rows, with every fault that can be seen without locking a customer."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from backfills.history.cells import CellReader, read_number
from backfills.history.columns import INVOICE_COLUMNS, PAYMENT_COLUMNS, VAT_RATES
from backfills.numbering import COUNTABLE
from backfills.progress import Track
from backfills.subscriber_import.subscriber_file import LIMITS
from backfills.subscriber_import.values import Spelling
from backfills.tables.cells import BadCell, Cell, quote, read_text
from backfills.tables.headers import Column, Layout
from backfills.tables.reader import Table, read_table
from core import money
from core.files import UnreadableFile
from customers.models import Customer
from invoices.models import Invoice
from subscriptions.models import Plan

INVOICES, PAYMENTS = "Invoices", "Payments"
_LONGEST_PERIOD = timedelta(days=3660)
# An invoice of many lines, each rounded by itself, can be a few kopecks off its rate.
_VAT_TOLERANCE = 50


@dataclass(frozen=True, slots=True)
class InvoiceRow:
    """None stands for an empty cell."""

    row: int
    customer: Customer
    customer_id: str
    number: str
    issue_date: date
    total: int
    status: str
    due_date: date | None = None
    paid: int | None = None
    paid_on: date | None = None
    vat: str | None = None
    vat_amount: int | None = None
    description: str | None = None
    plan: Plan | None = None
    period_start: date | None = None
    period_end: date | None = None


@dataclass(frozen=True, slots=True)
class PaymentRow:
    row: int
    customer: Customer
    invoice: str
    date: date
    amount: int
    # Two real payments can be alike. This counts the earlier ones in the file, to tell them apart.
    twins_before: int
    reference: str = ""
    fee: int = 0
    gateway: str = ""
    gateway_payment_id: str = field(default="", repr=False)


@dataclass
class Findings:
    """Each is the file, the row (0 for the whole file) and the message."""

    errors: list[tuple[str, int, str]] = field(default_factory=list)
    warnings: list[tuple[str, int, str]] = field(default_factory=list)


@dataclass
class HistoryFiles:
    """Read the invoices first: payments may name them."""

    today: date
    spelling: Spelling
    track: Track
    findings: Findings = field(default_factory=Findings)
    invoices: list[InvoiceRow] = field(default_factory=list)
    payments: list[PaymentRow] = field(default_factory=list)
    # Whose each invoice number is, even if its row has faults.
    owners: dict[str, Customer] = field(default_factory=dict)

    def read_invoices(self, data: bytes, *, next_number: int) -> None:
        if not (table := self._table(INVOICES, data, INVOICE_COLUMNS)):
            return
        ids = _readable(table.cells("customer_id"), lambda cell: read_text(cell, max_length=100))
        reader = CellReader(
            table,
            INVOICE_COLUMNS,
            self.spelling,
            owner_column="customer_id",
            owners={one.external_id: one for one in Customer.objects.filter(external_id__in=ids)},
            stranger="is not a customer here: import the subscribers first, former ones as cancelled",
        )
        first_rows: dict[str, int] = {}
        for row in self.track(table.rows, "Checking"):
            values, problems = reader.read(row)
            problems += _invoice_conflicts(values, self.today)
            if number := values.get("number"):
                if (earlier := first_rows.setdefault(number, row.number)) != row.number:
                    problems.append(
                        f"number {quote(number)} is on row {earlier} too. Keep one row an invoice; if numbering "
                        "restarts every year, add the year, as in 2026/15."
                    )
                elif "customer" in values:
                    self.owners[number] = values["customer"]
            self.findings.errors += [(INVOICES, row.number, problem) for problem in problems]
            if not problems:
                self.invoices.append(InvoiceRow(row.number, **values))
        highest = max((int(number) for number in first_rows if re.match(COUNTABLE, number)), default=0)
        if highest >= next_number:
            clash = (
                f"number {highest} would be given again, since the next invoice here is {next_number}. "
                f"First run: set_invoice_number {highest + 1}"
            )
            self.findings.errors.append((INVOICES, first_rows[str(highest)], clash))
        if not table.header.known & {"vat", "vat_amount"}:
            no_vat = "There is no VAT column, so a row has its plan's rate, or else no VAT."
            self.findings.warnings.append((INVOICES, 0, no_vat))

    def read_payments(self, data: bytes) -> None:
        if not (table := self._table(PAYMENTS, data, PAYMENT_COLUMNS)):
            return
        numbers = _readable(table.cells("invoice"), read_number) - set(self.owners)
        earlier = Invoice.objects.filter(serial=None, number__in=numbers).select_related("customer")
        self.owners |= {invoice.number: invoice.customer for invoice in earlier.defer("seller", "buyer")}
        reader = CellReader(
            table,
            PAYMENT_COLUMNS,
            self.spelling,
            owner_column="invoice",
            owners=self.owners,
            stranger="is not in the invoice file, and was not imported before",
        )
        seen = Counter[tuple[str, date, int]]()
        for row in self.track(table.rows, "Checking"):
            values, problems = reader.read(row)
            problems += _in_the_future(values, self.today)
            if values.get("amount") == 0:
                problems.append("amount is zero.")
            elif values.get("fee", 0) > values.get("amount", money.MAX_AMOUNT):
                problems.append("fee is more than amount.")
            self.findings.errors += [(PAYMENTS, row.number, problem) for problem in problems]
            if not problems:
                likeness = (values["invoice"], values["date"], values["amount"])
                self.payments.append(PaymentRow(row.number, twins_before=seen[likeness], **values))
                seen[likeness] += 1

    def _table(self, file: str, data: bytes, columns: Sequence[Column]) -> Table | None:
        try:
            table = read_table(data, Layout(columns), LIMITS)
            if not table.rows and not table.errors:
                raise UnreadableFile("The file has a header and no rows below it.", row=table.header.row)
        except UnreadableFile as error:
            self.findings.errors.append((file, error.row or 0, str(error)))
            return None
        self.findings.errors += [(file, error.row or 0, error.message) for error in table.errors]
        if table.header.unknown:
            unknown = f"Columns not read: {', '.join(map(quote, table.header.unknown))}."
            self.findings.warnings.append((file, 0, unknown))
        self.findings.warnings += [(file, row, "Skipped as totals.") for row in table.total_rows]
        return table


def rate_of(vat_amount: int, total: int, stated: str | None) -> str | None:
    """The rate that gives this VAT: the stated one, or else the nearest."""

    def error(rate: str) -> int:
        return abs(money.included_vat(total, rate) - vat_amount)

    rate = stated or min(VAT_RATES, key=error)
    return rate if error(rate) <= (0 if rate in ("none", "0") else _VAT_TOLERANCE) else None


def _readable(cells: list[Cell], read: Callable[[Cell], str]) -> set[str]:
    texts = set()
    for cell in cells:
        with suppress(BadCell):
            texts.add(read(cell))
    return texts


def _in_the_future(values: dict[str, Any], today: date) -> Iterator[str]:
    for name in ("issue_date", "paid_on", "date"):
        if values.get(name, today) > today:
            yield f"{name} {values[name]} is in the future."


def _invoice_conflicts(values: dict[str, Any], today: date) -> Iterator[str]:
    yield from _in_the_future(values, today)
    if values.get("due_date", date.max) < values.get("issue_date", date.min):
        yield f"due_date {values['due_date']} is before issue_date {values['issue_date']}."
    start, end = values.get("period_start"), values.get("period_end")
    if start and end and not start <= end <= start + _LONGEST_PERIOD:
        yield f"period_end {end} is before period_start {start}, or over ten years after it."
    total, paid, status = values.get("total"), values.get("paid"), values.get("status")
    if total is None:
        return
    if paid is not None and paid > total:
        yield "paid is more than total. A customer's surplus goes in credit, in the subscriber file."
    elif paid is not None and ((status == "paid" and paid < total) or (status == "void" and paid)):
        yield f"status is {status}, but paid is {money.to_text(paid)} of {money.to_text(total)}."
    if "vat_amount" in values and not rate_of(values["vat_amount"], total, values.get("vat")):
        rate = "the rate in vat" if "vat" in values else "any one rate"
        yield f"vat_amount is not what {rate} gives. The total must include VAT."
