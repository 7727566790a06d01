"""Every link in the Markdown, and every page of the manual that the source names, leads somewhere."""

import os
import re
from pathlib import Path

from tests.support.processes import ROOT

PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
SOURCE = {".py", ".html", ".txt", ".js", ".toml", ".yaml", ".service", ".example", ".po", ".md"}


def _prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def _links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", _prose(page)) if "://" not in link]


def _anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _target(link, page):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page.resolve()


def _resolves(link, page):
    target, anchor = _target(link, page), link.partition("#")[2]
    return target.exists() and (not anchor or anchor in _anchors(target))


def _source_files():
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if name != "var" and not name.startswith((".", "__"))]
        yield from (Path(folder, name) for name in names if Path(name).suffix in SOURCE)


def test_every_link_and_anchor_resolves():
    links = [(link, page) for page in PAGES for link in _links(page)]
    assert links
    assert [f"{page.name}: {link}" for link, page in links if not _resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    named = [
        (link, file)
        for file in _source_files()
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.\w+(?:#[\w-]+)?", file.read_text("utf-8", "replace"))
    ]
    assert any(file.suffix == ".py" for _, file in named)
    assert [f"{file}: {link}" for link, file in named if not _resolves(link, ROOT / "README.md")] == []


def test_the_index_leads_to_every_page_and_every_picture_is_shown():
    docs = (ROOT / "docs").resolve()
    index = docs / "README.md"
    assert set(docs.rglob("*.md")) - {_target(link, index) for link in _links(index)} == {index}
    shown = {_target(link, page) for page in PAGES for link in _links(page)}
    assert set((docs / "images").iterdir()) - shown == set()
