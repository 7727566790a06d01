"""What every call shares: the bearer key, the language, the limits, the error format and Idempotency-Key.

    api = make_api("sandbox")
    api.add_router("", router)
    urlpatterns = [path("sandbox/", api.urls)]

A call that writes runs in one transaction, unless it is marked `@outside_transaction`. To serve a router at
two addresses, add it to two APIs with different namespaces.
"""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation.trans_real import parse_accept_lang_header
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.operation import Operation
from ninja.security import HttpBearer
from pydantic import BaseModel, ConfigDict

from api import errors, idempotency, keys, openapi, wire
from api.errors import ApiError, Invalid
from api.models import ApiKey

MAX_BODY_BYTES = 64 * 1024

View = Callable[..., HttpResponse]
Events = Callable[[], Mapping[str, type[BaseModel]]]
F = TypeVar("F", bound=Callable[..., Any])


class Input(BaseModel):
    """A request's body. An unknown field is refused: dropping it would hide a typo."""

    model_config = ConfigDict(extra="forbid")


# The default for a call that takes no body, so that one with fields in it is refused.
NO_BODY = Input()


def make_api(namespace: str, events: Events = dict, **options: Any) -> NinjaAPI:
    """`events` gives the body of each webhook, for the OpenAPI document. `options` go to `NinjaAPI`."""
    api = _Api(
        urls_namespace=namespace,
        auth=BearerKey(),
        parser=wire.ExactParser(),
        renderer=wire.Renderer(),
        **options,
    )
    api.events = events
    api.add_decorator(_guarded, mode="view")
    errors.install_handlers(api)
    return api


def outside_transaction(view: F) -> F:
    """For a call that commits as it goes. Put it below the route's decorator."""
    vars(view)["outside_transaction"] = True
    return view


def takes_a_batch(most_bytes: int) -> Callable[[F], F]:
    """For a call with a large body. Its fields must refuse NUL themselves: the usual search of every value would
    cost more than storing it. Put it below the route's decorator."""

    def mark(view: F) -> F:
        vars(view)["batch_bytes"] = most_bytes
        return view

    return mark


def key_of(request: HttpRequest) -> ApiKey:
    return cast(ApiKey, vars(request)["auth"])


def actor(request: HttpRequest) -> str:
    return f"api:{key_of(request).name}"


def read_body(request: HttpRequest, limit: int) -> bytes:
    """A body declared to be over the limit is refused unread."""
    declared = request.headers.get("Content-Length", "")
    try:
        if not (declared.isdecimal() and int(declared) > limit) and len(request.body) <= limit:
            return request.body
    except RequestDataTooBig:
        pass
    raise ApiError(413, "body_too_large", _("The body is over %(limit)d KiB.") % {"limit": limit // 1024})


def wrong_method(allowed: str) -> HttpResponse:
    message = _("This address takes only %(methods)s.") % {"methods": allowed}
    response = ApiError(405, "method_not_allowed", message).response()
    response["Allow"] = allowed
    return response


def answering_in_json(view: View) -> View:
    """Speak English unless Russian is asked for, and turn an `ApiError` into its response."""

    @csrf_exempt
    @wraps(view)
    def answer(request: HttpRequest, **path: Any) -> HttpResponse:
        asked = (tag[:2] for tag, _q in parse_accept_lang_header(request.headers.get("Accept-Language", "")))
        language = next((tag for tag in asked if tag in ("en", "ru")), "en")
        with translation.override(language):
            try:
                response = view(request, **path)
            except ApiError as error:
                response = error.response()
            if response.status_code == 405:
                response = wrong_method(", ".join(sorted(response["Allow"].split(", "))))
        response["Content-Language"], response["Cache-Control"] = language, "no-store"
        return response

    return answer


@answering_in_json
def unknown_route(request: HttpRequest, **path: Any) -> HttpResponse:
    raise ApiError(404, "unknown_route", _("There is no such call. See /api/v1/docs."))


class BearerKey(HttpBearer):
    def __call__(self, request: HttpRequest) -> ApiKey | None:
        # The guard asks before ninja does; the second answer costs no query.
        return vars(request).get("auth") or cast(ApiKey | None, super().__call__(request))

    def authenticate(self, request: HttpRequest, token: str) -> ApiKey | None:
        return keys.find(token.strip())


class _Api(NinjaAPI):
    events: Events

    @property
    def urls(self) -> Any:
        patterns, app, namespace = super().urls
        for pattern in cast(list[URLPattern], patterns):
            view = unknown_route if pattern.name == "api-root" else pattern.callback
            pattern.callback = answering_in_json(cast(View, view))
        return patterns, app, namespace

    def get_openapi_operation_id(self, operation: Operation) -> str:
        return operation.view_func.__name__

    def get_openapi_schema(self, **options: Any) -> Any:
        return openapi.complete(super().get_openapi_schema(**options), self.events())


def _guarded(run: View) -> View:
    operation: Operation = inspect.unwrap(run).__self__
    atomic = not getattr(operation.view_func, "outside_transaction", False)
    batch_bytes = getattr(operation.view_func, "batch_bytes", 0)
    known_parameters = {
        name
        for model in operation.models
        if model.__ninja_param_source__ == "query"
        for name in model.__ninja_flatten_map__
    }

    @wraps(run)
    def guarded(request: HttpRequest, **path: Any) -> HttpResponse:
        key = vars(request)["auth"] = BearerKey()(request)
        if key is None:
            raise ApiError(401, "unauthorized", _("Send a valid API key as 'Authorization: Bearer KEY'."))
        wire.refuse_unstorable(path, "path")
        _check_query(request, known_parameters)
        if request.method == "GET":
            return run(request, **path)
        if key.read_only:
            raise ApiError(403, "read_only_key", _("This API key can only read."))
        read_body(request, batch_bytes or MAX_BODY_BYTES)
        vars(request)["is_batch"] = bool(batch_bytes)
        return idempotency.answer_once(request, lambda: run(request, **path), atomic=atomic)

    return guarded


def _check_query(request: HttpRequest, known: set[str]) -> None:
    try:
        query = request.GET.dict()
    except TooManyFieldsSent:
        raise Invalid({"query": _("There is no such parameter.")}) from None
    wire.refuse_unstorable(query, "query")
    # A mistyped filter must not quietly list every customer's invoices.
    if unknown := sorted(query.keys() - known):
        raise Invalid(dict.fromkeys(unknown, _("There is no such parameter.")))
