"""What a section adds to the admin.

`@Action`, `@panel` and `@page` only describe a function. It appears in the admin once its section's `CONTENTS`
lists it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from django.contrib import admin

if TYPE_CHECKING:
    from backoffice.remedies import Remedy
    from backoffice.screens import Screen
    from backoffice.site import StaffSite

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Contents:
    screens: Sequence[type["Screen"]] = ()
    pages: Sequence[Function] = ()
    panels: Sequence[Function] = ()
    actions: Sequence[Function] = ()
    remedies: Sequence["Remedy"] = ()


def describe(function: F, description: object) -> F:
    """A function may have several, such as one action that adds a plan and one that edits it."""
    vars(function).setdefault("descriptions", []).append(description)
    return function


def descriptions(functions: Iterable[Function]) -> list[Any]:
    return [description for function in functions for description in vars(function)["descriptions"]]


def site() -> "StaffSite":
    """For the framework, which cannot import the sections that import it."""
    return cast("StaffSite", admin.site)
