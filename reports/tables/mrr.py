from dataclasses import replace

from django.utils.translation import gettext_lazy as _

from reports import months
from reports.journal.postings import PAST_DUE, Movement
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table, Term
from reports.tables import reading
from subscriptions.models import Plan, Subscription

_FIGURES = [
    *(Column(kind, label, drill={"part": kind}) for kind, label in Movement.choices),
    Column("mrr", _("MRR"), drill={"part": "mrr"}, is_total=True),
    Column(PAST_DUE, _("past-due MRR"), drill={"part": PAST_DUE}),
]
_PLAN = Column("plan", _("present plan"), Cell.TEXT)


def summary(query: Query) -> Table:
    rows = []
    so_far = replace(query, last=min(query.last, months.of(query.today)))
    for totals in reading.monthly_totals(so_far, [*Movement.values, PAST_DUE], until=query.today):
        moved = {kind: totals.moved[kind] for kind in Movement.values}
        mrr = sum(totals.at_end[kind] for kind in Movement.values)
        ends = {"opening": mrr - sum(moved.values()), "mrr": mrr, PAST_DUE: totals.at_end[PAST_DUE]}
        rows.append({**totals.heading, **moved, **ends})
    return Table([reading.MONTH, reading.CURRENCY, Column("opening", _("MRR at the start")), *_FIGURES], rows)


def present(query: Query) -> list[Row]:
    """A row for each currency that has subscriptions, even if they are all trials."""
    this_month = months.of(query.today)
    rows = {row["currency"]: row for row in summary(replace(query, first=this_month, last=this_month)).rows}
    for plan in Plan.objects.exclude(currency__in=rows):
        if plan.currency not in rows and Subscription.objects.filter(plan=plan).exists():
            rows[plan.currency] = {"currency": plan.currency, "mrr": 0, PAST_DUE: 0}
    return list(rows.values())


def drill_down(query: Query) -> Table:
    columns = [*reading.CUSTOMER, _PLAN, reading.CURRENCY, reading.AMOUNT]
    if query.part in ("mrr", PAST_DUE):
        kinds = Movement.values if query.part == "mrr" else [PAST_DUE]
        return Table(columns, reading.named(reading.balances(query, kinds, until=query.today), query))
    moves = reading.moves(query, [query.part] if query.part else Movement.values, until=query.today)
    rows = (
        {**row, "movement": Term(row["kind"], Movement(row["kind"]).label)}
        for row in reading.named(moves, query)
    )
    when = [Column("day", _("date"), Cell.DATE), Column("movement", _("movement"), Cell.TERM)]
    return Table([*when, *columns], rows)


def rows_total(query: Query) -> Row:
    if query.part in ("mrr", PAST_DUE):
        month = min(query.last, months.of(query.today))
        return {
            "amount": sum(row[query.part] for row in summary(replace(query, first=month, last=month)).rows)
        }
    kinds = [query.part] if query.part else Movement.values
    return {"amount": sum(row[kind] for row in summary(query).rows for kind in kinds)}


REPORT = Report(
    "mrr-movement",
    _("Recurring revenue"),
    _(
        "MRR is what active subscriptions pay a month, with add-ons and net of VAT and discounts. "
        "Trials, pauses and usage count as zero. "
        "Past due stands beside MRR, never in it, and becomes churn on suspension or cancellation."
    ),
    ["from", "to"],
    summary,
    drill_down,
    [Chart("month", ["mrr"], line=PAST_DUE), Chart("month", Movement.values)],
    rows_total,
    parts={column.key: column.label for column in _FIGURES},
)
