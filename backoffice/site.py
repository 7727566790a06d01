"""The admin, put together from the lists of its sections."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path
from django.utils.translation import gettext as _
from unfold.sites import UnfoldAdminSite

from backoffice import confirmation, dead_ends, navigation, panels
from backoffice.contents import descriptions
from backoffice.navigation import Page
from backoffice.panels import Placement
from backoffice.roles import Ability, can
from backoffice.sections import (
    bank,
    catalogue,
    customers,
    dunning,
    invoices,
    payments,
    reports,
    start,
    subscriptions,
    system,
    today,
)
from backoffice.staff_actions import Action, Call, Outcome
from core import clock
from monitoring import diagnosis

T = TypeVar("T")


def _by_name(named: Iterable[tuple[str, T]]) -> dict[str, T]:
    found: dict[str, T] = {}
    for name, value in named:
        if name in found:
            raise ImproperlyConfigured(f"The admin's sections list {name!r} twice.")
        found[name] = value
    return found


# Buttons and panels of equal `order` keep the order of these lists.
SECTIONS = [
    today.CONTENTS,
    customers.CONTENTS,
    subscriptions.CONTENTS,
    catalogue.CONTENTS,
    invoices.CONTENTS,
    payments.CONTENTS,
    bank.CONTENTS,
    dunning.CONTENTS,
    reports.CONTENTS,
    system.CONTENTS,
    start.CONTENTS,
]
PAGES: list[Page] = descriptions(
    [confirmation.confirm, navigation.settings_page, *(one for section in SECTIONS for one in section.pages)]
)
PANELS: list[Placement] = sorted(
    descriptions(one for section in SECTIONS for one in section.panels), key=lambda one: one.order
)
ACTIONS: dict[str, tuple[Action, Callable[[Call], Outcome]]] = _by_name(
    (action.slug, (action, perform))
    for section in SECTIONS
    for action, perform in descriptions(section.actions)
)
REMEDIES = _by_name((remedy.kind, remedy) for section in SECTIONS for remedy in section.remedies)


class StaffSite(UnfoldAdminSite):  # type: ignore[misc]  # the theme ships no types
    panels = PANELS
    staff_actions = ACTIONS
    remedies = REMEDIES

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self.needs = {page.name: page.needs for page in PAGES}  # by URL name
        for section in SECTIONS:
            for screen in section.screens:
                self.register(screen.model, screen)
                self.needs[f"{self.get_model_admin(screen.model).url_name}_changelist"] = screen.needs

    def get_urls(self) -> list[Any]:
        pages = (path(page.route, self.admin_view(page.serve), name=page.name) for page in PAGES)
        return [*pages, *super().get_urls()]

    def admin_view(self, view: Callable[..., HttpResponse], cacheable: bool = False) -> Any:
        return super().admin_view(dead_ends.explained(view), cacheable)

    def has_permission(self, request: HttpRequest) -> bool:
        return can(request, Ability.VIEW)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context: dict[str, Any] = super().each_context(request)
        if self.has_permission(request):
            context |= navigation.frame(request)
            context |= {"stopped": diagnosis.stopped(), "sandbox_now": settings.SANDBOX and clock.now()}
        return context

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        if start.checklist.comes_first(request):
            return start.checklist.checklist_page(request)
        shown = panels.collect(request, panels.HOME)
        return navigation.render(request, _("Today"), "backoffice/home.html", panels=shown)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        raise Http404
