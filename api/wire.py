"""JSON in and out."""

import json
import re
from datetime import datetime
from decimal import Decimal
from typing import Any, NoReturn

from django.http import HttpRequest
from django.utils.translation import gettext as _
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from ninja.responses import NinjaJSONEncoder

from api.errors import Invalid
from core import clock

MAX_DEPTH = 8

# PostgreSQL can store neither NUL nor half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class ExactParser(Parser):
    """Reads fractions as decimals, so that no amount passes through a float."""

    def parse_body(self, request: HttpRequest) -> Any:
        data = json.loads(request.body, parse_float=Decimal, parse_constant=_refuse_constant)
        if not vars(request).get("is_batch"):
            refuse_unstorable(data, "body")
        return data


class _Encoder(NinjaJSONEncoder):
    def default(self, o: Any) -> Any:
        return clock.local(o).isoformat(timespec="seconds") if isinstance(o, datetime) else super().default(o)


class Renderer(JSONRenderer):
    encoder_class = _Encoder
    json_dumps_params = {"ensure_ascii": False}


def refuse_unstorable(value: Any, name: str, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise Invalid({name: _("The value is nested too deeply.")})
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise Invalid({name: _("Text cannot hold NUL or half of a surrogate pair.")})
    if isinstance(value, dict):
        for key, item in value.items():
            refuse_unstorable(key, name, depth)
            refuse_unstorable(item, key, depth + 1)
    elif isinstance(value, list):
        for item in value:
            refuse_unstorable(item, name, depth + 1)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
