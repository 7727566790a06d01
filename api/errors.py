"""Every error is a 4xx with a stable `code` and a `message`."""

import time
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError as ModelValidationError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.utils.translation import gettext as _
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from pydantic import BaseModel, Field

from core.refusals import Refusal
from subscriptions.promo_codes import TooManyGuesses
from subscriptions.usage_intake import BadEvent


class Error(BaseModel):
    code: str = Field(description="Stable, unlike the message.")
    message: str
    fields: dict[str, str] | None = Field(None, description="With a 422: what is wrong with each field.")
    payments: list[UUID] | None = Field(None, description="With `perhaps_booked`: the ids to check.")


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, **more: Any) -> None:
        super().__init__(message)
        self.status, self.body = status, {"code": code, "message": message, **more}

    def response(self) -> HttpResponse:
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        return JsonResponse(self.body, status=self.status, headers=headers)


class TooSoon(ApiError):
    """For a limit that is counted by the hour."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(429, code, message)

    def response(self) -> HttpResponse:
        response = super().response()
        response["Retry-After"] = str(3600 - int(time.time()) % 3600)
        return response


class NotFound(ApiError):
    def __init__(self, message: str) -> None:
        super().__init__(404, "not_found", message)


class Invalid(ApiError):
    """Takes what is wrong with each field, by the field's name."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        shown = {name[:100]: text for name, text in list(fields.items())[:20]}
        message = "; ".join(f"{name}: {text}" for name, text in shown.items())
        super().__init__(422, "invalid_request", message, fields=shown)


def install_handlers(api: NinjaAPI) -> None:
    for kind in (ApiError, Refusal, ValidationError, ModelValidationError, HttpError, Http404):
        api.add_exception_handler(kind, _respond)


def _respond(request: HttpRequest, error: Any) -> HttpResponse:
    return _as_api_error(error).response()


def _as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case BadEvent():
            return ApiError(422, error.code, str(error), fields={error.field: error.problem})
        case TooManyGuesses():
            return TooSoon(error.code, str(error))
        case Refusal():
            # These refusals fault the request itself; the others, the state of things.
            return ApiError(
                422 if error.code.startswith(("bad_", "unknown_")) else 409, error.code, str(error)
            )
        case ValidationError():
            return Invalid({_field(item["loc"]): problem(item) for item in error.errors})
        case ModelValidationError():
            by_field = error.message_dict if hasattr(error, "error_dict") else {"body": error.messages}
            return Invalid({name: " ".join(messages) for name, messages in by_field.items()})
        case Http404():
            return NotFound(_("Nothing is known by this id."))
    # Ninja raises its own HttpError only for a body that the parser refused.
    cause = error.__cause__
    if isinstance(cause, ApiError):
        return cause
    return ApiError(400, "malformed_json", _("The body is not valid JSON."))


def _field(location: tuple[str | int, ...]) -> str:
    # A body's location starts with "body" and the name of the view's argument.
    source, *names = location
    return ".".join(map(str, names[1:] if source == "body" else names)) or str(source)


def problem(item: Mapping[str, Any]) -> str:
    if item["type"] == "extra_forbidden":
        return _("There is no such field.")
    if item["type"] in ("model_type", "model_attributes_type"):
        return _("A JSON object is expected.")
    return str(item["msg"]).removeprefix("Value error, ")
