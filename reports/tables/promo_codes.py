from dataclasses import replace

from django.db.models import F, OuterRef, Q, Subquery, Sum
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from reports import months, promo_costs
from reports.shapes import Cell, Chart, Column, Query, Report, Row, Table
from reports.tables import reading
from subscriptions.cycle import Span
from subscriptions.promo_codes import all_uses

_CODE = Column("code", _("promo code"), Cell.TEXT)
_COST = _("taken off invoices")


def summary(query: Query) -> Table:
    found = [
        (currency, tally.cost[currency], tally.uses[currency], code)
        for code, tally in promo_costs.by_code(days=_days(query)).items()
        for currency in {*tally.uses, *tally.cost}
        if query.currency in ("", currency)
    ]
    rows = [
        {"code": code, "currency": currency, "uses": uses, "cost": cost, "drill": {"part": code}}
        for currency, cost, uses, code in sorted(found, key=lambda one: (one[0], -one[1], one[3]))
    ]
    figures = [
        Column("uses", _("uses"), Cell.COUNT, drill={}),
        Column("cost", _COST, drill={}, is_total=True),
    ]
    return Table([_CODE, reading.CURRENCY, *figures], rows)


def drill_down(query: Query) -> Table:
    """The uses of these months, and earlier ones that cost something in them."""
    days = _days(query)
    own = promo_costs.discounted(days, customer=OuterRef("customer"), promo_code=OuterRef("promo_code"))
    cost = own.values("promo_code").annotate(sum=Sum("discounted")).values("sum")
    uses = all_uses().annotate(currency=F("customer__currency"), cost=Coalesce(Subquery(cost), 0))
    wanted = uses.filter(
        reading.in_currency(query),
        Q(promo_code=query.part.upper()) if query.part else Q(),
        Q(given_on__gte=days.start) | ~Q(cost=0),
        given_on__lt=days.end,
    )
    found = wanted.order_by("-given_on", "pk").values(
        "customer_id", "currency", "given_on", "cost", code=F("promo_code"), subject=F("subscription_id")
    )
    columns = [
        Column("given_on", _("used on"), Cell.DATE),
        _CODE,
        *reading.CUSTOMER,
        Column("plan", _("present plan"), Cell.TEXT),
        reading.CURRENCY,
        Column("cost", _COST),
    ]
    return Table(columns, reading.named(found, query))


def _days(query: Query) -> Span:
    return Span(query.first, months.shift(query.last, 1))


def rows_total(query: Query) -> Row:
    return reading.added_up(
        reading.of_part(summary(query).rows, replace(query, part=query.part.upper())), "cost"
    )


REPORT = Report(
    "promo-codes",
    _("Promo code results"),
    _(
        "How often each code was used in these months, and what it took off the invoices issued in them, "
        "VAT included. Void invoices and sign-ups that lapsed are left out."
    ),
    ["from", "to"],
    summary,
    drill_down,
    [Chart("code", ["cost"])],
    rows_total,
    totals=lambda rows: [reading.added_up(rows, "uses", "cost")],
)
