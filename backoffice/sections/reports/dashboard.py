"""What is earned, what is at risk and whether billing works, on one page."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from backoffice import navigation
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.sections.reports import report_grids
from backoffice.sections.reports.reports import PATIENCE_SECONDS
from backoffice.sections.system import status
from core import clock
from core.phrases import show_money
from reports import charts, dashboard, display, months
from reports.journal import catching_up
from reports.shapes import Cell, Column, Query
from reports.tables import mrr, reading, receivables, recovery, revenue

_HEADLINES = [
    (Column("mrr", _("MRR")), mrr.REPORT),
    (Column("past_due", _("past-due MRR")), mrr.REPORT),
    (Column("recognised", _("revenue this month")), revenue.REPORT),
    (Column("deferred", _("deferred at the month's end")), revenue.REPORT),
    (Column("overdue", _("amount overdue")), receivables.REPORT),
    (Column("share_recovered", _("recovered, last 3 months"), Cell.PERCENT), recovery.REPORT),
]


@navigation.page("dashboard/", "dashboard", needs=Ability.VIEW)
def dashboard_page(request: HttpRequest) -> HttpResponse:
    catching_up.catch_up(PATIENCE_SECONDS)
    now = clock.now()
    this_month = months.of(now.date())
    query = Query(now.date(), months.shift(this_month, -11), this_month, now.date())
    found = dashboard.headlines(query)
    books = [
        _book(replace(query, currency=code), found[code]) for code in reading.currencies() if code in found
    ]
    panels = [
        status.summary(request),
        Panel(_("Done today"), facts=dashboard.done_today(now)),
        Panel(_("Still to do today"), facts=dashboard.left_today(now)),
    ]
    behind = catching_up.is_behind()
    return navigation.render(
        request, _("Dashboard"), "reports/dashboard.html", books=books, panels=panels, behind=behind
    )


def _book(query: Query, headlines: dashboard.Headlines) -> dict[str, Any]:
    row = vars(headlines)
    recent = {
        "currency": query.currency,
        "from": f"{months.shift(query.last, 1 - dashboard.RECOVERY_MONTHS):%Y-%m}",
    }
    figures = [
        {
            "label": column.label,
            "text": show_money(row[column.key], query.currency)
            if column.cell is Cell.MONEY
            else display.text(column, row),
            "url": report_grids.url(
                report, recent if report is recovery.REPORT else {"currency": query.currency}
            ),
        }
        for column, report in _HEADLINES
    ]
    return {"figures": figures, "chart": charts.draw(mrr.REPORT.charts[0], mrr.summary(query))}
