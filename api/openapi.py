"""What the OpenAPI document says beyond each call's own shapes: errors, Idempotency-Key and webhooks."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from api import idempotency
from api.errors import Error

_FILE = {"schema": {"type": "string", "format": "binary"}}
_ERRORS = {
    400: ("MalformedJson", "The body is not valid JSON."),
    401: ("Unauthorized", "The API key is missing, wrong or revoked."),
    403: ("ReadOnlyKey", "This API key can only read."),
    404: ("NotFound", "Nothing is known by this id."),
    409: (
        "Conflict",
        "The state of things does not allow it, or the Idempotency-Key was used for another request.",
    ),
    413: ("BodyTooLarge", "The body is over the limit."),
    422: ("Invalid", "A value is malformed, names nothing, or is not allowed by the rules."),
    429: ("TooMany", "Wait for `Retry-After` seconds."),
}
_IDEMPOTENCY_KEY = {
    "in": "header",
    "name": idempotency.HEADER,
    "required": False,
    "description": "For 30 days, the same key, address and body get the first answer and have no second effect.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}
_REPLAYED = {
    "description": "Sent with the stored answer to an earlier request.",
    "schema": {"type": "string"},
}
_SIGNED_BY = {
    "webhook-id": "The event's id, the same on every try.",
    "webhook-timestamp": "The Unix time of this try.",
    "webhook-signature": "To the Standard Webhooks scheme, with the endpoint's secret.",
}


def complete(document: dict[str, Any], events: Mapping[str, type[BaseModel]]) -> dict[str, Any]:
    """`events` has the body of each type of webhook."""
    shapes: list[type[BaseModel]] = [Error, *events.values()]
    _refs, found = models_json_schema(
        [(shape, "serialization") for shape in shapes], ref_template="#/components/schemas/{model}"
    )
    components = document["components"]
    components["schemas"] = found["$defs"] | components["schemas"]
    components["responses"] = {
        name: {"description": meaning, "content": _json(Error)} for name, meaning in _ERRORS.values()
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete_call(operation, writes=method != "get", has_ids="{" in path)
    document["webhooks"] = {
        event_type: {"post": _webhook(event_type, body)} for event_type, body in events.items()
    }
    return document


def _complete_call(operation: dict[str, Any], *, writes: bool, has_ids: bool) -> None:
    for answer in operation["responses"].values():
        if (types := answer.get("content")) and "application/json" not in types:
            # Generators know a download by the last type alone.
            answer["content"] = dict.fromkeys([*types, "application/octet-stream"], _FILE)
    statuses = [401, 409, 422, 429]
    if writes:
        statuses += [403, 413]
        operation["parameters"].append(_IDEMPOTENCY_KEY)
        for answer in operation["responses"].values():
            answer["headers"] = {"Idempotent-Replayed": _REPLAYED}
    if "requestBody" in operation:
        statuses.append(400)
        # It only stands for a body that was left out, and generators take no default for an object.
        operation["requestBody"]["content"]["application/json"]["schema"].pop("default", None)
    if has_ids:
        statuses.append(404)
    for status in sorted(statuses):
        operation["responses"].setdefault(status, {"$ref": f"#/components/responses/{_ERRORS[status][0]}"})


def _webhook(event_type: str, body: type[BaseModel]) -> dict[str, Any]:
    return {
        "operationId": f"on_{event_type.replace('.', '_')}",
        "summary": event_type,
        "parameters": [
            {
                "in": "header",
                "name": name,
                "required": True,
                "description": meaning,
                "schema": {"type": "string"},
            }
            for name, meaning in _SIGNED_BY.items()
        ],
        "requestBody": {"required": True, "content": _json(body)},
        "responses": {"2XX": {"description": "Anything else is retried for three days."}},
    }


def _json(shape: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{shape.__name__}"}}}
