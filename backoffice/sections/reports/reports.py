"""Each report's page, its drill-down and its downloads."""

from dataclasses import replace
from typing import Any, cast

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from backoffice import display, navigation
from backoffice.roles import Ability, can
from backoffice.sections.reports import report_grids
from core import clock
from reports import charts, exports, queries
from reports.catalogue import REPORTS
from reports.journal import catching_up
from reports.shapes import Query, Report, Table
from reports.tables import accounting, reading, revenue

PAGE_SIZE = 100
# A page waits this long for the journal, and then says that it is behind. A download waits to the end.
PATIENCE_SECONDS = 1


@navigation.page("reports/<slug:slug>/", "report", needs=Ability.VIEW)
def report_page(request: HttpRequest, slug: str) -> HttpResponse:
    return _answer(request, slug, drill_down=False)


@navigation.page("reports/<slug:slug>/rows/", "report_rows", needs=Ability.VIEW)
def rows_page(request: HttpRequest, slug: str) -> HttpResponse:
    return _answer(request, slug, drill_down=True)


def _answer(request: HttpRequest, slug: str, *, drill_down: bool) -> HttpResponse:
    if slug not in REPORTS:
        raise Http404
    report, today = REPORTS[slug], clock.now().date()
    asked = queries.QueryForm(report, today, request.GET)
    if not asked.is_valid():
        response = navigation.render(request, report.title, "reports/report.html", form=asked)
        response.status_code = 400
        return response
    if request.GET.get("format") in ("csv", "xlsx"):
        return cast(HttpResponse, _download(request, report, asked.query, drill_down))

    catching_up.catch_up(PATIENCE_SECONDS)
    currencies = reading.currencies()
    query = replace(asked.query, currency=asked.query.currency or currencies[0])
    values = queries.values_of(report, query)
    form: Any = queries.QueryForm(report, today, initial=values)
    form.fields["currency"].choices = [(code, code) for code in dict.fromkeys([*currencies, query.currency])]
    content = (
        _rows(request, report, query, values) if drill_down else _summary(request, report, query, values)
    )
    downloads = [
        display.button(report_grids.url(report, {**values, "format": kind}, drill_down=drill_down), label)
        for kind, label in (("xlsx", _("Download XLSX")), ("csv", _("Download CSV")))
    ]
    content["buttons"] += downloads
    title = _("Rows behind the figures") if drill_down else report.title
    return navigation.render(
        request, title, "reports/report.html", form=form, behind=catching_up.is_behind(), **content
    )


def _summary(request: HttpRequest, report: Report, query: Query, values: dict[str, str]) -> dict[str, Any]:
    table = report.summary(query)
    closes = report in (revenue.REPORT, accounting.REPORT) and can(request, Ability.KEEP_BOOKS)
    content: dict[str, Any] = {
        "note": report.explanation,
        "charts": list(filter(None, (charts.draw(chart, table) for chart in report.charts))),
        "grid": report_grids.lay_out(
            report,
            table,
            values,
            sideways=report.sideways,
            totals=report.totals(list(table.rows)) if report.totals else (),
        ),
        "buttons": [
            display.button(report_grids.url(report, values, drill_down=True), _("Rows behind the figures")),
            *([display.button(reverse("admin:month-end"), _("Close a month"))] if closes else []),
        ],
    }
    if report is accounting.REPORT:
        with catching_up.one_moment():
            if not catching_up.is_behind():
                checks = accounting.checks(query)
                content["checks"] = report_grids.lay_out(report, checks, values)
                content["unreconciled"] = any(row["difference"] for row in checks.rows)
    return content


def _rows(request: HttpRequest, report: Report, query: Query, values: dict[str, str]) -> dict[str, Any]:
    asked = request.GET.get("skip", "")
    skip = int(asked) if asked.isdecimal() and len(asked) < 10 else 0
    table = report.drill_down(replace(query, window=slice(skip, skip + PAGE_SIZE + 1)))
    rows = list(table.rows)
    turns = [
        (_("Earlier rows"), max(skip - PAGE_SIZE, 0), skip > 0),
        (_("More rows"), skip + PAGE_SIZE, rows[PAGE_SIZE:]),
    ]
    whole = {name: value for name, value in values.items() if name != "part"}
    return {
        "is_drill_down": True,
        "note": capfirst((report.parts or {}).get(query.part, "")),
        "has_more_pages": skip > 0 or bool(rows[PAGE_SIZE:]),
        "grid": report_grids.lay_out(
            report, Table(table.columns, rows[:PAGE_SIZE]), values, totals=[report.rows_total(query)]
        ),
        "buttons": [display.button(report_grids.url(report, whole), _("Back to the report"))],
        "pager": [
            display.button(report_grids.url(report, {**values, "skip": to}, drill_down=True), label)
            for label, to, exists in turns
            if exists
        ],
    }


def _download(request: HttpRequest, report: Report, query: Query, drill_down: bool) -> HttpResponseBase:
    catching_up.catch_up()
    kind, values = request.GET["format"], queries.values_of(report, query)
    table = report.drill_down(query) if drill_down else report.summary(query)
    name = "_".join([report.slug, *values.values(), *(["rows"] if drill_down else [])])
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.{kind}")}
    if kind == "csv":
        return StreamingHttpResponse(exports.to_csv(table), "text/csv; charset=utf-8", headers=headers)
    try:
        return HttpResponse(exports.to_xlsx(table), exports.XLSX_TYPE, headers=headers)
    except exports.TooManyRows as refusal:
        messages.error(request, str(refusal))
        return redirect(report_grids.url(report, values, drill_down=drill_down))
