"""The types that request bodies are made of. Lengths and formats are left to the models' own validators."""

import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt, WithJsonSchema

from core import money
from subscriptions.models import MAX_QUANTITY


def _one_line(text: str) -> str:
    # Names end up in mail headers and on invoices.
    if re.search("[\0-\x1f\x7f-\x9f\u2028\u2029]", text):
        raise ValueError(_("Give one line of text, with no line breaks or control characters."))
    return text.strip()


def _minor_units(value: Any) -> int:
    is_text = isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", value)
    if not (is_text or (type(value) in (int, Decimal) and value >= 0)):
        raise ValueError(_('Give an amount such as "990.00", not below zero.'))
    return money.to_minor(Decimal(value))


def _iso_date(value: Any) -> date:
    # Left to itself, pydantic would read a number as a Unix time.
    if not (isinstance(value, str) and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value)):
        raise ValueError(_('Give a date such as "2027-03-01".'))
    return date.fromisoformat(value)


def number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Line = Annotated[str, AfterValidator(_one_line)]
Amount = Annotated[
    int, BeforeValidator(_minor_units), WithJsonSchema({"type": "string", "examples": ["990.00"]})
]
Day = Annotated[date, BeforeValidator(_iso_date)]
Seats = Annotated[StrictInt, Field(ge=1, le=MAX_QUANTITY)]
CustomerId = Annotated[Line, BeforeValidator(number_as_text)]
