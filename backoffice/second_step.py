"""After the password, a code from an authenticator app."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from django_otp import user_has_device


def is_owed(request: HttpRequest) -> bool:
    user = request.user
    if not user.is_authenticated or user.is_verified():  # type: ignore[attr-defined]  # added by OTPMiddleware
        return False
    return bool(settings.BILLING_REQUIRE_TOTP or user_has_device(user))


def require_code(answer: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def guard(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith("/admin/"):
            asking = reverse("admin:second_step")
            exempt = (asking, reverse("admin:logout"), reverse("admin:login"))
            if request.path_info not in exempt and is_owed(request):
                return redirect(f"{asking}?{urlencode({'next': request.get_full_path()})}")
        return answer(request)

    return guard
