"""Loading all of the code as a process starts.

Modules register phrases as they are imported. Loaded on demand, the web server would not know the phrases of an
import command, and a clash or a missing library would show only when someone reached that page.
"""

import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from core import phrases

# Nearly all callers pass the constant that `phrase` returned, which cannot be unknown.
_SPELT_OUT = re.compile(
    r"""(?:\baccount\.record\(|\braise_(?:general_)?task\(\s*[\w.]+,)\s*["']([\w.]+)["']"""
)


def load_everything(app_names: list[str]) -> None:
    modules = [module for name in app_names for module in _load(name)]
    for module in modules:
        for name in _SPELT_OUT.findall(Path(str(module.__file__)).read_text("utf-8")):
            phrases.known(name)


def _load(name: str) -> Iterator[ModuleType]:
    yield (module := import_module(name))
    for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if inner.name != "migrations":
            yield from _load(f"{name}.{inner.name}")
