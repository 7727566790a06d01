"""Whether dunning works: what became of the invoices that fell overdue in some months."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from django.db import models
from django.db.models import Count, F, QuerySet, Sum
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dunning.models import PolicyVersion
from payments.models.cards import DECLINE_CHOICES
from reports import months
from reports.models import Chase
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table, Term
from reports.tables import reading

NONE = "none"


class Split(models.TextChoices):
    POLICY = "policy", _("Policy version")
    STEP = "step", _("Last notice sent")
    DECLINE = "decline", _("First decline")
    GATEWAY = "gateway", _("Gateway that declined")


_FIELDS: dict[str, str] = {
    Split.POLICY: "version_id",
    Split.STEP: "last_step",
    Split.DECLINE: "decline",
    Split.GATEWAY: "gateway",
}
_OUTCOMES: dict[str, Any] = {
    Chase.Outcome.RECOVERED: _("Recovered"),
    Chase.Outcome.LOST: _("Not recovered"),
    Chase.Outcome.OPEN: _("Still chased"),
}
_MONEY = [
    reading.CURRENCY,
    Column("at_risk", _("amount overdue")),
    Column("collected", _("amount collected")),
]


def summary(query: Query) -> Table:
    counts: dict[tuple[str, Any], Counter[str]] = defaultdict(Counter)
    groups = _chases(query).values_list("currency", _FIELDS[query.by], "outcome")
    for currency, value, outcome, count, at_risk, collected in groups.annotate(
        Count("pk"), Sum("at_risk"), Sum("recovered")
    ):
        counts[currency, value].update(
            {outcome: count, "overdue": count, "at_risk": at_risk, "collected": collected}
        )
    name, rows = _namer(query.by), list[dict[str, Any]]()
    for (currency, value), tally in counts.items():
        reached = tally["overdue"]
        if query.by == Split.STEP:
            # Whoever got a later notice was not won back by this one.
            reached = sum(
                later["overdue"]
                for (its, step), later in counts.items()
                if its == currency and _rank(step) >= _rank(value)
            )
        rows.append(
            {
                **{key: tally[key] for key in (*_OUTCOMES, "overdue", "at_risk", "collected")},
                "group": name(value),
                "currency": currency,
                "reached": reached,
                "share": reading.percent(tally[Chase.Outcome.RECOVERED], reached),
                "share_of_amount": reading.percent(tally["collected"], tally["at_risk"]),
                "drill": {"part": name(value).code},
                "order": (currency, _rank(value) if query.by == Split.STEP else -reached, name(value).code),
            }
        )
    columns = [
        Column("group", Split(query.by).label, Cell.TERM),
        *([Column("reached", _("got this far"), Cell.COUNT)] if query.by == Split.STEP else []),
        Column("overdue", _("overdue invoices"), Cell.COUNT, drill={}),
        *(Column(key, label, Cell.COUNT) for key, label in _OUTCOMES.items()),
        Column("share", _("share recovered"), Cell.PERCENT, is_total=True),
        *_MONEY,
        Column("share_of_amount", _("share of the amount"), Cell.PERCENT),
    ]
    return Table(columns, sorted(rows, key=lambda row: row["order"]))


def drill_down(query: Query) -> Table:
    chases, field, name = _chases(query), _FIELDS[query.by], _namer(query.by)
    if query.part:
        values = [
            value
            for value in chases.values_list(field, flat=True).distinct()
            if name(value).code == query.part
        ]
        chases = chases.filter(**{field: values[0]}) if values else chases.none()
    found = chases.order_by("started_on", "invoice_id").values(
        "customer_id",
        "currency",
        "started_on",
        "outcome",
        "at_risk",
        field,
        subject=F("invoice_id"),
        collected=F("recovered"),
    )
    rows = (
        {**row, "group": name(row[field]), "outcome": Term(row["outcome"], _OUTCOMES[row["outcome"]])}
        for row in reading.named(found, query)
    )
    story = [
        Column("started_on", _("overdue since"), Cell.DATE),
        Column("group", Split(query.by).label, Cell.TERM),
        Column("outcome", _("outcome"), Cell.TERM),
    ]
    return Table([reading.INVOICE, *reading.CUSTOMER, *story, *_MONEY], rows)


def _chases(query: Query) -> QuerySet[Chase]:
    started = {"started_on__gte": query.first, "started_on__lt": months.shift(query.last, 1)}
    return Chase.objects.filter(reading.in_currency(query), **started)


def _rank(step: int | None) -> int:
    return -1 if step is None else step


def _namer(by: str) -> Callable[[Any], Term]:
    versions = PolicyVersion.objects.select_related("policy").in_bulk() if by == Split.POLICY else {}

    def name(value: Any) -> Term:
        if value in (None, ""):
            absent = {Split.POLICY: _("No policy"), Split.STEP: _("Before any notice")}
            return Term(NONE, absent.get(Split(by), _("No charge was declined")))
        if by == Split.POLICY:
            return Term(f"{versions[value].policy.code}/{versions[value].number}", str(versions[value]))
        if by == Split.STEP:
            return Term(str(value), gettext("Notice of day %(day)s") % {"day": value})
        return Term(value, dict(DECLINE_CHOICES).get(value, value) if by == Split.DECLINE else value)

    return name


def rows_total(query: Query) -> Row:
    return reading.added_up(reading.of_part(summary(query).rows, query), "at_risk", "collected")


def totals(rows: Sequence[Row]) -> list[Row]:
    total = reading.added_up(rows, *_OUTCOMES, "overdue", "at_risk", "collected")
    total["share"] = reading.percent(total[Chase.Outcome.RECOVERED], total["overdue"])
    total["share_of_amount"] = reading.percent(total["collected"], total["at_risk"])
    return [total]


REPORT = Report(
    "dunning",
    _("Dunning results"),
    _(
        "Invoices that fell overdue in these months, and how they stand now. "
        "Split by notice, the share is of all the invoices that got that far."
    ),
    ["from", "to", "by"],
    summary,
    drill_down,
    [Chart("group", list(_OUTCOMES))],
    rows_total,
    totals=totals,
)
