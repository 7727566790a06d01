"""Compiles and checks the Russian catalogues, `locale/ru/*.po`, with no need for gettext.

python -m billing_project.translations compile    merge them into the one file that Django reads
python -m billing_project.translations check      compare them with the text in the code and templates
"""

import ast
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from babel.messages.catalog import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import PoFileError, PoFileParser, escape

# Its messages are in the admin theme's templates, which are not ours to scan.
THEME_CATALOGUE = "unfold.po"
PLURAL_FORMS = 3

# Django's functions, without any _lazy or _noop ending, and the meaning of their leading arguments.
_ARGUMENTS = {
    "_": ("msgid",),
    "gettext": ("msgid",),
    "ngettext": ("msgid", "plural"),
    "pgettext": ("context", "msgid"),
    "npgettext": ("context", "msgid", "plural"),
}
_STRING = r"""u?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_TEMPLATE_CALL = re.compile(rf"\b({'|'.join(_ARGUMENTS)})\(({_STRING}(?:, {_STRING})*)")
_PLACEHOLDER = re.compile(r"%%|%(?:\([^)]+\))?[-+#0-9.]*[sdifr]|\{[^{}\s]*\}")


class Text(NamedTuple):
    msgid: str
    plural: str = ""
    context: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.context, self.msgid


class Entry(NamedTuple):
    text: Text
    forms: tuple[str, ...]
    fuzzy: bool
    catalogue: Path


class BadCatalogue(Exception):
    pass


def compile_catalogues(root: Path) -> Path:
    """Write `locale/ru/LC_MESSAGES/django.mo`. A reader meanwhile sees the old file or the new."""
    merged = Catalog(locale="ru", fuzzy=False)
    for text, forms, fuzzy, _catalogue in _entries(root):
        if fuzzy or not all(forms):
            continue
        if text.plural:
            merged.add((text.msgid, text.plural), forms, context=text.context or None)
        else:
            merged.add(text.msgid, forms[0], context=text.context or None)
    target = root / "locale" / "ru" / "LC_MESSAGES" / "django.mo"
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"draft-{os.getpid()}.mo")
    with draft.open("wb") as output:
        write_mo(output, merged)
    return draft.replace(target)


def find_problems(root: Path) -> list[str]:
    """Everything wrong with the catalogues, as .po comments; a missing entry comes ready to fill in."""
    used: dict[tuple[str, str], tuple[Text, Path]] = {}
    for text, source in _used_texts(root):
        if text.key not in used or text.plural:
            used[text.key] = text, source
    problems = []
    defined: dict[tuple[str, str], Entry] = {}
    for entry in _entries(root):
        key = entry.text.key
        if key in defined:
            fault = f"already defined in {defined[key].catalogue}"
        elif key not in used and entry.catalogue.name != THEME_CATALOGUE:
            fault = "no longer used"
        else:
            fault = _fault(entry, used[key][0] if key in used else entry.text)
        if fault:
            problems.append(f"# {entry.catalogue}: {escape(entry.text.msgid)}: {fault}")
        defined.setdefault(key, entry)
    return problems + [_blank_entry(*use) for key, use in used.items() if key not in defined]


def _fault(entry: Entry, text: Text) -> str:
    if entry.text.plural != text.plural:
        return f"the code's plural is {escape(text.plural)}" if text.plural else "the code has no plural"
    if entry.fuzzy or not all(entry.forms):
        return "no Russian translation, or one marked fuzzy"
    # Russian uses its first form for 21 too, so that form needs the number even where English says "one".
    original = text.plural or text.msgid
    for form in entry.forms:
        if _placeholders(form) != _placeholders(original):
            return f"the placeholders differ in {escape(form)}"
        if re.search(r"%[%(sd]", original) and "%" in _PLACEHOLDER.sub("", form):
            return f"a percent sign must be doubled in {escape(form)}"
    return ""


def _placeholders(text: str) -> tuple[set[str], list[str]]:
    """The named ones, which may move or repeat, and the positional ones, which may not."""
    found = [each for each in _PLACEHOLDER.findall(text) if each != "%%"]
    named = {each for each in found if re.match(r"%\(|\{\w", each)}
    return named, [each for each in found if each not in named]


def _blank_entry(text: Text, source: Path) -> str:
    lines = ["", f"#: {source}"]
    if text.context:
        lines.append(f"msgctxt {escape(text.context)}")
    lines.append(f"msgid {escape(text.msgid)}")
    if text.plural:
        lines += [f"msgid_plural {escape(text.plural)}", *(f'msgstr[{n}] ""' for n in range(PLURAL_FORMS))]
    else:
        lines.append('msgstr ""')
    return "\n".join(lines)


class _Listing(Catalog):
    """Keeps every message as read. A plain catalogue would merge repeated ones in silence."""

    def __init__(self) -> None:
        super().__init__(locale="ru")
        self.listed: list[Message] = []

    def __setitem__(self, msgid: object, message: Message) -> None:
        if message.id:
            self.listed.append(message)


def _entries(root: Path) -> Iterator[Entry]:
    for path in sorted((root / "locale" / "ru").glob("*.po")):
        listing, name = _Listing(), path.relative_to(root)
        try:
            PoFileParser(listing, ignore_obsolete=True, abort_invalid=True).parse(
                path.read_text("utf-8-sig").split("\n")
            )
        except (PoFileError, ValueError) as error:
            raise BadCatalogue(f"{name}: {error}") from error
        for message in listing.listed:
            msgid, plural = (message.id, "") if isinstance(message.id, str) else message.id
            forms = (message.string,) if isinstance(message.string, str) else tuple(message.string or [""])
            yield Entry(Text(msgid, plural, message.context or ""), forms, message.fuzzy, name)


def _used_texts(root: Path) -> Iterator[tuple[Text, Path]]:
    packages = [marker.parent for marker in root.glob("*/__init__.py") if marker.parent.name != "tests"]
    for path in sorted(path for folder in [*packages, root / "templates"] for path in folder.rglob("*")):
        source = path.relative_to(root)
        if path.suffix == ".py":
            calls = _python_calls(path)
        elif path.suffix in (".html", ".txt") and "templates" in source.parts:
            calls = _template_calls(path)
        else:
            continue
        for function, arguments in calls:
            if len(arguments) >= len(_ARGUMENTS[function]):
                text = Text(**dict(zip(_ARGUMENTS[function], arguments, strict=False)))
                if text.msgid:
                    yield text, source


def _python_calls(path: Path) -> Iterator[tuple[str, list[str]]]:
    nodes = list(ast.walk(ast.parse(path.read_bytes(), path)))
    aliases = {node.asname: node.name for node in nodes if isinstance(node, ast.alias)}
    for call in sorted((node for node in nodes if isinstance(node, ast.Call)), key=lambda node: node.lineno):
        name = getattr(call.func, "id", "") or getattr(call.func, "attr", "")
        function = aliases.get(name, name).removesuffix("_lazy").removesuffix("_noop")
        if function in _ARGUMENTS:
            constants = [node.value for node in call.args if isinstance(node, ast.Constant)]
            yield function, [value for value in constants if isinstance(value, str)]


def _template_calls(path: Path) -> Iterator[tuple[str, list[str]]]:
    # Imported here because the wheel's build compiles catalogues where Django is not installed.
    from django.utils.translation.template import templatize

    for function, literals in _TEMPLATE_CALL.findall(templatize(path.read_text("utf-8"), origin=str(path))):
        arguments = ast.literal_eval(f"[{literals}]")
        # Django doubles percent signs when it looks up _("..."), but templatize does so only for tags.
        yield function, [arguments[0].replace("%", "%%")] if function == "_" else arguments


def main(arguments: list[str], root: Path) -> int | str | None:
    try:
        if arguments == ["compile"]:
            compile_catalogues(root)
            return 0
        if arguments == ["check"]:
            problems = find_problems(root)
            print("\n".join(problems) or "Every text has its Russian translation.")
            return 1 if problems else 0
    except BadCatalogue as error:
        return str(error)
    return __doc__


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], Path(__file__).resolve().parent.parent))
