"""A refusal or a wrong address, answered inside the admin with the reason and a way on."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, cast

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.translation import gettext as _

from backoffice import display, navigation, roles
from backoffice.panels import Panel


def explained(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def answer(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return view(request, *args, **kwargs)
        except PermissionDenied as refusal:
            return _page(request, 403, _("Your role does not allow this"), _why_refused(request, refusal))
        except Http404:
            why = Panel(note=_("It may have been removed, or its address was not copied whole."))
            return _page(request, 404, _("There is no such page"), why)

    return answer


def _why_refused(request: HttpRequest, refusal: PermissionDenied) -> Panel:
    if not isinstance(refusal, roles.Forbidden):
        return Panel(note=str(refusal))
    return Panel(
        note=_("Ask a colleague who may do it, or ask an administrator to give you the role."),
        facts=[
            (_("your role"), ", ".join(str(role.label) for role in roles.roles_of(cast(User, request.user)))),
            (_("who may"), ", ".join(str(role.label) for role in refusal.roles_that_may)),
        ],
    )


def _page(request: HttpRequest, status: int, title: str, why: Panel) -> HttpResponse:
    back = display.button(navigation.came_from(request) or reverse("admin:index"), _("Go back"))
    response = navigation.render(request, title, panels=[replace(why, buttons=[back])], tabs=[])
    response.status_code = status
    return response
