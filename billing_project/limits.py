"""How often one address may ask, and how much it may send. Both are refused before any work is done."""

import time
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from api.base import answering_in_json
from api.errors import ApiError
from core import counters
from core.addresses import sender_of
from core.files import MEGABYTE
from payments.bank.formats import exchange_file

PAGE_BYTES = 64 * 1024
# The largest file that staff upload, and the form around it.
UPLOAD_BYTES = exchange_file.MAX_BYTES + MEGABYTE
_FOR_PROGRAMS = {"api": "api", "sandbox": "api", "metrics": "api", "health": "api", "callbacks": "callbacks"}


def limit_requests(answer: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def guard(request: HttpRequest) -> HttpResponse:
        area = _FOR_PROGRAMS.get(request.path_info.removeprefix("/").partition("/")[0], "pages")
        if wait := _seconds_to_wait(area, sender_of(request)):
            response = (
                _refusal(request, _too_often(area), 429) if area == "pages" else _json(request, area=area)
            )
            response["Retry-After"] = str(wait)
            return response
        # The API and callbacks check sizes themselves, and callbacks keep a record of it.
        declared = request.headers.get("Content-Length", "")
        if (
            area == "pages"
            and declared.isdecimal()
            and int(declared) > (most := _most_bytes(request, declared))
        ):
            return _refusal(request, _("The body is over %(limit)d KiB.") % {"limit": most // 1024}, 413)
        return answer(request)

    return guard


def _most_bytes(request: HttpRequest, declared: str) -> int:
    return UPLOAD_BYTES if int(declared) > PAGE_BYTES and request.user.is_staff else PAGE_BYTES


def _seconds_to_wait(area: str, address: str) -> int:
    if not (limit := settings.BILLING_REQUESTS_A_MINUTE[area]):
        return 0
    minute, second = divmod(int(time.time()), 60)
    count = counters.add(f"requests:{area}:{address}:{minute}", 1, seconds=60)
    return 60 - second if count > limit else 0


def _too_often(area: str) -> str:
    limit = {"limit": settings.BILLING_REQUESTS_A_MINUTE[area]}
    return _("Over %(limit)d requests a minute came from your address. Try again in a minute.") % limit


@answering_in_json
def _json(request: HttpRequest, area: str) -> HttpResponse:
    raise ApiError(429, "too_many_requests", _too_often(area))


def _refusal(request: HttpRequest, reason: str, status: int) -> HttpResponse:
    context = {"title": _("This could not be done"), "paragraphs": [reason]}
    return render(request, "portal/notice.html", context, status=status)
