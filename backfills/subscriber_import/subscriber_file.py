"""The subscriber file as typed rows, with every fault that can be seen without the customers' records."""

from calendar import monthrange
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from backfills.progress import Track, silently
from backfills.subscriber_import import source
from backfills.subscriber_import.columns import title
from backfills.subscriber_import.source import Choices
from backfills.subscriber_import.values import ValueReader
from backfills.tables.cells import quote
from backfills.tables.reader import RowError, Table
from backfills.tables.sheets import Limits
from subscriptions.models import Plan

LIMITS = Limits()
# These describe the customer, so any one of a customer's rows may give them.
DETAILS = ("name", "email", "kind", "inn", "kpp", "address", "contract")
CUSTOMER_COLUMNS = (*DETAILS, "manager", "credit")
CARD_COLUMNS = ("gateway", "card_token", "gateway_customer", "card_last4", "card_expires", "consent_date")


@dataclass(frozen=True, slots=True)
class SubscriberRow:
    """None stands for an empty cell."""

    number: int
    customer_id: str
    name: str
    email: str
    plan: Plan
    paid_until: date
    # The columns filled in on this very row; the others may come from the customer's other rows.
    filled: frozenset[str]
    collection: str | None = None
    kind: str | None = None
    inn: str | None = None
    kpp: str | None = None
    address: str | None = None
    contract: str | None = None
    manager: str | None = None
    status: str | None = None
    cancel_on: date | None = None
    trial_ends: date | None = None
    credit: int | None = None
    price: int | None = None
    quantity: int | None = None
    add_ons: dict[Plan, int] | None = None
    discount_percent: int | None = None
    discount_periods: int | None = None
    paused_until: date | None = None
    anchor_day: int | None = None
    gateway: str | None = None
    card_token: str | None = field(default=None, repr=False)
    gateway_customer: str | None = None
    card_last4: str | None = None
    card_expires: date | None = None
    consent_date: date | None = None

    @property
    def state(self) -> str:
        """The status that the row gives, or else the one that its dates imply."""
        return self.status or ("trialing" if self.trial_ends == self.paid_until else "active")

    @property
    def ends_on(self) -> date | None:
        """Never before the paid time is over, unless it has ended already."""
        if self.status == "cancelled" or not (self.cancel_on or self.status == "cancelling"):
            return self.cancel_on
        return max(self.cancel_on or self.paid_until, self.paid_until)


