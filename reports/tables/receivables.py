from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from django.db.models import Count, F, Q, QuerySet, Sum
from django.utils.translation import gettext_lazy as _

from reports.models import Debt
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table, Term
from reports.tables import reading

NOT_DUE = "not_due"
# Days late: above the first number, and up to the second.
_AGES = {
    Term(NOT_DUE, _("Not yet due")): (None, 0),
    Term("1_to_30", _("1–30 days")): (0, 30),
    Term("31_to_60", _("31–60 days")): (30, 60),
    Term("61_to_90", _("61–90 days")): (60, 90),
    Term("over_90", _("Over 90 days")): (90, None),
}
_SUMS = ("invoices", "served", "prepayments", "amount")
_SERVED = Column("served", _("owed for what was served"))
_PREPAYMENTS = Column("prepayments", _("prepayments asked for"))


def summary(query: Query) -> Table:
    sums: dict[str, Count | Sum] = {}
    for age in _AGES:
        sums[f"{age.code}_count"] = Count("pk", filter=_aged(query, age.code))
        sums[f"{age.code}_sum"] = Sum("balance", filter=_aged(query, age.code), default=0)
        sums[f"{age.code}_served"] = Sum("served", filter=_aged(query, age.code), default=0)
    rows: list[Row] = [
        {
            "age": age,
            "currency": found["currency"],
            "invoices": found[f"{age.code}_count"],
            "served": found[f"{age.code}_served"],
            "prepayments": found[f"{age.code}_sum"] - found[f"{age.code}_served"],
            "amount": found[f"{age.code}_sum"],
            "drill": {"part": age.code},
        }
        for found in _owed(query).values("currency").annotate(**sums).order_by("currency")
        for age in _AGES
    ]
    columns = [
        Column("age", _("days late"), Cell.TERM),
        reading.CURRENCY,
        Column("invoices", _("invoices"), Cell.COUNT),
        replace(_SERVED, is_total=True),
        _PREPAYMENTS,
        Column("amount", _("left to pay"), drill={}),
    ]
    return Table(columns, rows)


def drill_down(query: Query) -> Table:
    owed = _owed(query).filter(_aged(query, query.part)).order_by("due_date", "invoice_id")
    found = owed.values(
        "customer_id", "currency", "due_date", "served", subject=F("invoice_id"), amount=F("balance")
    )
    rows = (
        {
            **row,
            "prepayments": row["amount"] - row["served"],
            "days_late": max((query.as_of - row["due_date"]).days, 0),
        }
        for row in reading.named(found, query)
    )
    dates = [Column("due_date", _("due date"), Cell.DATE), Column("days_late", _("days late"), Cell.COUNT)]
    balance = Column("amount", _("left to pay"))
    return Table(
        [reading.INVOICE, *reading.CUSTOMER, *dates, reading.CURRENCY, _SERVED, _PREPAYMENTS, balance], rows
    )


def _owed(query: Query) -> QuerySet[Debt]:
    return Debt.objects.filter(reading.in_currency(query), since__lte=query.as_of, until__gt=query.as_of)


def _aged(query: Query, code: str) -> Q:
    above, up_to = next((days for age, days in _AGES.items() if age.code == code), (None, None))
    old_enough = Q() if above is None else Q(due_date__lt=query.as_of - timedelta(days=above))
    return old_enough if up_to is None else old_enough & Q(due_date__gte=query.as_of - timedelta(days=up_to))


def rows_total(query: Query) -> Row:
    return reading.added_up(reading.of_part(summary(query).rows, query), *_SUMS)


def totals(rows: Sequence[Row]) -> list[Row]:
    late = (row for row in rows if row["age"].code != NOT_DUE)
    return [reading.added_up(late, *_SUMS, label=_("all overdue")), reading.added_up(rows, *_SUMS)]


REPORT = Report(
    "receivables",
    _("Receivables"),
    _(
        "At the end of the day, VAT included. Only what was served is a debt in the books: days in arrears, usage and "
        "one-off invoices. An unpaid renewal is a prepayment. An unpaid first period or card upgrade is neither."
    ),
    ["as_of"],
    summary,
    drill_down,
    [Chart("age", ["served", "prepayments"])],
    rows_total,
    parts={age.code: age.label for age in _AGES},
    totals=totals,
)
