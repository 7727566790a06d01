"""Translated sentences with links in them."""

from collections.abc import Iterable
from datetime import date
from typing import Any

from django.utils.html import conditional_escape, escape, format_html_join
from django.utils.safestring import mark_safe

from core import phrases


def say(sentence: str, **values: Any) -> str:
    """Dates are spelled out, and any value but a link is escaped."""
    shown = {
        name: conditional_escape(phrases.show_date(value) if isinstance(value, date) else value)
        for name, value in values.items()
    }
    return mark_safe(escape(sentence) % shown)


def joined(sentences: Iterable[str]) -> str:
    return format_html_join(" ", "{}", zip(sentences))
