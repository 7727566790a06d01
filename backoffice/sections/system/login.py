"""Setting up an authenticator app, asking for its code, and letting a colleague back in."""

import django_otp
import segno
from axes.utils import reset
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from backoffice import navigation
from backoffice.models import Authenticator
from backoffice.roles import Ability
from backoffice.second_step import is_owed
from backoffice.sections.system.users import spare_superuser
from backoffice.staff_actions import Action, Call
from core.models import Session


@navigation.page(
    "second-step/",
    "second_step",
    needs=Ability.VIEW,
)
def second_step(request: HttpRequest) -> HttpResponse:
    if request.user.is_verified():  # type: ignore[union-attr]  # added by OTPMiddleware
        messages.info(request, _("Your login is protected by an authenticator app."))
        return redirect("admin:index")
    with transaction.atomic():
        # Locked, so that parallel guesses are each counted and a code is used once.
        user = User.objects.select_for_update().get(pk=str(request.user.pk))
        device = Authenticator.of(user)
        may_try, _why = device.verify_is_allowed()
        if request.method == "POST" and device.verify_token("".join(request.POST.get("code", "").split())):
            device.confirmed = True
            device.save()
            request.session.cycle_key()
            django_otp.login(request, device)
            return redirect(navigation.came_from(request) or "admin:index")
    error = (
        _("That code is wrong or already used.")
        if may_try
        else _("Too many wrong codes. Wait, then try again.")
    )
    setup = {} if device.confirmed else _setup(device)
    return navigation.render(
        request,
        _("Code from your authenticator app"),
        "backoffice/second_step.html",
        error=error if request.method == "POST" else "",
        may_leave=not is_owed(request),
        **setup,
    )


def _setup(device: Authenticator) -> dict[str, str]:
    address = device.config_url
    return {
        "picture": segno.make(address).png_data_uri(scale=5),
        "secret": address.partition("secret=")[2].partition("&")[0],
    }


def let_back_in(user: User) -> None:
    # First, or whoever is logged in on the lost phone could set up an app of their own.
    Session.objects.filter(user=user).delete()
    Authenticator.objects.filter(user=user).delete()
    reset(username=user.username)


@Action(
    "reset-login",
    _("Reset the login protection"),
    Ability.ADMINISTER,
    on=User,
    explanation=_(
        "Logs them out, and forgets their authenticator app and their failed logins. "
        "Make sure that it is they who ask."
    ),
    dangerous=True,
)
def reset_login(call: Call) -> None:
    spare_superuser(call.form.request, call.target)
    let_back_in(call.target)
