import importlib
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from unfold.sites import UnfoldAdminSite

from backoffice import navigation, panels
from backoffice.roles import Ability, can
from backoffice.sections import SECTIONS
from core import clock
from core.models import Controls


class StaffSite(UnfoldAdminSite):  # type: ignore[misc]  # the theme ships no types
    def get_urls(self) -> list[Any]:
        importlib.import_module("backoffice.confirmation")
        for name in SECTIONS:
            section = importlib.import_module(f"backoffice.sections.{name}")
            for module in section.MODULES:
                importlib.import_module(f"{section.__name__}.{module}")
        return [*navigation.page_urls(), *super().get_urls()]

    def has_permission(self, request: HttpRequest) -> bool:
        return can(request, Ability.VIEW)

    def get_sidebar_list(self, request: HttpRequest) -> list[dict[str, Any]]:
        return navigation.sidebar(request)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context: dict[str, Any] = super().each_context(request)
        if self.has_permission(request):
            context |= {"controls": Controls.load(), "sandbox_now": settings.SANDBOX and clock.now()}
        return context

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        shown = panels.collect(request, panels.HOME)
        return navigation.render(request, _("Today"), "backoffice/home.html", panels=shown)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> HttpResponse:
        raise Http404
