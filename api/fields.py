"""The types that request bodies are made of. Lengths and formats are left to the models' own validators."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any

import httpx2
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, StrictInt, WithJsonSchema

from core import money
from notifications.models import validate_endpoint_url
from subscriptions import tariffs
from subscriptions.models import MAX_QUANTITY

LONGEST_ADDRESS = 1000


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


def _instant(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value)
        if moment.tzinfo:
            # PostgreSQL takes fewer offsets than Python does.
            return moment.astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(_('Give a time with its offset, such as "2027-03-01T12:00:00+03:00".'))


def _quantity(value: Any) -> Decimal | int:
    # Nearly every event of usage has a small whole number, and this spares it the general check.
    return value if type(value) is int and 0 <= value < 10**15 else tariffs.number(value)


def _web_address(text: str) -> str:
    try:
        validate_endpoint_url(text)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    # It travels inside a link of ours, and servers limit the length of those.
    if len(address := text if text.isascii() else str(httpx2.URL(text))) > LONGEST_ADDRESS:
        raise ValueError(_("An address has %(most)d characters at most.") % {"most": LONGEST_ADDRESS})
    return address


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _text_as_number(value: Any) -> Any:
    """Amounts are given as text, so a percent beside them often is too."""
    return int(value) if isinstance(value, str) and re.fullmatch(r"[0-9]{1,3}", value) else value


def one_of(values: Iterable[str]) -> WithJsonSchema:
    """Lists the values in place. The OpenAPI document names an enum by its class, and several are called `Kind`."""
    return WithJsonSchema({"type": "string", "enum": [*values]})


def _text_or_number(pattern: str, example: str) -> WithJsonSchema:
    text = {"type": "string", "pattern": pattern}
    return WithJsonSchema({"anyOf": [text, {"type": "number", "minimum": 0}], "examples": [example]})


_TEXT_OR_INTEGER = WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "integer"}]})

Line = Annotated[str, AfterValidator(_one_line)]
Amount = Annotated[
    int, BeforeValidator(_minor_units), _text_or_number(r"^[0-9]+(\.[0-9]{1,2}0*)?$", "990.00")
]
Quantity = Annotated[
    Decimal | int, PlainValidator(_quantity), _text_or_number(r"^[0-9]{1,15}(\.[0-9]{1,6}0*)?$", "0.25")
]
Day = Annotated[date, BeforeValidator(_iso_date)]
Instant = Annotated[datetime, BeforeValidator(_instant)]
Seats = Annotated[StrictInt, Field(ge=1, le=MAX_QUANTITY)]
Percent = Annotated[
    StrictInt,
    Field(ge=1, le=100),
    BeforeValidator(_text_as_number),
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "integer", "minimum": 1, "maximum": 100},
                {"type": "string", "pattern": "^[0-9]{1,3}$"},
            ]
        }
    ),
]
CustomerId = Annotated[Line, BeforeValidator(_number_as_text), _TEXT_OR_INTEGER]
# For a batch: pydantic checks a pattern many times faster than it calls a function of ours.
QuickId = Annotated[str, Field(pattern=r"^[^\x00]*$"), BeforeValidator(_number_as_text), _TEXT_OR_INTEGER]
Currency = Annotated[Line, one_of(money.CURRENCIES)]
VatRate = Annotated[
    Line,
    BeforeValidator(_number_as_text),
    WithJsonSchema({"anyOf": [{"type": "string", "enum": [*money.VAT_RATES]}, {"type": "integer"}]}),
]
WebAddress = Annotated[Line, AfterValidator(_web_address)]
