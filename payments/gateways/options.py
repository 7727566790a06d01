"""Checks options from the settings against the constructor that is to take them."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def construct(
    make: Callable[..., T], options: Mapping[str, Any], passed_on: Collection[str] | None = None
) -> T:
    """Raises `ValueError` naming an unknown or missing option. `passed_on` limits what `**options` may hold."""
    named = parameters(make)
    takes_more = len(named) < len(inspect.signature(make).parameters)
    for name in options:
        if name not in named and not (takes_more and (passed_on is None or name in passed_on)):
            raise ValueError(f"There is no option `{name}`.")
    if missing := [f"`{name}`" for name, required in named.items() if required and name not in options]:
        raise ValueError(f"It needs {' and '.join(missing)}.")
    return make(**options)


def parameters(make: Callable[..., Any]) -> dict[str, bool]:
    """Its named parameters, and whether each is required."""
    return {
        name: one.default is one.empty
        for name, one in inspect.signature(make).parameters.items()
        if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
    }
