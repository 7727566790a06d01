"""Multiplies all customers and their rows in SQL, which is a hundred times cheaper than living their history.

Ids begin with the time, so all that were made in one run share their first five digits. A copy has the same ids,
in every column and key, under an earlier beginning.
"""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from django.apps import apps
from django.apps.registry import Apps
from django.db import connection, models, transaction

from benchmarks.lab import execute, require

# The journal's entries would double the work, and only the rows behind a report's figures read them.
# Search has its text written anew by `stored`. The other two are mostly nobody's.
_LEFT_OUT = {"reports_entry", "dunning_policyassignment", "payments_difference", "customers_searchtext"}
_NUMBERED = {"invoices_invoice", "invoices_creditnote", "invoices_act"}
_HASH = "md5(copy.n || original.external_id)"
_OTHER_EXTERNAL_ID = "CASE WHEN external_id = '' THEN '' ELSE md5(copy.n || external_id) END"
_NOT_SHARED = {
    "customers_customer.external_id": "external_id || '-' || copy.n",
    "customers_customer.name": f"""
        name || ' ' || initcap(translate(left({_HASH}, 9), '0123456789abcdef', 'абвгдеиклмнопрст'))
    """,
    "customers_customer.email": f"left({_HASH}, 12) || '@example.com'",
    "customers_customer.inn": "CASE WHEN inn = '' THEN '' ELSE (inn::bigint + copy.n * 1000)::text END",
    "invoices_invoice.token": "md5(copy.n || token)",
    "notifications_event.position": "position + copy.n * (SELECT count(*) FROM notifications_event)",
    # It is encrypted, so the id inside cannot be rewritten.
    "payments_payment.external_id": _OTHER_EXTERNAL_ID,
    "payments_refund.external_id": _OTHER_EXTERNAL_ID,
    "subscriptions_usageevent.id": "id || '-' || copy.n",
}
_HOLD_IDS = {"about", "key", "thread", "reference", "external_id", "request"}


def multiply(times: int, *, only: Mapping[str, str] = {}, registry: Apps = apps) -> None:
    """`only` gives, for some tables, an SQL condition on the rows to copy. `registry` has the models that the database
    is migrated to."""
    own = {model._meta.db_table: model for model in registry.get_models() if _is_own(model)}
    filled = [
        table for table in own if execute(f"SELECT 1 FROM {table} WHERE {only.get(table, 'true')} LIMIT 1")
    ]
    beginnings = {
        beginning
        for table in filled
        if isinstance(own[table]._meta.pk, models.UUIDField)
        for (beginning,) in execute(f"SELECT DISTINCT left(id::text, 5) FROM {table}")
    }
    require(len(beginnings) == 1, "ids changed their beginning, as they do every three days. Run it again")
    (beginning,) = beginnings
    # Periods go first: their exclusion constraint takes the longest to build.
    filled.sort(key=lambda table: table != "subscriptions_period")
    if times > 1:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(
                pool.map(
                    lambda table: _copy_rows(own[table], times, beginning, only.get(table, "true")), filled
                )
            )
    # Not sooner: while another copy is being made, no page can be marked as visible to all.
    execute(f"VACUUM ANALYZE {', '.join(filled)}")
    execute("UPDATE reports_total SET amount = amount * %s, vat = vat * %s", [times, times])
    for table in _NUMBERED & set(filled):
        execute(
            f"UPDATE invoices_counter SET last = (SELECT max(serial) FROM {table}) WHERE series = %s", [table]
        )


def _is_own(model: type[models.Model]) -> bool:
    table = model._meta.db_table
    is_customers = any(field.column == "customer_id" for field in model._meta.concrete_fields)
    return table in ("customers_customer", "payments_receivedcallback") or (
        is_customers and table not in _LEFT_OUT
    )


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
    if (table := field.model._meta.db_table) in _NUMBERED and field.column in ("serial", "number"):
        serial = f"serial + copy.n * (SELECT max(serial) - min(serial) + 1 FROM {table})"
        # An imported invoice has a number and no serial.
        return serial if field.column == "serial" else f"coalesce(({serial})::text, number || '-' || copy.n)"
    is_own = isinstance(field.related_model, type) and _is_own(field.related_model)
    if field.primary_key or is_own or field.column in _HOLD_IDS:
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
