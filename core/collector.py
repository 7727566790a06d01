"""Decide in memory, write in bulk: the collector remembers rows and writes what changed in a few queries."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeVar

from django.db import connection
from pydantic_core import to_json

from core.models import Row
from core.nudges import nudge
from core.rows import layout
from core.sealed import sealed_fields

R = TypeVar("R", bound=Row)


class Collector:
    """Changes are found by comparing values, so replace a JSON or array value instead of mutating it."""

    def __init__(self) -> None:
        self._loaded: list[tuple[Row, dict[str, Any]]] = []
        self._new: dict[type[Row], list[Row]] = defaultdict(list)

    def track(self, row: R) -> R:
        self._loaded.append((row, vars(row).copy()))
        return row

    def add(self, row: R) -> R:
        self._new[type(row)].append(row)
        return row

    def added(self, model: type[R]) -> list[R]:
        return [row for row in self._new.get(model, ()) if isinstance(row, model)]

    def flush(self) -> None:
        """Write everything, once, inside the caller's transaction."""
        # Updates go first: a partial unique index cannot be deferred, so the old row must leave it
        # before the new one enters.
        for (model, columns), rows in self._changed().items():
            _update(model, columns, rows)
        for model in sorted(self._new, key=lambda model: model.insert_order):
            model.before_insert(self._new[model])
            _insert(model, self._new[model])
        for queue in {model.feeds_queue for model in self._new if model.feeds_queue}:
            nudge(queue)

    def _changed(self) -> dict[tuple[type[Row], tuple[str, ...]], list[Row]]:
        groups = defaultdict(list)
        for row, before in self._loaded:
            after = vars(row)
            if after == before:
                continue
            touched = [name for name in layout(type(row)).columns if after[name] is not before[name]]
            if columns := tuple(name for name in touched if after[name] != before[name]):
                groups[type(row), columns].append(row)
        return groups


def _as_json(rows: Sequence[Row], columns: Sequence[str]) -> str:
    # One JSON parameter, which PostgreSQL casts by the table's own row type, costs far less CPU than
    # the ORM's handling of a parameter per value.
    records = [{name: values[name] for name in columns} for values in map(vars, rows)]
    for name, field in sealed_fields(type(rows[0])).items():
        if name in columns:
            for record in records:
                record[name] = record[name] and field.seal(record[name])
    return to_json(records, fallback=str).decode()


def _insert(model: type[Row], rows: Sequence[Row]) -> None:
    table = model._meta.db_table
    on_conflict = "ON CONFLICT DO NOTHING" if model.skips_repeats else ""
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s) {on_conflict}",
            [_as_json(rows, layout(model).columns)],
        )
    for row in rows:
        row._state.adding = False


def _update(model: type[Row], columns: Sequence[str], rows: Sequence[Row]) -> None:
    table = model._meta.db_table
    assignments = ", ".join(f'"{name}" = new."{name}"' for name in columns)
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {table} SET {assignments} FROM json_populate_recordset(NULL::{table}, %s) AS new "
            f"WHERE {table}.id = new.id",
            [_as_json(rows, ("id", *columns))],
        )
