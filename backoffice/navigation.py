"""Pages that belong to no model, and the sidebar, tabs and settings page that `places.py` describes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from backoffice import contents, display, places, roles
from backoffice.places import Entry, Tab
from backoffice.roles import Ability, can

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Page:
    route: str
    name: str
    needs: Ability
    view: View

    def serve(self, request: HttpRequest, **arguments: Any) -> HttpResponse:
        roles.require(request, self.needs)
        return self.view(request, **arguments)


def page(route: str, name: str, *, needs: Ability) -> Callable[[View], View]:
    """A view for /admin/`route`, under the name admin:`name`, for staff who have the ability."""
    return lambda view: contents.describe(view, Page(route, name, needs, view))


def render(
    request: HttpRequest, title: object, template: str = "backoffice/page.html", **context: Any
) -> TemplateResponse:
    """The default template shows `buttons`, then `panels`."""
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )


def came_from(request: HttpRequest) -> str:
    """The address in `next`, if it is on this site."""
    asked = request.GET.get("next", "")
    is_ours = asked.startswith("/") and url_has_allowed_host_and_scheme(asked, allowed_hosts=None)
    return asked if is_ours and asked.isprintable() else ""


def frame(request: HttpRequest) -> dict[str, Any]:
    """What stands around every page: the sidebar, and either its tabs or the way up to its list."""
    entry, tab = locate(request)
    groups = [[one for one in group if _in_sidebar(request, one)] for group in places.SIDEBAR]
    lit = entry if entry is None or _in_sidebar(request, entry) else places.SETTINGS_PAGE
    is_tab = tab is not None and tab.path == request.path
    tabs = _open_to(request, entry) if entry and is_tab else []
    return {
        "sidebar": [
            [{"entry": one, "url": _open_to(request, one)[0].url, "is_here": one is lit} for one in group]
            for group in groups
        ],
        "tabs": tabs if tabs[1:] else [],
        "tab_here": tab,
        "way_up": [
            *(places.SETTINGS_PAGE.tabs if lit is not entry else []),
            *([tab] if tab and not is_tab and may_open(request, tab) else []),
        ],
    }


def locate(request: HttpRequest) -> tuple[Entry, Tab] | tuple[None, None]:
    name = request.resolver_match.url_name if request.resolver_match else ""

    def holds(tab: Tab) -> bool:
        # Every address begins with the desk's.
        is_under = request.path == tab.path if tab.name == "index" else request.path.startswith(tab.path)
        has_query = all(request.GET.get(key) == value for key, value in parse_qsl(tab.query))
        return name in tab.also or (is_under and has_query)

    found = [(entry, tab) for entry, tab in places.TABS if holds(tab)]
    return max(found, key=lambda place: len(place[1].url)) if found else (None, None)


def tabs_at(address: str) -> list[Tab]:
    """The tab that has this very path, or none."""
    return [tab for _entry, tab in places.TABS if tab.path == address.partition("?")[0] and not tab.query][:1]


def button_to(request: HttpRequest, name: str) -> list[str]:
    """To the tab of that URL name, if there is one that this person may open."""
    found = [
        tab for _entry, tab in places.TABS if tab.name == name and not tab.query and may_open(request, tab)
    ]
    return [display.button(tab.url, capfirst(str(tab.title))) for tab in found[:1]]


@page("settings/", "settings", needs=Ability.VIEW)
def settings_page(request: HttpRequest) -> HttpResponse:
    def cards(entries: Iterable[Entry]) -> list[tuple[Entry, list[Tab]]]:
        return [(entry, tabs) for entry in entries if (tabs := _open_to(request, entry))]

    others = (
        one for one in places.IN_SIDEBAR if not _in_sidebar(request, one) and one not in places.SETTINGS
    )
    groups = [("", cards(places.SETTINGS)), (_("Other screens"), cards(others))]
    return render(request, _("Settings"), "backoffice/settings.html", groups=groups)


def _in_sidebar(request: HttpRequest, entry: Entry) -> bool:
    return entry in places.IN_SIDEBAR and can(request, entry.suits) and bool(_open_to(request, entry))


def _open_to(request: HttpRequest, entry: Entry) -> list[Tab]:
    return [tab for tab in entry.tabs if may_open(request, tab)]


def may_open(request: HttpRequest, tab: Tab) -> bool:
    return can(request, contents.site().needs.get(tab.name, Ability.VIEW))
