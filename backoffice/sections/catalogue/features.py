"""A plan's features as staff type and read them: one to a line, such as "export" or "projects = 10"."""

import json
import re
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from billing.access import Features

_WORDS = {"yes": True, "да": True, "true": True, "no": False, "нет": False, "false": False}


def as_lines(features: Features) -> str:
    """Whatever the API stored reads back unchanged: as JSON, if lines cannot say it."""
    if isinstance(features, list):
        lines = "\n".join(features)
    else:
        lines = "\n".join(f"{name} = {_written(value)}" for name, value in features.items())
    try:
        return lines if read(lines) == (features or []) else json.dumps(features, ensure_ascii=False)
    except forms.ValidationError:
        return json.dumps(features, ensure_ascii=False)


def read(text: str) -> Features:
    """Bare names make a list. With any value it is an object, in which a bare name is true."""
    if text.lstrip().startswith(("[", "{")):
        features: Features = _json(text)
        return features
    found, has_values = dict[str, Any](), False
    for line in filter(None, map(str.strip, text.splitlines())):
        name, sign, value = (part.strip() for part in re.split(r"(=|:\s|$)", line, maxsplit=1))
        if not name or (sign and not value) or "," in name:
            problem = _("“%(line)s”: write one name on a line, or a name = its value.")
            raise forms.ValidationError(problem % {"line": line})
        if name in found:
            raise forms.ValidationError(_("“%(name)s” is there twice.") % {"name": name})
        found[name], has_values = _value(value) if sign else True, has_values or bool(sign)
    return found if has_values else list(found)


def _value(text: str) -> Any:
    if re.fullmatch(r"-?(0|[1-9][0-9 ]*)([.,][0-9]+)?", text):
        return _json(text.replace(" ", "").replace(",", "."))
    if text == "null" or text.startswith(("[", "{", '"')):
        return _json(text)
    return _WORDS.get(text.lower(), text)


def _written(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isalpha() and _value(value) == value
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _json(text: str) -> Any:
    try:
        value = json.loads(text)
        # PostgreSQL stores neither an endless number, nor a zero byte or half a character.
        if "\\u0000" in json.dumps(value, allow_nan=False, ensure_ascii=False).encode().decode():
            raise ValueError(text)
    except (ValueError, RecursionError) as error:
        problem = _("“%(line)s”: write one name on a line, or a name = its value.")
        raise forms.ValidationError(problem % {"line": text[:100]}) from error
    return value


class FeaturesField(forms.CharField):
    def __init__(self) -> None:
        super().__init__(
            label=_("features"),
            required=False,
            max_length=100_000,
            widget=forms.Textarea({"placeholder": "export\nprojects = 10", "spellcheck": "false"}),
            help_text=_(
                "What your product asks about, one to a line: a name, or a name = a number, yes, no or text."
            ),
        )

    def prepare_value(self, value: Any) -> Any:
        return as_lines(value) if isinstance(value, list | dict) else value

    def clean(self, value: Any) -> Features:
        return read(super().clean(value))
