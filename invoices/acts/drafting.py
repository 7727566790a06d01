"""Which acts a customer should be given now: what was earned on days that are over, less what acts have stated.

A company has acts for everything, and an individual for what was invoiced for a bank transfer. An obligation that
has an act goes on having them, in the same way, by month or by period, whatever is changed later.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, Q

from core import clock, money
from core.rows import one_of
from core.workdays import DAY
from customers.models import Customer
from invoices import accruals, earnings
from invoices.acts import items
from invoices.earnings import Earned
from invoices.models import Accrual, ActLine, Invoice, InvoiceLine
from invoices.spreading import next_month
from subscriptions.models import Meter, Plan, Subscription, UsagePeriod


class Part(NamedTuple):
    """Of an obligation: a calendar month of it or, by period, its usage or all the rest. Each rate of VAT is apart."""

    receivable_id: UUID
    month: date | None
    is_usage: bool
    vat_rate: str


@dataclass(frozen=True)
class Line:
    """The columns of an `ActLine`."""

    receivable_id: UUID
    invoice_id: UUID
    month: date | None
    item: str
    item_name: str
    description: str
    start: date | None
    end: date | None
    amount: int
    vat_rate: str
    vat: int
    quantity: int = 1


@dataclass
class Draft:
    issue_date: date
    corrects_id: UUID | None = None
    lines: list[Line] = field(default_factory=list)
    is_history: bool = False  # all of it had been served when its invoices were imported
    is_restated: bool = False  # a correction took back an earlier act for the same

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines)

    @property
    def vat(self) -> int:
        return sum(line.vat for line in self.lines)


class Dating(NamedTuple):
    today: date
    first_open: date

    def of_act(self, last_served: date) -> date:
        return last_served if last_served >= self.first_open else self._late_in(self.first_open)

    def of_correction(self, corrected: date, *, by_month: bool) -> date:
        """Revenue is restated in its own month until that is closed, and acts by month follow it there."""
        return self._late_in(max(corrected, self.first_open)) if by_month else self.today

    def _late_in(self, month: date) -> date:
        return min(next_month(month) - DAY, self.today)


class Sales:
    """What some customers were billed and what their acts say, loaded in a fixed number of queries."""

    def __init__(self, customer_ids: Collection[UUID]) -> None:
        def load(model: type[Model], fields: str, *which: Q) -> list[Any]:
            rows = model._default_manager.filter(one_of("customer_id", customer_ids), *which).order_by("pk")
            return list(rows.values_list(*fields.split(), named=True))

        invoices = (
            "id customer_id receivable_id receivable__reason receivable__opened_on status period_end "
            "by_transfer title serial issued_at customer__kind"
        )
        charges = (
            "id invoice_id subscription_id credit_note_id reverses_id reason booked_on start end amount vat vat_rate "
            "plan_id usage_period_id quantity"
        )
        stated = f"customer_id act_id act__corrects_id act__issue_date {' '.join(Line.__dataclass_fields__)}"
        self._invoices = _by("customer_id", load(Invoice, invoices))
        self._accruals = _by("invoice_id", accruals.uncancelled(load(Accrual, charges)))
        self.stated = _by("customer_id", load(ActLine, stated))
        self._one_offs = _by(
            "invoice_id", load(InvoiceLine, "invoice_id description", Q(kind=InvoiceLine.Kind.ONE_OFF))
        )
        self._ended = dict(load(Subscription, "id ended_on", Q(ended_on__isnull=False)))
        self._plans, self._meters = Plan.objects.in_bulk(), dict[UUID, Meter]()
        if any(row.usage_period_id for rows in self._accruals.values() for row in rows):
            meters = Meter.objects.in_bulk()
            self._meters = {pk: meters[meter_id] for pk, meter_id in load(UsagePeriod, "id meter_id")}

    def drafts(self, customer: Customer, dating: Dating, *, by_month: bool) -> tuple[list[Draft], date]:
        """By date, and the day on which there will next be one if nothing changes."""
        stated = defaultdict[Part, list[Any]](list)
        for line in self.stated[customer.id]:
            stated[_part(line)].append(line)
        wanted, later, next_day = dict[Part, list[Line]](), list[Line](), date.max
        for part, lines in self._wanted(customer, by_month).items():
            over_on = next_month(part.month) if part.month else _end(lines)
            if over_on <= dating.today:
                wanted[part] = lines
            else:
                later += [] if part.month else lines
                next_day = min(next_day, over_on)
        found: dict[object, Draft] = {}
        # By period, an upgrade that hands in days at another rate of VAT shares the act of those days.
        shared = {_end(lines) for lines in wanted.values() if _sums(lines)[0] < 0}
        for part in dict.fromkeys([*stated, *wanted]):
            if not (lines := _difference(wanted.get(part, []), stated[part])):
                continue
            if any(_sums(stated[part])):
                draft = _correction(found, stated[part][-1], dating)
            else:
                end = _end(wanted[part])
                day, owner = dating.of_act(end - DAY), None if end in shared else part.receivable_id
                draft = found.setdefault(part.month or (owner, part.is_usage, end), Draft(day))
                draft.issue_date = max(draft.issue_date, day)
                draft.is_restated |= bool(stated[part])
            draft.lines += lines
        self._place_shortfalls(found, self.stated[customer.id], later, dating)
        imported_on = {
            one.id: clock.day_of(one.issued_at) for one in self._invoices[customer.id] if one.serial is None
        }
        for draft in found.values():
            draft.is_history = not (draft.corrects_id or draft.is_restated) and all(
                line.end and line.end <= imported_on.get(line.invoice_id, date.min) for line in draft.lines
            )
        return sorted(found.values(), key=lambda draft: (draft.issue_date, not draft.corrects_id)), next_day

    def without_acts(self, customer: Customer) -> Iterator[tuple[Any, list[Earned]]]:
        """An individual's other invoices, each with its earnings."""
        covered, earned = self._covered(customer), self._earned(customer)
        return (
            (one, earned[one.id]) for one in self._invoices[customer.id] if one.receivable_id not in covered
        )

    def _place_shortfalls(
        self, found: dict[object, Draft], stated: list[Any], later: list[Line], dating: Dating
    ) -> None:
        """No act can be for less than nothing at any rate of VAT. A change of plan can hand in more than it bills,
        and a credit note can take back carried kopecks that an earlier act has stated."""
        for key, draft in list(found.items()):
            for vat_rate, lines in () if draft.corrects_id else _by("vat_rate", draft.lines).items():
                if (short := -_sums(lines)[0]) <= 0:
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
                rows = self._accruals[min(lines, key=lambda line: line.amount).invoice_id]
                hands_in = any(row.reason == Accrual.Reason.UNUSED for row in rows)
                acted = [line for line in stated if line.vat_rate == vat_rate and line.amount > 0]
                latest = _original(acted[-1]) if acted and not hands_in else None
                found[key, vat_rate] = replace(draft, corrects_id=latest, lines=lines)
            if not draft.lines:
                del found[key]

    def _covered(self, customer: Customer) -> set[UUID]:
        is_firm = customer.kind != Customer.Kind.PERSON
        asked = {one.receivable_id for one in self._invoices[customer.id] if is_firm or one.by_transfer}
        return asked | {line.receivable_id for line in self.stated[customer.id]}

    def _earned(self, customer: Customer) -> dict[UUID, list[Earned]]:
        return earnings.by_invoice(self._invoices[customer.id], self._accruals, self._ended)

    def _wanted(self, customer: Customer, by_month: bool) -> dict[Part, list[Line]]:
        covered, wanted = self._covered(customer), defaultdict[Part, list[Line]](list)
        first_lines = {line.receivable_id: line for line in reversed(self.stated[customer.id])}
        earned = self._earned(customer)
        for invoice in self._invoices[customer.id]:
            if invoice.receivable_id in covered:
                first = first_lines.get(invoice.receivable_id)
                monthly = first.month is not None if first else by_month
                for line in self._lines(invoice, earned[invoice.id], monthly):
                    if first and first.item == items.WHOLE_INVOICE:
                        line = replace(line, item=first.item, item_name=first.item_name)
                    wanted[_part(line)].append(line)
        return wanted

    def _lines(self, invoice: Any, earned: list[Earned], by_month: bool) -> Iterator[Line]:
        rows = self._accruals[invoice.id]
        named = self._items(invoice, rows)
        groups = defaultdict[tuple[date | None, items.Item, str], list[Earned]](list)
        for piece in earned:
            groups[piece.month if by_month else None, named[piece.charge.id], piece.charge.vat_rate].append(
                piece
            )
        has_given_credit = any(row.reason == Accrual.Reason.GIVEN for row in rows)
        for (month, item, vat_rate), pieces in groups.items():
            amount, vat = _sums(pieces)
            count = pieces[0].charge.quantity if item.key.startswith(items.ONE_OFF) else 1
            if amount or vat:
                yield Line(
                    receivable_id=invoice.receivable_id,
                    invoice_id=invoice.id,
                    month=month,
                    item=item.key,
                    item_name=item.name,
                    description=items.wording(item, pieces, has_given_credit=has_given_credit),
                    start=min(piece.span.start for piece in pieces),
                    end=max(piece.span.end for piece in pieces),
                    amount=amount,
                    vat_rate=vat_rate,
                    vat=vat,
                    quantity=count or 1,
                )

    def _items(self, invoice: Any, rows: list[Any]) -> dict[UUID, items.Item]:
        """A charge with neither a plan nor a meter takes the text of the invoice's line."""
        found, texts = {}, iter(self._one_offs[invoice.id])
        for place, row in enumerate(sorted(rows, key=lambda row: row.credit_note_id is not None)):
            if row.usage_period_id:
                found[row.id] = items.of_meter(self._meters[row.usage_period_id])
            elif row.plan_id:
                found[row.id] = items.of_plan(self._plans[row.plan_id])
            else:
                line = next(texts, None)
                found[row.id] = items.one_off(place, line.description if line else invoice.title)
        return found


