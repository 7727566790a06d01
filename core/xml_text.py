"""Writing XML as text, one element at a time, so that a file of any size can be streamed."""

import re
from xml.sax.saxutils import escape, quoteattr

# XML 1.0 has no way to hold these.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def tidy(text: str, most: int | None = None) -> str:
    """On one line, and cut to `most` characters."""
    return " ".join(_FORBIDDEN.sub(" ", text).split())[:most].rstrip()


def node(name: str, /, *children: str, **attributes: object) -> str:
    """`children` are XML already. An empty attribute is left out."""
    given = ((key, tidy(str(value))) for key, value in attributes.items())
    opening = name + "".join(f" {key}={quoteattr(text)}" for key, text in given if text)
    return f"<{opening}>{''.join(children)}</{name}>" if any(children) else f"<{opening}/>"


def leaves(**values: object) -> str:
    """An element of plain text for each, in this order. An empty one is left out."""
    texts = (
        (name, str(value).lower() if isinstance(value, bool) else tidy(str(value)))
        for name, value in values.items()
    )
    return "".join(f"<{name}>{escape(text)}</{name}>" for name, text in texts if text)
