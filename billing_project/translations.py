"""Merges the catalogues `locale/ru/*.po` into the one file that Django reads. Needs no gettext."""

import sys
import tempfile
from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po


def compile_catalogues(root: Path) -> Path:
    merged = Catalog(locale="ru", fuzzy=False)
    for path in sorted((root / "locale" / "ru").glob("*.po")):
        with path.open("rb") as source:
            for message in read_po(source, locale="ru"):
                if message.id:
                    merged[message.id] = message
    target = root / "locale" / "ru" / "LC_MESSAGES" / "django.mo"
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, suffix=".mo", delete=False) as draft:
        write_mo(draft, merged)
    Path(draft.name).chmod(0o644)
    return Path(draft.name).replace(target)


if __name__ == "__main__":
    if sys.argv[1:] != ["compile"]:
        sys.exit("Usage: python -m billing_project.translations compile")
    compile_catalogues(Path.cwd())