def annulment(stated: Iterable[Any], act_id: UUID, dating: Dating) -> Draft | None:
    """The correction that takes back all that is left of an act, if anything is."""
    parts = defaultdict[Part, list[Any]](list)
    for line in stated:
        if act_id in (line.act_id, line.act__corrects_id):
            parts[_part(line)].append(line)
    found: dict[object, Draft] = {}
    for own in parts.values():
        if lines := _difference([], own):
            _correction(found, own[-1], dating).lines += lines
    return found.get(act_id)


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
        issued[_original(line)].append(line)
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
        draft = sale.act if isinstance(sale.act, Draft) else _correction(found, sale.act, dating)
        lowest, *others = sorted(lines, key=lambda line: line.amount)
        over = -_sums(lines)[0] - sale.room
        if over <= 0 or sale is sales[-1]:
            draft.lines += lines
            return
        rest = replace(lowest, amount=-over, vat=-money.included_vat(over, lowest.vat_rate))
        draft.lines += [*others, replace(lowest, amount=lowest.amount + over, vat=lowest.vat - rest.vat)]
        lines = [rest]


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


def _original(stated: Any) -> UUID:
    pk: UUID = stated.act__corrects_id or stated.act_id
    return pk


def _correction(found: dict[object, Draft], stated: Any, dating: Dating) -> Draft:
    act_id = _original(stated)
    day = dating.of_correction(stated.act__issue_date, by_month=stated.month is not None)
    return found.setdefault(act_id, Draft(day, act_id))


