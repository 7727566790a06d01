"""Why subscriptions ended, or are about to."""

from collections import Counter
from typing import Any

from django.db.models import Case, Count, F, Q, Value, When
from django.db.models.functions import Least
from django.utils.translation import gettext_lazy as _

from billing.cancellation import Leaving
from reports import months
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table, Term
from reports.tables import reading
from subscriptions.models import Reason, Status, Subscription

_REASONS: dict[str, Any] = {
    **dict(Leaving.choices),
    "non_payment": _("Did not pay"),
    "trial": _("Did not pay after the trial"),
    "staff": _("Ended by staff"),
    "not_given": _("Gave no reason"),
}
_UNPAID = Q(status=Status.CANCELLED, status_reason__in=[Reason.DUNNING, Reason.RETENTION, Reason.TRIAL_ENDED])
_REASON = Column("reason", _("reason for leaving"), Cell.TERM)


def summary(query: Query) -> Table:
    counts = list(
        _leavers(query)
        .values("currency", "why")
        .annotate(count=Count("pk"))
        .order_by("currency", "-count", "why")
    )
    everyone = Counter[str]()
    for row in counts:
        everyone[row["currency"]] += row["count"]
    rows = [
        {
            "reason": _term(row["why"]),
            "currency": row["currency"],
            "subscriptions": row["count"],
            "share": reading.percent(row["count"], everyone[row["currency"]]),
            "drill": {"part": row["why"]},
        }
        for row in counts
    ]
    figures = [
        Column("subscriptions", _("subscriptions"), Cell.COUNT, drill={}),
        Column("share", _("share"), Cell.PERCENT),
    ]
    return Table([_REASON, reading.CURRENCY, *figures], rows)


def drill_down(query: Query) -> Table:
    leavers = _leavers(query).filter(Q(why=query.part) if query.part else Q()).order_by("-cancel_on", "pk")
    found = leavers.values("customer_id", "cancel_on", "why", subject=F("pk"), comment=F("leaving_comment"))
    columns = [
        *reading.CUSTOMER,
        Column("plan", _("plan"), Cell.TEXT),
        Column("cancel_on", _("ends on"), Cell.DATE),
        _REASON,
        Column("comment", _("comment on leaving"), Cell.TEXT),
    ]
    return Table(columns, ({**row, "reason": _term(row["why"])} for row in reading.named(found, query)))


def _leavers(query: Query) -> Any:
    # Never here, or replaced at checkout by another.
    did_not_leave = Q(
        status=Status.CANCELLED, status_reason__in=[Reason.LAPSED, Reason.IMPORTED, Reason.CHANGED]
    )
    why = Case(
        When(~Q(leaving_reason=""), then=F("leaving_reason")),
        When(_UNPAID & Q(paid_until__lte=F("trial_ends_on")), then=Value("trial")),
        When(_UNPAID, then=Value("non_payment")),
        When(
            Q(cancel_reason=Reason.STAFF) | Q(status=Status.CANCELLED, status_reason=Reason.STAFF),
            then=Value("staff"),
        ),
        default=Value("not_given"),
    )
    ending = Subscription.objects.filter(~did_not_leave, cancel_on__isnull=False).annotate(
        why=why, currency=F("plan__currency"), day=Least("cancel_on", Value(query.today))
    )
    return ending.filter(
        reading.in_currency(query), day__gte=query.first, day__lt=months.shift(query.last, 1)
    )


def _term(code: str) -> Term:
    return Term(code, _REASONS.get(code, code))


def rows_total(query: Query) -> Row:
    count = sum(row["subscriptions"] for row in reading.of_part(summary(query).rows, query))
    return {"label": f"{_('total')}: {count}"}


REPORT = Report(
    "leaving",
    _("Reasons for leaving"),
    _(
        "Subscriptions that ended in these months. Those cancelled for a later day count in the present month."
    ),
    ["from", "to"],
    summary,
    drill_down,
    [Chart("reason", ["subscriptions"])],
    rows_total,
    parts=_REASONS,
    totals=lambda rows: [reading.added_up(rows, "subscriptions")],
)
