"""What the page of a list shows: its search, filters, rows and page numbers, or why it is empty."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.views.main import ALL_VAR, ERROR_FLAG, ORDER_VAR, PAGE_VAR, SEARCH_VAR
from django.core.paginator import EmptyPage, Paginator
from django.http import HttpRequest
from django.urls import reverse

from backoffice import display, navigation
from backoffice.display import Column

if TYPE_CHECKING:
    from backoffice.screens import Screen


class ForgivingPaginator(Paginator[Any]):
    """An action may take the last row off the page that it returns to. The filters must survive that."""

    def validate_number(self, number: Any) -> int:
        try:
            return super().validate_number(number)
        except EmptyPage:
            return self.num_pages


def describe(request: HttpRequest, screen: "Screen", listed: Any) -> dict[str, Any]:
    """`listed` is Django's `ChangeList`, which has read the address and found the rows."""
    rows, columns = list(listed.result_list), screen.list_columns(request)
    _entry, tab = navigation.locate(request)
    own = tab.query if tab and tab.path == request.path else ""
    asked = {
        name: value for name, value in request.GET.items() if name not in (PAGE_VAR, ALL_VAR, ERROR_FLAG)
    }
    narrowing = {f"{name}={value}" for name, value in asked.items() if value and name != ORDER_VAR}
    can_tick = "action_checkbox" in listed.list_display
    ticks = [row.pk if can_tick and screen.can_be_ticked(row) else None for row in rows]
    export = reverse(f"admin:{screen.url_name}_export") + listed.get_query_string(remove=[ALL_VAR])
    return {
        "search_hint": screen.search_help_text
        or (display.SEARCH_HINT if "customer" in screen.search_fields else ""),
        "filters": list(_filters(listed)),
        "kept_by_search": [(name, value) for name, value in asked.items() if name != SEARCH_VAR],
        "reset_url": f"{request.path}?{own}" if narrowing - {own} else "",
        "export_url": export,
        "headings": _headings(listed, columns),
        "rows": [(tick, cells(row, columns)) for tick, row in zip(ticks, rows, strict=True)],
        "bulk_actions": screen.get_action_choices(request, []) if any(ticks) else [],
        "page_links": _page_links(listed),
        "when_empty": (tab and own and tab.when_empty) or screen.when_empty,
        "first_steps": [] if rows else display.toolbar(*screen.first_steps(request)),
    }


def cells(row: Any, columns: Sequence[Column]) -> list[object]:
    first, *others = (display.show(column.read(row)) for column in columns)
    return [display.link(row, first), *others]


def _filters(listed: Any) -> Iterator[dict[str, Any]]:
    for one in listed.filter_specs:
        choices = list(one.choices(listed))
        # The first choice is "All".
        chosen = next((choice["display"] for choice in choices[1:] if choice["selected"]), "")
        yield {"title": one.title, "chosen": chosen, "choices": choices}


def _headings(listed: Any, columns: Sequence[Column]) -> list[dict[str, Any]]:
    headers: list[Any] = list(result_headers(listed))[-len(columns) :]
    return [
        {
            "label": column.label,
            "url": header.get("url_primary"),
            "order": ("ascending" if header["ascending"] else "descending") if header.get("sorted") else "",
        }
        for column, header in zip(columns, headers, strict=True)
    ]


def _page_links(listed: Any) -> list[tuple[object, str]]:
    """The present page and the gaps have no address."""
    if not listed.multi_page:
        return []
    here = listed.paginator.validate_number(listed.page_num)
    return [
        (
            str(number),
            "" if number in (here, Paginator.ELLIPSIS) else listed.get_query_string({PAGE_VAR: number}),
        )
        for number in listed.paginator.get_elided_page_range(here, on_each_side=2, on_ends=1)
    ]
