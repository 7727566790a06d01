from datetime import date
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from ninja import Query, Router
from pydantic import BaseModel, Field

from api import lookups, replies
from api.errors import Invalid
from api.paging import CustomerPaging, Page, page
from core import clock
from invoices import downloads
from invoices.acts import printing, upd, writing
from invoices.models import Act
from reports import queries
from reports.one_c import file

router = Router(tags=["Acts"])

_MONTH = "Such as 2027-03."


class ActPaging(CustomerPaging):
    month: str | None = Field(None, description=f"Only those dated in this month. {_MONTH}")


class ExportedMonth(BaseModel):
    month: str = Field(description=_MONTH, examples=["2027-03"])


def _file_of(content_type: str) -> dict[str, Any]:
    return {"responses": {200: {"description": "OK", "content": {content_type: {}}}}}


@router.get("/acts", response=Page[replies.Act])
def list_acts(request: HttpRequest, paging: Query[ActPaging]) -> dict[str, Any]:
    """In the order of issue. A correction's `total` and `vat` are differences, so a month's items add up."""
    acts = Act.objects.all() if paging.month is None else file.acts_of(read_month(paging.month))
    return page(paging.narrow(acts).select_related("corrects"), paging, _describe)


@router.get("/acts/{path:number}/pdf", openapi_extra=_file_of("application/pdf"))
def get_act_pdf(request: HttpRequest, number: str) -> HttpResponse:
    return downloads.response(printing.pdf(_find(number)))


@router.get("/acts/{path:number}/xml", openapi_extra=_file_of("application/xml"))
def get_act_upd(request: HttpRequest, number: str) -> HttpResponse:
    """A УПД in format 5.03. 409 `details_missing` names what to fill in; 409 `no_upd` means that no sum is left."""
    return downloads.response(upd.document(_find(number)))


# This comes last: a number may hold slashes, so it matches the addresses above.
@router.get("/acts/{path:number}", response=replies.Act)
def get_act(request: HttpRequest, number: str) -> dict[str, Any]:
    return _describe(_find(number))


@router.get("/exports/1c", openapi_extra=_file_of("application/xml"))
def export_to_1c(request: HttpRequest, wanted: Query[ExportedMonth]) -> HttpResponse:
    """The month in EnterpriseData 1.21, for 1C:Бухгалтерия. Asked for again, it holds the same objects."""
    month = read_month(wanted.month)
    return downloads.streamed(file.name_of(month), "application/xml", file.stream(month, clock.now()))


def read_month(text: str) -> date:
    try:
        month: date = queries.month_field("", required=True).clean(text)
    except ValidationError as error:
        raise Invalid({"month": " ".join(error.messages)}) from None
    return month


def _find(number: str) -> Act:
    return lookups.one(Act.objects.all(), number=number)


def _describe(act: Act) -> dict[str, Any]:
    return {
        "customer": act.customer.external_id,
        **writing.describe(act, act.corrects.number if act.corrects else None),
    }
