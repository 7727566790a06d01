"""A callback has no session, user or page. The middleware for those costs as much as storing it."""

import re
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from billing_project.limits import limit_requests

_PATH = re.compile(r"/callbacks(/[\w-]+){1,2}", re.ASCII)

Answer = Callable[[HttpRequest], HttpResponse]


def for_callbacks(answer: Answer) -> Answer:
    direct = limit_requests(_call_the_view)
    return lambda request: (direct if _PATH.fullmatch(request.path_info) else answer)(request)


def _call_the_view(request: HttpRequest) -> HttpResponse:
    request.get_host()  # refuses a host that is not ours
    match = request.resolver_match = resolve(request.path_info)
    response: HttpResponse = match.func(request, **match.kwargs)
    response["Content-Length"] = len(response.content)
    return response
