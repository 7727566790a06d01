"""Writing accruals and summing them. The only arithmetic is the part of a row that falls within some days."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import date
from fractions import Fraction
from typing import Any, TypeVar
from uuid import UUID

from core import money
from core.rows import layout
from core.workdays import DAY
from customers.batch import Account
from invoices import earnings
from invoices.acts import due
from invoices.lines import Line
from invoices.models import Accrual, CreditNote, Invoice, InvoiceLine
from subscriptions import catalogue
from subscriptions.cycle import Span
from subscriptions.rating import Rate

Reason = Accrual.Reason
A = TypeVar("A")

_RATE = [field.name for field in fields(Rate) if field.name not in ("plan", "add_ons")]
ALL_DAYS = Span(date.min, date.max)


def of_invoice(account: Account, invoice: Invoice) -> list[Accrual]:
    return uncancelled(account.find(Accrual, invoice_id=invoice.id))


def uncancelled(rows: Sequence[A]) -> list[A]:
    """Less the rows that were cancelled whole, and those that cancel them."""
    any_rows: Sequence[Any] = rows
    mirrors = [row for row in any_rows if row.reason in (Reason.VOID, Reason.MOVED)]
    gone = {pk for mirror in mirrors for pk in (mirror.id, mirror.reverses_id)}
    return [row for row in any_rows if row.id not in gone]


def worth(rows: Iterable[Accrual], days: Span, column: str = "amount") -> int:
    """What these rows come to for these days, rounded once."""
    exact = sum(
        (
            Fraction(getattr(row, column) * part.days, row.span.days)
            for row in rows
            if (part := row.span.within(days))
        ),
        Fraction(),
    )
    return money.share(exact.numerator, 1, exact.denominator)


def is_credited_unevenly(rows: Sequence[Accrual], reason: str = "") -> bool:
    """Whether an invoice's credit notes, with a new one for this `reason`, take more off one rate of VAT than off
    another. Days that are not served may be at 22%, say, and the usage billed beside them at none."""
    reasons = {reason, *(row.reason for row in rows)}
    has_several_rates = len({row.vat_rate for row in rows}) > 1
    return has_several_rates and Reason.UNSERVED in reasons and Reason.UNUSED not in reasons


def vat_in(rows: Sequence[Accrual], amount: int, days: Span) -> int:
    """The VAT in this much of what is left of these rows for these days."""
    left = worth(rows, days)
    return money.share(worth(rows, days, "vat"), min(amount, left), left) if left > 0 else 0


def columns_of(rate: Rate) -> dict[str, Any]:
    """A charge keeps its rate, field for field, so that `rebill` can tell whether that still holds."""
    return {
        "plan_id": rate.plan.id,
        "is_add_on": rate.plan.is_add_on,
        **{name: getattr(rate, name) for name in _RATE},
    }


def rate_of(account: Account, charge: Accrual) -> Rate:
    assert charge.plan_id
    return Rate(catalogue.plan(account, charge.plan_id), **{name: getattr(charge, name) for name in _RATE})


def accrue(
    account: Account,
    lines: Iterable[Line],
    *,
    subscription_id: UUID | None,
    invoice: Invoice | None,
    reason: str = Reason.CHARGE,
) -> None:
    """One row for each line, or for each of its weights. A line with no days belongs to the day of issue."""
    day = invoice.issue_date if invoice else account.today
    for line in lines:
        if line.kind == InvoiceLine.Kind.CARRIED:
            continue
        for days, amount, vat in _parts(line, line.days or Span(day, day + DAY)):
            account.add(
                Accrual(
                    subscription_id=subscription_id,
                    period_id=line.period_id,
                    usage_period_id=line.usage_period_id,
                    invoice_id=invoice.id if invoice else None,
                    reverses_id=line.reverses.id if line.reverses else None,
                    reason=Reason.UNUSED if line.reverses else reason,
                    booked_on=account.today,
                    start=days.start,
                    end=days.end,
                    amount=amount,
                    vat_rate=line.vat_rate,
                    vat=vat,
                    discounted=line.discounted,
                    **(columns_of(line.rate) if line.rate else {"quantity": line.quantity}),
                )
            )


def _parts(line: Line, days: Span) -> Iterable[tuple[Span, int, int]]:
    if not line.weights:
        return [(days, line.amount, line.vat)]
    spans, weights = zip(*line.weights, strict=True)
    return zip(spans, money.scale(weights, line.amount), money.scale(weights, line.vat), strict=True)


def repeat(account: Account, row: Accrual, **changes: Any) -> Accrual:
    columns = {name: vars(row)[name] for name in layout(Accrual).columns if name != "id"}
    return account.add(Accrual(**columns | changes))


def cancel(account: Account, rows: Iterable[Accrual], reason: str) -> None:
    due.look_again(account)
    for row in rows:
        repeat(
            account,
            row,
            reverses_id=row.id,
            reason=reason,
            booked_on=account.today,
            amount=-row.amount,
            vat=-row.vat,
            discounted=-row.discounted,
        )


def reverse(
    account: Account, stated: Sequence[Accrual], note: CreditNote, reason: str, days: Span
) -> list[Accrual]:
    """Share a credit note among its invoice's charges, by what each one added for `days`."""
    groups = defaultdict[object, list[Accrual]](list)
    for row in stated:
        if row.credit_note_id is None and row.span.within(days):
            # An upgrade's two lines for the same days count as one.
            groups[(row.period_id, row.add_on_id, row.span) if row.period_id else row.id].append(row)
    for rows in groups.values() if is_credited_unevenly(stated) else ():
        rows += [row for row in stated if row.reason == Reason.UNSERVED and _is_part_of(row, rows[0])]
    gaining = [rows for rows in groups.values() if worth(rows, days) > 0] or list(groups.values())[:1]
    weights = [max(worth(rows, days), 1) for rows in gaining]
    taxes = [max(sum(row.vat for row in rows), 0) for rows in gaining]
    amounts, vats = money.scale(weights, note.amount), money.scale(taxes if any(taxes) else weights, note.vat)
    if reason == Reason.WRITE_OFF:
        is_usage = [bool(rows[0].usage_period_id) for rows in gaining]
        amounts = earnings.written_off(stated, "amount", amounts, is_usage)
        vats = earnings.written_off(stated, "vat", vats, is_usage)
    written = []
    for rows, amount, vat in zip(gaining, amounts, vats, strict=True):
        charge = max(rows, key=lambda row: row.amount)
        part = charge.span.within(days)
        assert part
        own = repeat(
            account,
            charge,
            credit_note_id=note.id,
            reverses_id=charge.id,
            reason=reason,
            booked_on=account.today,
            start=part.start,
            end=part.end,
            amount=-amount,
            vat=-vat,
            discounted=0,
        )
        written.append(own)
    return written


def _is_part_of(row: Accrual, charge: Accrual) -> bool:
    is_same_item = (row.period_id, row.add_on_id) == (charge.period_id, charge.add_on_id)
    return is_same_item and bool(row.span.within(charge.span))
