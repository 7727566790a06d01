"""Multiplies all customers and their rows in SQL, which is a hundred times cheaper than living their history.

Ids begin with the time, so all that were made in one run share their first five digits. A copy has the same ids,
in every column and key, under an earlier beginning.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from django.apps import apps
from django.db import connection, models, transaction
from django.db.models import F

from benchmarks.lab import execute, require
from customers import search_words
from customers.models import Customer, CustomerRow, SearchText, StaffTask
from invoices.models import Act, Invoice
from reports.models import Chase, Debt, Total
from subscriptions.models import Period

_OWN: list[type[models.Model]] = [
    model for model in apps.get_models() if model in (Customer, StaffTask) or issubclass(model, CustomerRow)
]
_HASH = "md5(copy.n || original.external_id)"
_SERIAL = "serial + copy.n * (SELECT count(*) FROM invoices_invoice)"
_ACT_SERIAL = "serial + copy.n * (SELECT count(*) FROM invoices_act)"
_NOT_SHARED = {
    "customers_customer.external_id": "external_id || '-' || copy.n",
    "customers_customer.name": f"""
        name || ' ' || initcap(translate(left({_HASH}, 9), '0123456789abcdef', 'абвгдеиклмнопрст'))
    """,
    "customers_customer.email": f"left({_HASH}, 12) || '@example.com'",
    "customers_customer.inn": "CASE WHEN inn = '' THEN '' ELSE (inn::bigint + copy.n * 1000)::text END",
    "invoices_invoice.serial": _SERIAL,
    "invoices_invoice.number": f"({_SERIAL})::text",
    "invoices_act.serial": _ACT_SERIAL,
    "invoices_act.number": f"({_ACT_SERIAL})::text",
    "invoices_invoice.token": "md5(copy.n || token)",
    "notifications_event.position": "position + copy.n * (SELECT count(*) FROM notifications_event)",
    # It is encrypted, so the id inside cannot be rewritten.
    "payments_payment.external_id": "CASE WHEN external_id = '' THEN '' ELSE md5(copy.n || external_id) END",
    # Nothing that is measured reads a letter's wording, and it would treble the database.
    "notifications_message.text": "''",
    "notifications_message.html": "''",
}
_HOLD_IDS = {"about", "key", "thread", "reference", "external_id", "request"}


def multiply(times: int, *, only: Mapping[type[models.Model], str] = {}) -> None:
    """`only` gives, for some models, an SQL condition on the rows to copy."""
    filled = [model for model in _OWN if model._default_manager.exists()]
    beginnings = {
        beginning
        for model in filled
        for (beginning,) in execute(f"SELECT DISTINCT left(id::text, 5) FROM {model._meta.db_table}")
    }
    require(len(beginnings) == 1, "ids changed their beginning, as they do every three days. Run it again")
    (beginning,) = beginnings
    # The journal's entries would double the work, and only the rows behind a report's figures read them.
    journal = [model for model in (Debt, Chase) if model._default_manager.exists()]
    # Periods go first: their exclusion constraint takes the longest to build.
    tables = sorted([*filled, *journal], key=lambda model: model is not Period)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda model: _copy_rows(model, times, beginning, only.get(model, "true")), tables))
    _index_for_search()
    # Not sooner: while another copy is being made, no page can be marked as visible to all.
    execute(f"VACUUM ANALYZE {', '.join(model._meta.db_table for model in tables)}")
    Total.objects.update(amount=F("amount") * times, vat=F("vat") * times)
    for table in (Invoice._meta.db_table, Act._meta.db_table):
        execute(
            f"UPDATE invoices_counter SET last = (SELECT max(serial) FROM {table}) WHERE series = %s", [table]
        )


def _index_for_search() -> None:
    table = SearchText._meta.db_table
    with transaction.atomic():
        execute("SET LOCAL maintenance_work_mem = '1GB'")
        execute("DROP INDEX search_grams")
        execute(search_words.writing("customers_customer"))
        execute("SET CONSTRAINTS ALL IMMEDIATE")
        execute(f"CREATE INDEX search_grams ON {table} USING gin (search_grams(text))")
    execute(f"VACUUM ANALYZE {table}")


def _copy_rows(model: type[models.Model], times: int, beginning: str, condition: str) -> None:
    table = model._meta.db_table
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = {field.column: _copied(field, beginning) for field in fields}
    with transaction.atomic():
        execute("SET LOCAL session_replication_role = replica")  # no triggers: the originals passed them
        execute("SET LOCAL maintenance_work_mem = '1GB'")
        restore = _drop_indexes(table)
        execute(f"""
            WITH original AS MATERIALIZED (SELECT * FROM {table} WHERE {condition})
            INSERT INTO {table} ({", ".join(f'"{name}"' for name in columns)})
            SELECT copied.* FROM (
                SELECT n, lpad(to_hex({int(beginning, 16)} - n), 5, '0') AS beginning
                FROM generate_series({times - 1}, 1, -1) AS n OFFSET 0
            ) copy, LATERAL (SELECT {", ".join(columns.values())} FROM original OFFSET 0) copied
        """)
        for statement in restore:
            execute(statement)
    connection.close()


def _copied(field: "models.Field[object, object]", beginning: str) -> str:
    column = f'original."{field.column}"'
    if special := _NOT_SHARED.get(f"{field.model._meta.db_table}.{field.column}"):
        return special
    if field.primary_key or field.related_model in _OWN or field.column in _HOLD_IDS:
        kind = "uuid" if field.is_relation or isinstance(field, models.UUIDField) else "text"
        kind = "jsonb" if isinstance(field, models.JSONField) else kind
        return f"replace({column}::text, '{beginning}', copy.beginning)::{kind}"
    return column


def _drop_indexes(table: str) -> list[str]:
    """Those that are quicker built afresh than grown. Returns the statements that put them back."""
    plain = execute(
        "SELECT indexrelid::regclass::text, pg_get_indexdef(indexrelid) FROM pg_index "
        "WHERE indrelid = %s::regclass AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)",
        [table],
    )
    constraints = execute(
        "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint "
        "WHERE conrelid = %s::regclass AND contype IN ('u', 'x')",
        [table],
    )
    for name, _definition in plain:
        execute(f"DROP INDEX {name}")
    for name, _definition in constraints:
        execute(f'ALTER TABLE {table} DROP CONSTRAINT "{name}"')
    return [
        *(definition for _name, definition in plain),
        *(f'ALTER TABLE {table} ADD CONSTRAINT "{name}" {definition}' for name, definition in constraints),
    ]
