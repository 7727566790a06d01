"""What data migrations share: going through a large table in batches with progress shown, and quick writes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, migrations
from pydantic_core import to_json

T = TypeVar("T")

_SEALED_AT_A_TIME = 2000
_output: list[Any] = []


def note_output(verbosity: int, stdout: Any = None, **details: Any) -> None:
    """Receives `pre_migrate`. A migration is not told where the command prints, or whether it should."""
    _output[:] = [stdout] if verbosity and stdout else []


def in_batches(rows: Iterable[T], total: int, size: int, what: str) -> Iterator[list[T]]:
    """Prints a line after each twentieth, unless one batch is all."""
    remaining, done = iter(rows), 0
    while batch := list(islice(remaining, size)):
        yield batch
        before, done = done, done + len(batch)
        for stdout in _output if total > size and before * 20 // total < done * 20 // total else ():
            stdout.write(f"\n    {done:,} of {total:,} {what}", ending="")
            stdout.flush()


def read(rows: Any, *left_out: str) -> Any:
    """A queryset's rows as named tuples, which are many times cheaper than instances."""
    columns = [field.attname for field in rows.model._meta.concrete_fields if field.name not in left_out]
    return rows.order_by("pk").values_list(*columns, named=True)


def insert(rows: Sequence[Any]) -> None:
    """Like `bulk_create`, for instances of one model that have their keys and no sealed columns."""
    if rows:
        table, columns = rows[0]._meta.db_table, [field.attname for field in rows[0]._meta.concrete_fields]
        records = [{name: values[name] for name in columns} for values in map(vars, rows)]
        _execute(f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)", records)


def seal_stored(model_label: str, *names: str) -> migrations.RunPython:
    """The step that follows a column's change to one of the fields in `core.sealed`."""

    def run(apps: Any, schema_editor: Any) -> None:
        model = apps.get_model(model_label)
        table, seals = model._meta.db_table, {name: model._meta.get_field(name).seal for name in names}
        # The meaning of a row does not change, so the triggers that freeze it may rest.
        schema_editor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        rows = model.objects.exclude(**dict.fromkeys(names, "")).values("id", *names)
        assignments = ", ".join(f"{name} = new.{name}" for name in names)
        what = f"rows of {table} encrypted"
        for batch in in_batches(rows.iterator(_SEALED_AT_A_TIME), rows.count(), _SEALED_AT_A_TIME, what):
            _execute(
                f"UPDATE {table} SET {assignments} FROM json_populate_recordset(NULL::{table}, %s) AS new "
                f"WHERE {table}.id = new.id",
                [row | {name: seal(row[name]) for name, seal in seals.items()} for row in batch],
            )
        # PostgreSQL alters no table that has checks pending.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        schema_editor.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")

    return migrations.RunPython(run)


def _execute(statement: str, records: Sequence[dict[str, Any]]) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, [to_json(records).decode()])
