import pkgutil
from importlib import import_module

from backoffice import sections, site
from backoffice.remedies import Remedy
from backoffice.screens import Screen


def is_a_part(value):
    if type(value) is Remedy:
        return True
    if issubclass(type(value), type):
        return issubclass(value, Screen) and "model" in vars(value)
    return callable(value) and "descriptions" in getattr(value, "__dict__", ())


def test_all_that_the_sections_define_is_listed_once():
    listed = [id(part) for section in site.SECTIONS for parts in vars(section).values() for part in parts]
    defined = {
        id(part): f"{module.name}.{name}"
        for module in pkgutil.walk_packages(sections.__path__, "backoffice.sections.")
        for name, value in vars(import_module(module.name)).items()
        for part in (value if type(value) in (list, tuple) else [value])
        if is_a_part(part)
    }
    assert [name for part, name in defined.items() if part not in listed] == []
    assert sorted(listed) == sorted(defined)
