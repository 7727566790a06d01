"""Run one of the Typst templates beside this file."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import cache
from pathlib import Path

import typst

_TEMPLATES = Path(__file__).with_name("templates")
# Controls, halves of surrogate pairs, and the invisible marks that can reverse the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff]"
)


def typeset(template: str, data: Mapping[str, object], *, issue_date: date) -> bytes:
    """`data` reaches the template as JSON and never as source, so no text in it can be taken for markup."""
    compiler = typst.Compiler(
        _TEMPLATES / f"{template}.typ",
        root=_TEMPLATES,
        font_paths=_fonts(),
        sys_inputs={"data": json.dumps(_cleaned(data))},
    )
    pdf = compiler.compile(format="pdf", timestamp=datetime.combine(issue_date, time(), UTC), pdf_tags=False)
    assert isinstance(pdf, bytes)
    return pdf


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


@cache
def _fonts() -> typst.Fonts:
    # Only those built into Typst, so that every machine prints the same bytes.
    return typst.Fonts(include_system_fonts=False)


def _cleaned(value: object) -> object:
    if isinstance(value, str):
        return re.sub(r"\s*[\n\r\v\f\u2028\u2029]\s*", "\n", printable(value).strip())
    if isinstance(value, Mapping):
        return {key: _cleaned(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(each) for each in value]
    return value
