"""Lists come oldest first, a page at a time. A cursor names the last row that was read."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils.translation import gettext as _
from pydantic import BaseModel, Field

from api.errors import ApiError

PAGE_SIZE = 100

M = TypeVar("M", bound=Model)
T = TypeVar("T")


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


class Paging(BaseModel):
    after: str = Field("", description="The `next` of the page before.")
    cursor: str = Field("", description="Another name for `after`.")
    limit: int = Field(PAGE_SIZE, ge=1, le=PAGE_SIZE)

    @property
    def start(self) -> str:
        return self.after or self.cursor


class CustomerPaging(Paging):
    customer: str | None = Field(None, description="Only this customer's.")

    def narrow(self, rows: QuerySet[M]) -> QuerySet[M]:
        rows = rows.select_related("customer")
        return rows if self.customer is None else rows.filter(customer__external_id=self.customer)


class BadCursor(ApiError):
    def __init__(self) -> None:
        super().__init__(422, "bad_cursor", _("This cursor is not from this list."))


def read_page(rows: QuerySet[M], paging: Paging, *, by: str = "pk") -> tuple[list[M], str | None]:
    """One page and the cursor of the next. Rows go in the order of the column `by`, then of their keys."""
    if paging.start:
        try:
            # The row may have left the list since, by changing its status.
            last = rows.model._default_manager.filter(pk=paging.start).values_list(by, flat=True).first()
        except (ValidationError, ValueError):
            raise BadCursor from None
        if last is None:
            raise BadCursor
        rows = rows.filter(Q(**{f"{by}__gte": last}), Q(**{f"{by}__gt": last}) | Q(pk__gt=paging.start))
    found = list(rows.order_by(by, "pk")[: paging.limit + 1])
    shown = found[: paging.limit]
    return shown, str(shown[-1].pk) if len(found) > paging.limit else None


def part_of(items: Sequence[T], paging: Paging) -> tuple[Sequence[T], str | None]:
    """Like `read_page`, for a list that is not rows and grows only at its end. The cursor is a count."""
    if not re.fullmatch(r"[0-9]{0,9}", paging.start):
        raise BadCursor
    end = (start := int(paging.start or 0)) + paging.limit
    return items[start:end], str(end) if end < len(items) else None


def page(
    rows: QuerySet[M], paging: Paging, describe: Callable[[M], dict[str, Any]], *, by: str = "pk"
) -> dict[str, Any]:
    shown, cursor = read_page(rows, paging, by=by)
    return {"items": [describe(row) for row in shown], "next": cursor}