@dataclass
class SubscriberFile:
    # Each customer's rows, all of which carry the same customer and card columns.
    customers: dict[str, list[SubscriberRow]] = field(default_factory=dict)
    errors: list[RowError] = field(default_factory=list)
    warnings: list[RowError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def parse(
    data: bytes,
    *,
    plans: Sequence[Plan],
    gateways: Sequence[str],
    choices: Choices,
    limits: Limits,
    now: datetime,
    track: Track = silently,
) -> SubscriberFile:
    """Raises `UnreadableFile` if there is no table to look at."""
    read = source.read(data, choices, plans, limits)
    table, spelling = read.table, choices.spelling
    file = SubscriberFile(
        errors=[*table.errors, *_lost_zeros(table)], warnings=read.warnings, notes=list(_notes(table))
    )
    zone = timezone.get_default_timezone()
    reader = ValueReader(table, plans=plans, gateways=gateways, spelling=spelling, zone=zone)
    by_customer = defaultdict(list)
    for row in track(table.rows, "Checking"):
        values, problems = reader.read(row)
        problems += _date_conflicts(values, now.date())
        file.errors += [RowError(row.number, problem) for problem in problems]
        if "customer_id" in values:
            by_customer[values["customer_id"]].append((row.number, values, not problems))
    for customer_id, entries in by_customer.items():
        numbered = [(number, values) for number, values, _is_sound in entries]
        shared, conflicts = _agree(numbered)
        conflicts += _repeats(numbered)
        file.errors += conflicts
        if not conflicts and all(is_sound for _number, _values, is_sound in entries):
            rows = [
                SubscriberRow(number, filled=frozenset(values), **(values | shared))
                for number, values in numbered
            ]
            if rows[0].card_token and not rows[0].gateway and len(gateways) == 1:
                rows = [replace(row, gateway=gateways[0]) for row in rows]
            file.errors += [RowError(rows[0].number, problem) for problem in _customer_conflicts(rows[0])]
            file.customers[customer_id] = rows
    return file


def about_customer(rows: Sequence[SubscriberRow]) -> SubscriberRow:
    """What these rows say about their customer, less what stands only on the customer's other rows."""
    filled = {"gateway"}.union(*(row.filled for row in rows))
    unsaid: dict[str, Any] = dict.fromkeys({*CUSTOMER_COLUMNS, *CARD_COLUMNS} - filled)
    return replace(rows[0], **unsaid)


def falls_on(anchor_day: int, day: date) -> bool:
    return min(anchor_day, monthrange(day.year, day.month)[1]) == day.day


def _date_conflicts(values: dict[str, Any], today: date) -> Iterator[str]:
    if values.get("consent_date", today) > today:
        yield (
            _("consent_date %(consent_date)s is in the future.") % {"consent_date": values["consent_date"]}
        )
    if not (paid_until := values.get("paid_until")):
        return
    anchor_day, status, trial_ends = map(values.get, ("anchor_day", "status", "trial_ends"))
    if anchor_day and not falls_on(anchor_day, paid_until):
        yield (
            _(
                "anchor_day %(anchor_day)s does not fit paid_until %(paid_until)s, which is the next "
                "renewal date."
            )
            % {"anchor_day": anchor_day, "paid_until": paid_until}
        )
    if trial_ends and trial_ends != paid_until and (status == "trialing" or trial_ends > paid_until):
        yield (
            _(
                "trial_ends %(trial_ends)s is not paid_until %(paid_until)s: a trial ends on the first "
                "renewal date."
            )
            % {"trial_ends": trial_ends, "paid_until": paid_until}
        )
    yield from _pause_conflicts(values, paid_until)
    is_prepaid = status != "cancelled" and values.get("collection") != "postpaid"
    if is_prepaid and values.get("cancel_on", paid_until) > paid_until:
        yield (
            _(
                "cancel_on %(cancel_on)s is after paid_until %(paid_until)s: a subscription that is "
                "being cancelled ends with its paid time. Make the dates equal, or leave cancel_on empty."
            )
            % {"cancel_on": values["cancel_on"], "paid_until": paid_until}
        )


def _pause_conflicts(values: dict[str, Any], paid_until: date) -> Iterator[str]:
    """A pause that ended by `paid_until` is only history."""
    status, until = values.get("status"), values.get("paused_until")
    if status == "paused" and not (until and until > paid_until):
        yield (
            _(
                "status is paused, so paused_until must give the day it resumes, after paid_until. A "
                "pause with no end comes in as suspended."
            )
        )
    elif until and until > paid_until and status != "cancelled":
        in_trial = values.get("trial_ends") == paid_until and not status
        if status not in (None, "active", "paused") or in_trial or "cancel_on" in values:
            yield _(
                "paused_until is given, but only a paid-up subscription that is not ending can be paused."
            )


def _agree(rows: list[tuple[int, dict[str, Any]]]) -> tuple[dict[str, Any], list[RowError]]:
    """What one customer's rows say about the customer, and where they contradict each other."""
    first: dict[str, tuple[int, Any]] = {}
    errors = []
    for number, values in rows:
        said = {name: values[name] for name in (*CUSTOMER_COLUMNS, *CARD_COLUMNS) if values.get(name)}
        if "plan" in values:
            said["currency"] = values["plan"].currency
        for name, value in said.items():
            earlier_row, earlier = first.setdefault(name, (number, value))
            same: Callable[[Any], str] = str if name in CARD_COLUMNS else lambda one: str(one).casefold()
            if same(earlier) != same(value):
                customer = quote(values["customer_id"])
                errors.append(
                    RowError(
                        number,
                        (
                            _("%(name)s differs from row %(earlier_row)s, also of %(customer)s.")
                            % {
                                "name": _("the plan's currency") if name == "currency" else title(name),
                                "earlier_row": earlier_row,
                                "customer": customer,
                            }
                        ),
                    )
                )
    return {name: first[name][1] for name in (*CUSTOMER_COLUMNS, *CARD_COLUMNS) if name in first}, errors


def _repeats(rows: list[tuple[int, dict[str, Any]]]) -> Iterator[RowError]:
    seen: dict[str, int] = {}
    for number, values in rows:
        if "plan" in values and (earlier := seen.setdefault(values["plan"].code, number)) != number:
            yield RowError(
                number,
                (
                    _(
                        "Duplicate of row %(earlier)s: customer %(customer_id)s is on the plan %(code)s twice. "
                        "Keep one row; several seats go in quantity."
                    )
                    % {
                        "earlier": earlier,
                        "customer_id": quote(values["customer_id"]),
                        "code": values["plan"].code,
                    }
                ),
            )


def _customer_conflicts(row: SubscriberRow) -> Iterator[str]:
    if row.card_token and not row.gateway:
        yield _("gateway is empty: name the gateway that issued card_token.")
    if row.kpp and len(row.inn or "") == 12:
        yield _("kpp is given with a 12-digit INN, but people and sole traders have no KPP.")


def _lost_zeros(table: Table) -> Iterator[RowError]:
    """Ids that a workbook holds as numbers, among others that it holds as text padded with zeros."""
    ids = table.cells("customer_id")
    padded = next((one for one in ids if isinstance(one, str) and one.isdigit() and one[0] == "0"), "")
    for row in table.rows:
        cell = row.cells.get("customer_id")
        if isinstance(cell, int) and len(str(cell)) < len(padded):
            yield RowError(
                row.number,
                (
                    _(
                        "customer_id %(cell)s is stored as a number, among ids like %(padded)s, and may have "
                        "lost leading zeros. Format the column as text and retype it."
                    )
                    % {"cell": cell, "padded": quote(padded)}
                ),
            )


def _notes(table: Table) -> Iterator[str]:
    if export := table.header.export:
        yield _("Read as an export from %(system)s.") % {"system": export.system}
        if "card_token" not in table.header.known and not table.cells("card_token"):
            yield _(
                "It holds no saved cards, so these customers will get a payment link, and can save a card there."
            )
    elif table.header.unknown:
        yield (_("Columns not read: %(listed)s.") % {"listed": ", ".join(map(quote, table.header.unknown))})
    if table.total_rows:
        yield (_("Skipped as totals: row %(listed)s.") % {"listed": ", ".join(map(str, table.total_rows))})
    if any(isinstance(cell, int) for cell in table.cells("customer_id")):
        yield _("The workbook holds customer ids as numbers, so any leading zeros that they had are lost.")
