"""The page of a staff action. A GET shows its form; a POST does it, once."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.contrib import messages
from django.contrib.admin.models import CHANGE, LogEntry
from django.contrib.contenttypes.models import ContentType
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction
from django.db.models import Model
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.translation import gettext as _
from psycopg.errors import UniqueViolation

from backoffice import contents, display, navigation, roles
from backoffice.panels import Panel
from backoffice.roles import Ability
from backoffice.screens import screen_of
from backoffice.staff_actions import Action, Call, NotOffered, Outcome
from core import aftermath, clock
from core.refusals import Refusal


@navigation.page("do/<slug:slug>/", "action", needs=Ability.VIEW)
@navigation.page("do/<slug:slug>/<str:pk>/", "action", needs=Ability.VIEW)
def confirm(request: HttpRequest, slug: str, pk: str | None = None) -> HttpResponse:
    if slug not in contents.site().staff_actions:
        raise Http404
    action, perform = contents.site().staff_actions[slug]
    roles.require(request, action.needs)
    if request.method != "POST" or action.in_batches:
        return _respond(request, action, perform, pk)
    with transaction.atomic():
        # A second click waits here for the first, and then finds it in the log.
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [_submission(request)])
        done = LogEntry.objects.filter(user=request.user.pk, change_message=_submission(request))
        if request.POST.get("once") and done.exists():
            messages.success(request, _("Done."))
            return redirect(_way_back(request, action, None))
        return _respond(request, action, perform, pk)


def _respond(
    request: HttpRequest, action: Action, perform: Callable[[Call], Outcome], pk: str | None
) -> HttpResponse:
    target = screen_of(action.on).get_object(request, pk) if action.on and pk else None
    if (action.on or pk) and target is None:
        raise Http404
    if not action.offered(target):
        messages.warning(request, NotOffered.message)
        return redirect(_way_back(request, action, target))
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = action.form(*sent, request=request, target=target)
    preview, seen = None, ""
    if form.is_valid():
        call = Call(target, form, clock.now(), roles.actor(request))
        try:
            if action.preview:
                preview = action.preview(call)
                seen = _digest([call.data, preview.steady or preview])
            if seen == request.POST.get("seen", ""):
                return _finish(request, action, target, _attempt(action, perform, call))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        except ValidationError as error:
            form.add_error(None, error.messages)
    back = _way_back(request, action, target)
    about_row = target and [
        {"url": display.url_of(target), "title": screen_of(type(target)).title_of(target)}
    ]
    return navigation.render(
        request,
        action.title,
        "backoffice/action.html",
        way_up=about_row or navigation.tabs_at(back),
        action=action,
        form=form,
        about=target and screen_of(type(target)).summary(target),
        preview=preview,
        needs_preview=action.preview is not None and preview is None,
        seen=seen,
        once=secrets.token_hex(16),
        back=back,
    )


def _attempt(action: Action, perform: Callable[[Call], Outcome], call: Call) -> Outcome:
    if action.in_batches:
        return perform(call)
    try:
        with transaction.atomic():
            return perform(call)
    except IntegrityError as error:
        # Somebody took the same code or name between the form's check and the write.
        if isinstance(error.__cause__, UniqueViolation):
            raise NotOffered from error
        raise


def _finish(request: HttpRequest, action: Action, target: Any, outcome: Outcome) -> HttpResponse:
    LogEntry.objects.create(
        user_id=request.user.pk or 0,
        content_type=target and ContentType.objects.get_for_model(target),
        object_id=target and str(target.pk),
        object_repr=action.slug,
        action_flag=CHANGE,
        change_message=_submission(request),
    )
    back = _way_back(request, action, target)
    if target and back == display.url_of(target) and not type(target).objects.filter(pk=target.pk).exists():
        back = display.list_url(type(target))
    if isinstance(outcome, Panel):
        shown = replace(outcome, buttons=[*outcome.buttons, display.button(back, _("Go back"))])
        return navigation.render(request, action.title, panels=[shown])
    news = _("Done.") if isinstance(outcome, Model | None) else outcome
    if isinstance(outcome, Model) and _opens_result(request, target, outcome):
        back = display.url_of(outcome)
    elif isinstance(outcome, Model) and outcome != target:
        news = format_html("{} {}", news, display.link(outcome, screen_of(type(outcome)).title_of(outcome)))
    # The database checks the books at commit, and may still refuse.
    aftermath.after_commit(lambda: messages.success(request, news))
    return redirect(back)


def _opens_result(request: HttpRequest, target: Model | None, result: Model) -> bool:
    """Staff go back to where they were, unless they added a row or replaced the one that they were on."""
    if "and_back" in request.GET:
        return False
    asked = navigation.came_from(request)
    return not (asked and target) or (type(result) is type(target) and asked == display.url_of(target))


def _way_back(request: HttpRequest, action: Action, target: Model | None) -> str:
    if asked := navigation.came_from(request):
        return asked
    if target:
        return display.url_of(target)
    model = action.on or action.above
    return display.list_url(model) if model else reverse("admin:index")


def _submission(request: HttpRequest) -> str:
    """The same for two clicks on one filled form. Each showing of a form has its own `once`."""
    return _digest([request.path, sorted(request.POST.lists())])


def _digest(value: object) -> str:
    return salted_hmac("staff action", repr(value), algorithm="sha256").hexdigest()
