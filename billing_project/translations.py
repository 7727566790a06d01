"""Keeps the Russian catalogue in step with the code. Babel does the work, so no system gettext is needed.

python -m billing_project.translations update    add new text, drop unused text and sort the catalogue
python -m billing_project.translations check     name what is missing, fuzzy, unused or has wrong placeholders
"""

import ast
import re
import sys
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from babel.messages import Catalog, Message
from babel.messages.extract import DEFAULT_KEYWORDS, extract
from babel.messages.pofile import escape, read_po, write_po
from django.utils.translation.template import templatize

CATALOGUE = "locale/ru/LC_MESSAGES/django.po"
# An entry with this comment translates the admin theme, whose templates are not ours to scan.
THEME = "django-unfold"

_KEYWORDS = {
    name + ending: arguments
    for name, arguments in DEFAULT_KEYWORDS.items()
    for ending in ("", "_lazy", "_noop")
}
_STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TEMPLATE_CALL = re.compile(rf"\b(?:_|n?p?gettext)\({_STRING}(?:, (?:{_STRING}|count))*\)")
_PLACEHOLDER = re.compile(r"%%|%(?:\([^)]+\))?[-+#0-9.]*[sdifr]|\{[^{}\s]*\}")


def update(root: Path) -> None:
    catalogue = _read(root)
    catalogue.update(_used(root, catalogue), update_creation_date=False)
    (root / CATALOGUE).write_bytes(_written(catalogue))


def find_problems(root: Path) -> list[str]:
    catalogue = _read(root)
    used, defined = _by_text(_used(root, catalogue)), _by_text(catalogue)
    faults = [("missing", used[text]) for text in used if text not in defined]
    faults += [(_fault(entry) if text in used else "unused", entry) for text, entry in defined.items()]
    problems = [f"{fault}: {escape(_forms(entry.id)[0])}" for fault, entry in faults if fault]
    if _written(catalogue) != (root / CATALOGUE).read_bytes():
        problems.append("entries are repeated, out of order or not in the usual layout")
    return problems


def _fault(entry: Message) -> str:
    if entry.fuzzy or not all(_forms(entry.string)):
        return "fuzzy" if entry.fuzzy else "not translated"
    # Stricter than Babel's own check, which lets a translation leave a placeholder out. Russian uses its first
    # form for 21 too, so that form needs the number even where English says "one".
    original = _forms(entry.id)[-1]
    for form in _forms(entry.string):
        if _placeholders(form) != _placeholders(original):
            return "placeholders differ"
        if re.search(r"%[%(sd]", original) and "%" in _PLACEHOLDER.sub("", form):
            return "a percent sign is not doubled"
    return ""


def _placeholders(text: str) -> tuple[set[str], list[str]]:
    """The named ones, which may move or repeat, and the positional ones, which may not."""
    found = [each for each in _PLACEHOLDER.findall(text) if each != "%%"]
    named = {each for each in found if re.match(r"%\(|\{\w", each)}
    return named, [each for each in found if each not in named]


def _used(root: Path, catalogue: Catalog) -> Catalog:
    used = Catalog()
    code = BytesIO("\n".join(_calls(root)).encode())
    for _line, text, _comments, context in extract("python", code, _KEYWORDS):
        used.add(text, context=context)
    for entry in catalogue:
        if THEME in entry.user_comments:
            used.add(entry.id, context=entry.context)
    return used


def _calls(root: Path) -> Iterator[str]:
    """Babel is given the calls alone, since it reads no Django template, nor on Python 3.11 an f-string."""
    packages = [marker.parent for marker in root.glob("*/__init__.py") if marker.parent.name != "tests"]
    for path in (path for folder in [*packages, root / "templates"] for path in folder.rglob("*")):
        if path.suffix == ".py":
            for node in ast.walk(ast.parse(path.read_bytes(), path)):
                match node:
                    case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _KEYWORDS:
                        yield ast.unparse(node)
        elif path.suffix in (".html", ".txt") and "templates" in path.relative_to(root).parts:
            for call in _TEMPLATE_CALL.findall(templatize(path.read_text("utf-8"), origin=str(path))):
                # Django doubles percent signs when it looks up _("..."), but templatize does so only for tags.
                yield call.replace("%", "%%") if call.startswith("_") else call


def _read(root: Path) -> Catalog:
    with (root / CATALOGUE).open("rb") as source:
        return read_po(source, locale="ru", abort_invalid=True)


def _written(catalogue: Catalog) -> bytes:
    """Sorted, unwrapped and without locations, so that two branches seldom change the same lines."""
    output = BytesIO()
    write_po(output, catalogue, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    return re.sub(rb'"Generated-By: .*\n', b"", output.getvalue(), count=1)


def _by_text(catalogue: Catalog) -> dict[Any, Message]:
    return {(entry.context, _forms(entry.id)): entry for entry in catalogue if entry.id}


def _forms(text: Any) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else tuple(text)


def main(arguments: list[str], root: Path) -> str | None:
    if arguments not in (["update"], ["check"]):
        return __doc__
    if arguments == ["update"]:
        update(root)
    if problems := find_problems(root):
        advice = f"Run `python -m billing_project.translations update`, and translate in {CATALOGUE}."
        return "\n".join([*problems, advice])
    print("Every text has its Russian translation.")
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], Path(__file__).resolve().parent.parent))
