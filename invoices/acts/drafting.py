"""Which acts a customer should be given now: what was earned on days that are over, less what acts have stated.

A company has acts for everything, and an individual for what was invoiced for a bank transfer. An obligation that
has an act goes on having them, in the same way, by month or by period, whatever is changed later.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, Q

from core import clock
from core.rows import one_of
from core.workdays import DAY
from customers.models import Customer
from invoices import accruals, earnings
from invoices.acts import items, shortfalls
from invoices.acts.drafts import Dating, Draft, Line, by, correction_of, sums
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
        self._invoices = by("customer_id", load(Invoice, invoices))
        self._accruals = by("invoice_id", accruals.uncancelled(load(Accrual, charges)))
        self._upgrades = {
            pk
            for pk, rows in self._accruals.items()
            if any(row.reason == Accrual.Reason.UNUSED for row in rows)
        }
        self.stated = by("customer_id", load(ActLine, stated))
        self._one_offs = by(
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
        shared = {_end(lines) for lines in wanted.values() if sums(lines)[0] < 0}
        for part in dict.fromkeys([*stated, *wanted]):
            if not (lines := _difference(wanted.get(part, []), stated[part])):
                continue
            if any(sums(stated[part])):
                draft = correction_of(found, stated[part][-1], dating)
            else:
                end = _end(wanted[part])
                day, owner = dating.of_act(end - DAY), None if end in shared else part.receivable_id
                draft = found.setdefault(part.month or (owner, part.is_usage, end), Draft(day))
                draft.issue_date = max(draft.issue_date, day)
                draft.is_restated |= bool(stated[part])
            draft.lines += lines
        shortfalls.place(found, self.stated[customer.id], later, self._upgrades, dating)
        imported_on = {
            one.id: clock.day_of(one.issued_at) for one in self._invoices[customer.id] if one.serial is None
        }
        for draft in found.values():
            draft.is_history = not (draft.corrects_id or draft.is_restated) and all(
                line.end and line.end <= imported_on.get(line.invoice_id, date.min) for line in draft.lines
            )
        drafts = (draft for draft in found.values() if draft.lines)
        return sorted(drafts, key=lambda draft: (draft.issue_date, not draft.corrects_id)), next_day

    def without_acts(self, customer: Customer) -> Iterator[tuple[Any, list[Earned]]]:
        """An individual's other invoices, each with its earnings."""
        covered, earned = self._covered(customer), self._earned(customer)
        return (
            (one, earned[one.id]) for one in self._invoices[customer.id] if one.receivable_id not in covered
        )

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
            amount, vat = sums(pieces)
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
            correction_of(found, own[-1], dating).lines += lines
    return found.get(act_id)


def _difference(wanted: list[Line], stated: list[Any]) -> list[Line]:
    """By item and VAT rate. Empty if the sums agree, as they do after an invoice is reissued."""
    if sums(wanted) == sums(stated):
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
