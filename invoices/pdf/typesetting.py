"""Run one of the Typst templates beside this file."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, time
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import typst

_TEMPLATES = Path(__file__).with_name("templates")
# Controls, halves of surrogate pairs, and the invisible marks that can reverse the text around them.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff]"
)
# The package that holds each, and the letters that need it. They are large, so they are loaded only then.
_MORE_FONTS = {
    "Noto Sans CJK JP": (
        "noto_cjk_sans_jp_regular",
        re.compile(
            "[\u1100-\u11ff\u2e80-\ud7ff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef\U00020000-\U0003ffff]"
        ),
    ),
    "Noto Sans Thai": ("fontpkg_noto_sans_thai", re.compile("[\u0e00-\u0e7f]")),
}


def typeset(template: str, data: Mapping[str, object], *, issue_date: date) -> bytes:
    """`data` reaches the template as JSON and never as source, so no text in it can be taken for markup."""
    cleaned = _cleaned(data)
    assert isinstance(cleaned, dict)
    text = json.dumps(cleaned, ensure_ascii=False)
    families = tuple(family for family, (_package, script) in _MORE_FONTS.items() if script.search(text))
    compiler = typst.Compiler(
        _TEMPLATES / f"{template}.typ",
        root=_TEMPLATES,
        font_paths=_fonts(families),
        sys_inputs={"data": json.dumps(cleaned | {"more_fonts": families})},
    )
    pdf = compiler.compile(format="pdf", timestamp=datetime.combine(issue_date, time(), UTC), pdf_tags=False)
    assert isinstance(pdf, bytes)
    return pdf


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


@cache
def _fonts(families: tuple[str, ...]) -> typst.Fonts:
    # None of the system's, so that every machine prints the same bytes.
    packages = (find_spec(_MORE_FONTS[family][0]) for family in families)
    folders = [Path(package.origin).parent for package in packages if package and package.origin]
    return typst.Fonts(include_system_fonts=False, font_paths=list(folders))


def _cleaned(value: object) -> object:
    if isinstance(value, str):
        return re.sub(r"\s*[\n\r\v\f\u2028\u2029]\s*", "\n", printable(value).strip())
    if isinstance(value, Mapping):
        return {key: _cleaned(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(each) for each in value]
    return value
