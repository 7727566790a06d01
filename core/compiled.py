"""Queries that are asked over and over, compiled once. Django takes longer to write one than PostgreSQL to answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection, models
from django.db.models import F, Func, Q, QuerySet, Value

from core.rows import as_array, layout, one_of

M = TypeVar("M", bound=models.Model)

_ANYONE = UUID(int=0)
_ANY_VALUE = "{any value}"


@dataclass(frozen=True)
class _Query:
    sql: str
    params: tuple[Any, ...]
    # By column number: what turns the database's value into the field's.
    converters: dict[int, tuple[list[Callable[..., Any]], Any]]


def select(
    model: type[M],
    condition: Q,
    customer_ids: Sequence[UUID] | None = None,
    among: tuple[str, Collection[UUID | str]] | None = None,
) -> list[M]:
    """The rows that meet a condition, by primary key. Give only conditions that recur. What varies goes in
    `among`: a column of ids or of text, and the values that it may have."""
    query = _compile(model, condition, customer_ids is not None, among[0] if among else "")
    if query is None or customer_ids == []:
        return []
    params = list(query.params)
    if customer_ids is not None:
        params[params.index(as_array([_ANYONE]))] = as_array(customer_ids)
    if among:
        params[params.index(_ANY_VALUE)] = [str(value) for value in among[1]]
    with connection.cursor() as cursor:
        cursor.execute(query.sql, params)
        found = [list(values) for values in cursor.fetchall()]
    for column, (converters, expression) in query.converters.items():
        for convert in converters:
            for values in found:
                values[column] = convert(values[column], expression, connection)
    columns = layout(model).columns
    return [model.from_db(DEFAULT_DB_ALIAS, columns, values) for values in found]


def values(make: Callable[[], QuerySet[Any, Any]]) -> Callable[[], list[tuple[Any, ...]]]:
    """Decorates a function that always returns the same `values_list`, of columns that need no converting."""
    statement = cache(lambda: make().query.sql_with_params())

    def fetch() -> list[tuple[Any, ...]]:
        with connection.cursor() as cursor:
            cursor.execute(*statement())
            return list(cursor.fetchall())

    return fetch


@lru_cache(maxsize=256)
def _compile(model: type[models.Model], condition: Q, of_customers: bool, column: str) -> _Query | None:
    rows = model._default_manager.filter(condition, one_of("customer_id", [_ANYONE]) if of_customers else Q())
    if column:
        field = next(one for one in model._meta.concrete_fields if column in (one.attname, one.name))
        template = f"%(expressions)s::{field.db_type(connection)}[])"
        rows = rows.filter(
            Func(
                F(column),
                Value(_ANY_VALUE),
                template=template,
                arg_joiner=" = ANY (",
                output_field=models.BooleanField(),
            )
        )
    compiler = rows.order_by("pk").query.get_compiler(DEFAULT_DB_ALIAS)
    try:
        sql, params = compiler.as_sql()
    except EmptyResultSet:
        return None
    return _Query(sql, tuple(params), compiler.get_converters([column for column, *_ in compiler.select]))
