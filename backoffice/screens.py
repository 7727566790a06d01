"""A model's list and its rows' pages. Screens only show: they cannot add, edit or delete."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, cast

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise
from unfold.admin import ModelAdmin

from backoffice import display, list_exports, lists, navigation, panels, roles, search, staff_actions
from backoffice.display import Column
from backoffice.panels import Panel
from backoffice.roles import Ability, can


class Screen(ModelAdmin):  # type: ignore[misc]  # the theme ships no types
    """A column is a `Column` or the name of a plain field."""

    model: type[Model]
    needs = Ability.VIEW
    columns: ClassVar[Sequence[Column | str]] = ()  # the first one links to the row's page
    details: ClassVar[Sequence[Column | str]] = ()  # follow the columns on the row's page
    also_exported: ClassVar[Sequence[Column | str]] = ()  # follow the columns in the spreadsheet
    related: ClassVar[Sequence[str]] = ()  # what the columns read, for select_related
    owners: ClassVar[Sequence[str]] = ["customer"]  # keys by which a link may narrow the list
    when_empty: ClassVar[StrOrPromise] = ""  # what will appear in the list, and what makes it appear
    starts_at: ClassVar[str] = ""  # the URL name of the tab where that is done, if not here
    leads_page: ClassVar[
        Sequence[str]
    ] = ()  # actions to put first on a row's page, where `offered` may query
    ordering: Any = ["-pk"]
    list_per_page = 50
    paginator = lists.ForgivingPaginator
    list_fullwidth = True
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    change_list_template = "backoffice/list.html"

    def __init__(self, model: type[Model], site: admin.AdminSite) -> None:
        super().__init__(model, site)
        self.url_name = f"{model._meta.app_label}_{model._meta.model_name}"

    def title_of(self, row: Any) -> StrOrPromise:
        return str(row)

    def main_button(self, request: HttpRequest, row: Any) -> str:
        """The likeliest thing to do with this row, for its line and its page. It must make no query.

        With none, the first of the row's actions leads. See `staff_actions.first_button`.
        """
        return ""

    def extra_buttons(self, request: HttpRequest, row: Any) -> list[str]:
        """Controls that are not actions on this row, for its line in a list and for its page."""
        return []

    def above_list(self, request: HttpRequest) -> list[Panel]:
        return []

    def list_buttons(self, request: HttpRequest) -> list[str]:
        slugs = staff_actions.slugs_where(lambda action: action.above is self.model)
        return staff_actions.buttons(request, *slugs)

    def first_steps(self, request: HttpRequest) -> list[str]:
        """The buttons under `when_empty`."""
        return [*navigation.button_to(request, self.starts_at), *self.list_buttons(request)]

    def can_be_ticked(self, row: Any) -> bool:
        """For Django's `actions` on several rows at once."""
        return True

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return can(request, self.needs)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return can(request, self.needs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        guard = self.admin_site.admin_view
        return [
            path("", guard(self.changelist_view), name=f"{self.url_name}_changelist"),
            path("export/", guard(self.export_view), name=f"{self.url_name}_export"),
            path("<str:object_id>/change/", guard(self.row_view), name=f"{self.url_name}_change"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows: QuerySet[Any] = super().get_queryset(request)
        return rows.select_related(*self.related) if self.related else rows

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        if search_term.strip() and any(map(search.leads_to_customer, self.search_fields)):
            return search.narrow(request, queryset, self.search_fields, search_term), False
        return super().get_search_results(request, queryset, search_term)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Only the screen's filters: a lookup on a hidden field would let its value be guessed bit by bit."""
        fields = {*self.owners, *(getattr(one, "parameter_name", one) for one in self.list_filter)}
        return lookup.removesuffix("__exact").removesuffix("__isnull").removesuffix("__id") in fields

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return [_cell(column) for column in self.list_columns(request)]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        roles.require(request, self.needs)
        _entry, tab = navigation.locate(request)
        is_ours = tab and tab.path == request.path
        context = {
            "title": capfirst(tab.title if tab and is_ours else self.opts.verbose_name_plural),
            "buttons": display.toolbar(*self.list_buttons(request)),
            "panels": self.above_list(request),
        }
        response = super().changelist_view(request, context | (extra_context or {}))
        if listed := (getattr(response, "context_data", None) or {}).get("cl"):
            response.context_data |= lists.describe(request, self, listed)
        if search.was_cut_short(request):
            messages.warning(
                request, _("So many customers match that only some are shown. Type more of the name.")
            )
        return response

    def export_view(self, request: HttpRequest) -> HttpResponse:
        """It takes the list's own address, so it has the same filters, search and order."""
        roles.require(request, self.needs)
        back = redirect(f"{display.list_url(self.model)}?{request.GET.urlencode()}")
        try:
            listed = self.get_changelist_instance(request)
        except IncorrectLookupParameters:
            return back
        if search.was_cut_short(request):
            messages.error(request, _("No file was made, since it would lack some of the rows."))
            return back
        if listed.result_count > list_exports.MOST_ROWS:
            refusal = _(
                "A file takes %(most)s rows at most, and this list has %(count)s. Search or filter it first."
            )
            messages.error(request, refusal % {"most": list_exports.MOST_ROWS, "count": listed.result_count})
            return back
        columns = [self._column(column) for column in (*self.columns, *self.also_exported)]
        return list_exports.download(self.opts.verbose_name_plural, columns, listed.queryset.iterator(1000))

    def row_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        roles.require(request, self.needs)
        if (row := self.get_object(request, object_id)) is None:
            raise Http404
        slugs = staff_actions.slugs_where(lambda action: action.on is self.model and action.in_toolbar)
        return navigation.render(
            request,
            self.title_of(row),
            buttons=display.toolbar(
                staff_actions.first_button(request, *self.leads_page, target=row),
                *self.controls(request, row, slugs),
            ),
            panels=[self.opening(request, row), *panels.collect(request, self.model, row)],
        )

    def opening(self, request: HttpRequest, row: Any) -> Panel:
        """The top of the row's page."""
        return self.summary(row, self.details)

    def summary(self, row: Model, more: Sequence[Column | str] = ()) -> Panel:
        facts = ((column.label, column.read(row)) for column in map(self._column, (*self.columns, *more)))
        return Panel(facts=[(label, value) for label, value in facts if value not in (None, "")])

    def list_columns(self, request: HttpRequest) -> list[Column]:
        slugs = staff_actions.slugs_where(lambda action: action.on is self.model and action.in_rows)

        controls = Column("", lambda row: display.button_group(*self.controls(request, row, slugs)))
        has_controls = slugs or type(self).main_button is not Screen.main_button
        return [*map(self._column, self.columns), *([controls] if has_controls else [])]

    def controls(self, request: HttpRequest, row: Model, slugs: Sequence[str]) -> list[str]:
        """The likeliest first, and the dangerous last."""
        others = [*staff_actions.buttons(request, *slugs, target=row), *self.extra_buttons(request, row)]
        return [self.main_button(request, row), *sorted(others, key=display.is_dangerous)]

    def _column(self, column: Column | str) -> Column:
        if isinstance(column, Column):
            return column
        name, field = column, self.opts.get_field(column)
        if field.choices:
            return Column(field.verbose_name, lambda row: getattr(row, f"get_{name}_display")(), name)
        return Column(field.verbose_name, lambda row: getattr(row, name), name)


def screen_of(model: type[Model]) -> Screen:
    return cast(Screen, admin.site.get_model_admin(model))


def listing(
    request: HttpRequest,
    model: type[Model],
    narrow: Callable[[QuerySet[Any]], QuerySet[Any]],
    *,
    title: StrOrPromise = "",
    query: str = "",
    without: Sequence[Column] = (display.OWNER,),
    limit: int = 10,
) -> Panel | None:
    """Some rows of a model's screen as a panel, or None if there are none. `query` filters the full list."""
    screen = screen_of(model)
    rows = list(narrow(screen.get_queryset(request))[: limit + 1])
    if not rows:
        return None
    columns = [column for column in screen.list_columns(request) if column not in without]
    more = display.button(f"{display.list_url(model)}?{query}", _("Show all"))
    return Panel(
        title or screen.opts.verbose_name_plural,
        headings=[column.label for column in columns],
        rows=[lists.cells(row, columns) for row in rows[:limit]],
        buttons=[more] if len(rows) > limit else [],
    )


def _cell(column: Column) -> Callable[[Model], object]:
    @admin.display(description=column.label, ordering=column.order_by)
    def cell(row: Model) -> object:
        return display.show(column.read(row))

    return cell
