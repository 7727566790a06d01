import re
from dataclasses import replace
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja import Query, Router
from pydantic import BaseModel, Field

from api import replies
from api.base import NO_BODY, Input, actor, outside_transaction
from api.errors import Invalid, NotFound
from api.paging import BadCursor, Page, Paging
from core import clock, money
from reports import closing, exports, queries, shapes
from reports.catalogue import REPORTS
from reports.journal import catching_up
from reports.tables import mrr, revenue

router = Router(tags=["Reports"])

# /reports/revenue has the short shape that integrators rely on, so the whole table needs another name.
_BY_NAME = {**REPORTS, "deferred-revenue": revenue.REPORT}


class Options(BaseModel):
    first: str = Field("", alias="from", description="A month, such as 2027-01.")
    to: str = Field("", description="The last month, included. By default the present one.")
    basis: str = Field("", description="daily (the default), monthly, period_start or payment_date.")
    as_of: str = Field("", description="For receivables: a date, by default today.")
    by: str = Field("", description="For dunning: policy (the default), step, decline or gateway.")
    currency: str = ""


class RowOptions(Options, Paging):
    part: str = Field("", description="The figure to explain: a field of the report, or a row's code.")


class Revenue(replies.Reply):
    month: str
    currency: str
    amount: str


class Mrr(replies.Reply):
    currency: str
    mrr: str
    past_due: str


class Closed(replies.Reply):
    month: str
    closed: bool


@router.get("/reports/revenue", response=Page[Revenue])
def get_revenue(request: HttpRequest, options: Query[Options]) -> dict[str, Any]:
    """Recognised revenue, net of VAT, for each month and currency."""
    table = revenue.summary(_read(revenue.REPORT, options))
    rows = (exports.plain(table, row) for row in table.rows)
    items = [
        {"month": row["month"], "currency": row["currency"], "amount": row["recognised"]} for row in rows
    ]
    return {"items": items, "next": None}


@router.get("/reports/mrr", response=Page[Mrr])
def get_mrr(request: HttpRequest) -> dict[str, Any]:
    """Monthly recurring revenue now, with past due beside it."""
    items = [
        {
            "currency": row["currency"],
            "mrr": money.to_text(row["mrr"]),
            "past_due": money.to_text(row["past_due"]),
        }
        for row in mrr.present(_read(mrr.REPORT, Options.model_validate({})))
    ]
    return {"items": items, "next": None}


@router.post("/reports/months/{month}/close", response=Closed)
@outside_transaction
def close_month(request: HttpRequest, month: str, body: Input = NO_BODY) -> dict[str, Any]:
    """Fix the figures of this month and all earlier ones. It cannot be undone."""
    try:
        first_day = queries.month_field("", required=True).clean(month)
    except ValidationError as error:
        raise Invalid({"month": " ".join(error.messages)}) from None
    closing.close_month(first_day, now=clock.now(), actor=actor(request))
    return {"month": f"{first_day:%Y-%m}", "closed": True}


@router.get("/reports/{name}", response=Page[dict[str, Any]])
def get_report(request: HttpRequest, name: str, options: Query[Options]) -> dict[str, Any]:
    """deferred-revenue, mrr-movement, receivables, dunning, leaving, promo-codes or accounting, whole."""
    wanted = _find(name)
    table = wanted.summary(_read(wanted, options))
    return {"items": [exports.plain(table, row) for row in table.rows], "next": None}


@router.get("/reports/{name}/rows", response=Page[dict[str, Any]])
def list_report_rows(request: HttpRequest, name: str, options: Query[RowOptions]) -> dict[str, Any]:
    """The invoices, subscriptions or documents behind a report's figures."""
    if not re.fullmatch(r"[0-9]{0,9}", options.start):
        raise BadCursor
    wanted, start = _find(name), int(options.start or 0)
    end = start + options.limit
    table = wanted.drill_down(replace(_read(wanted, options), window=slice(start, end + 1)))
    items = [exports.plain(table, row) for row in table.rows]
    return {"items": items[: options.limit], "next": str(end) if len(items) > options.limit else None}


def _find(name: str) -> shapes.Report:
    if name not in _BY_NAME:
        raise NotFound(_("There is no such report."))
    return _BY_NAME[name]


def _read(wanted: shapes.Report, options: Options) -> shapes.Query:
    """Also brings the journal up to date."""
    given = options.model_dump(by_alias=True, exclude_defaults=True, exclude=set(Paging.model_fields))
    form = queries.QueryForm(wanted, clock.now().date(), given)
    problems = {name: " ".join(map(str, messages)) for name, messages in form.errors.items()}
    if problems := problems | dict.fromkeys(
        given.keys() - form.fields.keys(), _("There is no such parameter.")
    ):
        raise Invalid(problems)
    catching_up.catch_up()
    return form.query
