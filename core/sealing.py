"""The migration step that follows a column's change to one of the fields in `core.sealed`."""

from itertools import islice
from typing import Any

from django.db import migrations

_AT_A_TIME = 2000


def seal_stored(model_label: str, *names: str) -> migrations.RunPython:
    def run(apps: Any, schema_editor: Any) -> None:
        model = apps.get_model(model_label)
        table = model._meta.db_table
        # The meaning of a row does not change, so the triggers that freeze it may rest.
        schema_editor.execute(f"ALTER TABLE {table} DISABLE TRIGGER USER")
        for name in names:
            seal = model._meta.get_field(name).seal
            rows = model.objects.exclude(**{name: ""}).values_list("pk", name).iterator()
            while batch := list(islice(rows, _AT_A_TIME)):
                schema_editor.execute(
                    f"UPDATE {table} SET {name} = new.sealed "
                    f"FROM unnest(%s::uuid[], %s::text[]) AS new (id, sealed) WHERE {table}.id = new.id",
                    [[pk for pk, _plain in batch], [seal(plain) for _pk, plain in batch]],
                )
        # PostgreSQL alters no table that has checks pending.
        schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        schema_editor.execute(f"ALTER TABLE {table} ENABLE TRIGGER USER")

    return migrations.RunPython(run)
