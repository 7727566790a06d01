"""The sidebar, and pages that belong to no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from backoffice import contents
from backoffice.roles import Ability, can

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Section:
    order: int
    title: StrOrPromise


TODAY = Section(10, "")
BOOKS = Section(20, _("Billing"))
BANK = Section(25, _("Bank"))
RECORDS = Section(40, _("Records"))
SETTINGS = Section(50, _("Settings"))
INTEGRATION = Section(60, _("Integration"))


@dataclass(frozen=True)
class Menu:
    section: Section
    order: int
    icon: str  # a Material Symbols name
    title: StrOrPromise = ""


@dataclass(frozen=True)
class Link:
    menu: Menu
    url: StrOrPromise
    needs: Ability = Ability.VIEW


@dataclass(frozen=True)
class Page:
    route: str
    name: str
    needs: Ability
    menu: Menu | None
    view: View

    def serve(self, request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not can(request, self.needs):
            raise PermissionDenied
        return self.view(request, **arguments)


def page(route: str, name: str, *, needs: Ability, menu: Menu | None = None) -> Callable[[View], View]:
    """A view for /admin/`route`, under the name admin:`name`, for staff who have the ability."""
    return lambda view: contents.describe(view, Page(route, name, needs, menu, view))


def render(
    request: HttpRequest, title: object, template: str = "backoffice/page.html", **context: Any
) -> TemplateResponse:
    """The default template shows `buttons`, then `panels`."""
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )


def sidebar(request: HttpRequest, links: Sequence[Link]) -> list[dict[str, Any]]:
    allowed = [(link.menu, str(link.url)) for link in links if can(request, link.needs)]
    here = max(
        (url for _menu, url in allowed if request.get_full_path().startswith(url)), key=len, default=""
    )
    sections: dict[Section, list[dict[str, Any]]] = {}
    for menu, url in sorted(allowed, key=lambda entry: (entry[0].section.order, entry[0].order)):
        sections.setdefault(menu.section, []).append(
            {
                "title": capfirst(menu.title),
                "icon": menu.icon,
                "link": url,
                "active": url == here and (url.count("/") > 2 or url == request.path),
                "has_permission": True,
            }
        )
    return [{"title": section.title, "items": items} for section, items in sections.items()]
