"""Quick ways to build rows and to name many of them in a query. Django's general ones took a third of a renewal."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from django.db import models
from django.db.models import F, Func, Q, Value


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]
    defaults: dict[str, Any]
    # Those that must be made anew for each row.
    fresh_defaults: tuple[tuple[str, Callable[[], Any]], ...]


@cache
def layout(model: type[models.Model]) -> Layout:
    fields = model._meta.concrete_fields
    return Layout(
        tuple(field.attname for field in fields),
        {field.attname: field.get_default() for field in fields},
        tuple((f.attname, f.default) for f in fields if f.has_default() and callable(f.default)),
    )


def as_array(ids: Iterable[UUID]) -> str:
    return "{" + ",".join(pk.hex for pk in ids) + "}"


def one_of(column: str, ids: Iterable[UUID]) -> Q:
    """Like `column__in`, but with one parameter for all the ids."""
    listed = Value(as_array(ids))
    template = "%(expressions)s::uuid[])"
    return Q(
        Func(F(column), listed, template=template, arg_joiner=" = ANY (", output_field=models.BooleanField())
    )