def _difference(wanted: list[Line], stated: list[Any]) -> list[Line]:
    """By item and VAT rate. Empty if the sums agree, as they do after an invoice is reissued."""
    if _sums(wanted) == _sums(stated):
        return []
    taken_back = [
        Line(
            **{name: getattr(row, name) for name in Line.__dataclass_fields__}
            | {"amount": -row.amount, "vat": -row.vat}
        )
        for row in stated
    ]
    found: dict[tuple[str, str], Line] = {}
    for line in (*wanted, *taken_back):
        if before := found.get(key := (line.item, line.vat_rate)):
            line = replace(before, amount=before.amount + line.amount, vat=before.vat + line.vat, quantity=1)
        found[key] = line
    return [line for line in found.values() if line.amount or line.vat]


def _part(line: Any) -> Part:
    # Version 0.1.0 shared a credit note among the rates in its own way.
    vat_rate = "" if line.item == items.WHOLE_INVOICE else line.vat_rate
    return Part(line.receivable_id, line.month, line.month is None and items.is_usage(line.item), vat_rate)


def _end(lines: Iterable[Line]) -> date:
    return max(line.end or date.min for line in lines)


def _sums(rows: Collection[Any]) -> tuple[int, int]:
    return sum(row.amount for row in rows), sum(row.vat for row in rows)


def _by(column: str, rows: Iterable[Any]) -> defaultdict[Any, list[Any]]:
    groups = defaultdict[Any, list[Any]](list)
    for row in rows:
        groups[getattr(row, column)].append(row)
    return groups
