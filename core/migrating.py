"""What migrations share: quick changes of the schema, batches with progress shown, and quick writes."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import groupby, islice
from types import SimpleNamespace
from typing import Any, TypeVar

from django.db import connection, migrations
from django.db.migrations.state import ProjectState
from pydantic_core import to_json

from core.ids import new_id

T = TypeVar("T")

_SEALED_AT_A_TIME = 2000
_output: list[Any] = []

# These need the models exactly as the operation before them left them.
_STEPWISE = (migrations.RunPython, migrations.AlterModelTable, migrations.RenameModel)


class QuickMigration(migrations.Migration):
    """Django builds nearly every model class anew after each operation. This builds them once for a run of operations.

    So within a run, change a field only once, and give a new model everything in its `CreateModel`.
    """

    def apply(
        self, project_state: ProjectState, schema_editor: Any, collect_sql: bool = False
    ) -> ProjectState:
        if collect_sql:
            return super().apply(project_state, schema_editor, collect_sql)
        for is_stepwise, run in groupby(self.operations, lambda operation: isinstance(operation, _STEPWISE)):
            part = migrations.Migration(self.name, self.app_label)
            part.operations = list(run)  # type: ignore[misc]
            if is_stepwise:
                project_state = part.apply(project_state, schema_editor)
                continue
            before = project_state
            models = {key: model.clone() for key, model in before.models.items()}
            project_state = part.mutate_state(ProjectState(models, before.real_apps), preserve=False)
            for operation in part.operations:
                operation.database_forwards(self.app_label, schema_editor, before, project_state)
        # If any statement is left for last, Django records the migration only after its commit. One that was
        # interrupted in between could not be run again.
        _run_pending_checks()
        while schema_editor.deferred_sql:
            schema_editor.execute(schema_editor.deferred_sql.pop(0), None)
        return project_state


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


def new_row(model: Any, **columns: Any) -> SimpleNamespace:
    """What `insert` takes, with the model's defaults. It is many times cheaper than an instance."""
    row = SimpleNamespace(**_defaults(model) | columns)
    row.id = row.id or new_id()
    return row


@cache
def _defaults(model: Any) -> dict[str, Any]:
    return {field.attname: field.get_default() for field in model._meta.concrete_fields} | {"id": None}


def insert(model: Any, rows: Sequence[SimpleNamespace]) -> None:
    """Like `bulk_create`, for a model with no sealed columns."""
    table = model._meta.db_table
    _write(
        f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s)", list(map(vars, rows))
    )


def seal_stored(model_label: str, *names: str) -> migrations.RunPython:
    """The step that follows a column's change to one of the fields in `core.sealed`."""

    def run(apps: Any, schema_editor: Any) -> None:
        model = apps.get_model(model_label)
        table, seals = model._meta.db_table, {name: model._meta.get_field(name).seal for name in names}
        rows = model.objects.exclude(**dict.fromkeys(names, "")).values("id", *names)
        assignments = ", ".join(f"{name} = new.{name}" for name in names)
        what = f"rows of {table} encrypted"
        with unfrozen(table):
            for batch in in_batches(rows.iterator(_SEALED_AT_A_TIME), rows.count(), _SEALED_AT_A_TIME, what):
                _write(
                    f"UPDATE {table} SET {assignments} FROM json_populate_recordset(NULL::{table}, %s) AS new "
                    f"WHERE {table}.id = new.id",
                    [row | {name: seal(row[name]) for name, seal in seals.items()} for row in batch],
                )

    return migrations.RunPython(run)


@contextmanager
def unfrozen(table: str) -> Iterator[None]:
    """Rests the table's triggers, for a change that leaves the meaning of its rows as it was."""
    _run_pending_checks()
    _execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
    yield
    _run_pending_checks()
    _execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")


@contextmanager
def keys_checked_afterwards(*tables: str) -> Iterator[None]:
    """The tables' foreign keys are then checked with one join each, instead of a query for each row."""
    keys = _execute(
        "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
        "WHERE contype = 'f' AND conrelid = ANY(%s::regclass[])",
        [list(tables)],
    )
    for table, name, _definition in keys:
        _execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    yield
    _run_pending_checks()
    # Knowing nothing of the new rows, PostgreSQL would plan these checks and later batches badly.
    _execute(f"ANALYZE {', '.join(tables)}")
    for table, name, definition in keys:
        _execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


def _run_pending_checks() -> None:
    """PostgreSQL alters no table that has any."""
    _execute("SET CONSTRAINTS ALL IMMEDIATE")


def _write(statement: str, records: Sequence[dict[str, Any]]) -> None:
    _execute(statement, [to_json(records).decode()])


def _execute(statement: str, parameters: Sequence[Any] | None = None) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []
