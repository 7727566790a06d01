from dataclasses import replace

from django.db.models import Case, F, When
from django.utils.translation import gettext_lazy as _

from reports.journal.postings import COUNTED
from reports.shapes import Chart, Column, Query, Report, Row, Table
from reports.tables import reading

_FIGURES = [
    Column("billed", _("billed, less credit notes"), drill={"part": "billed"}),
    Column("recognised", _("recognised"), drill={"part": "recognised"}, is_total=True),
    Column("deferred", _("deferred at the month's end"), drill={"part": "deferred"}),
]


def summary(query: Query) -> Table:
    rows = [
        {
            **totals.heading,
            "billed": totals.moved[COUNTED],
            "recognised": totals.moved[query.basis],
            "deferred": totals.at_end[COUNTED] - totals.at_end[query.basis],
        }
        for totals in reading.monthly_totals(query, [COUNTED, query.basis])
    ]
    return Table([reading.MONTH, reading.CURRENCY, *_FIGURES, reading.CLOSED], rows)


def drill_down(query: Query) -> Table:
    columns = [reading.INVOICE, *reading.CUSTOMER, reading.CURRENCY, reading.AMOUNT]
    if query.part == "deferred":
        signed = Case(When(kind=COUNTED, then=F("amount")), default=-F("amount"))
        return Table(
            columns, reading.named(reading.balances(query, [COUNTED, query.basis], value=signed), query)
        )
    found = reading.moves(query, [COUNTED if query.part == "billed" else query.basis])
    return Table([reading.MONTH, *columns], reading.named(found, query))


def rows_total(query: Query) -> Row:
    figure = query.part or "recognised"
    rows = summary(replace(query, first=query.last) if figure == "deferred" else query).rows
    return {"amount": sum(row[figure] for row in rows)}


REPORT = Report(
    "revenue",
    _("Revenue"),
    _(
        "Net of VAT. A prepaid invoice counts once it is paid; usage and other invoices count when issued. "
        "A deferred amount below zero was earned before its invoice counted."
    ),
    ["from", "to", "basis"],
    summary,
    drill_down,
    [Chart("month", ["recognised"], line="deferred")],
    rows_total,
    parts={"": _("recognised"), **{column.key: column.label for column in _FIGURES}},
)
