"""Preparing the statements that tests repeat. On tables this small, PostgreSQL takes several times longer to parse
and plan a statement than to run it.

The product prepares nothing, so each statement first runs a few times as it would there. Under `--long` all do.
"""

from collections import Counter

import psycopg
from psycopg.pq import TransactionStatus

PLAIN_RUNS = 5

_runs = Counter()
_preparable = {}


def prepare_repeats(execute, sql, params, many, context):
    """One of Django's execute wrappers."""
    connection, cursor = context["connection"], context["cursor"]
    usual = cursor.__dict__.setdefault("usual", cursor.cursor)
    # Other wrappers rewrite statements, and tests that capture them read the values in them.
    is_watched = len(connection.execute_wrappers) > 1 or connection.queries_logged
    if many or is_watched or isinstance(usual, psycopg.ServerCursor) or not _repeats(usual, sql, params):
        cursor.cursor = usual
    else:
        usual.connection.prepare_threshold, usual.connection.prepared_max = 0, 2000
        cursor.cursor = psycopg.Cursor(usual.connection)
    return execute(sql, params, many, context)


def _repeats(cursor, sql, params):
    key = (sql, *map(type, params.values() if isinstance(params, dict) else params or ()))
    if key not in _preparable:
        _runs[key] += 1
        if _runs[key] <= PLAIN_RUNS or cursor.connection.info.transaction_status == TransactionStatus.INERROR:
            return False
        _preparable[key] = _takes_parameters(cursor.connection, sql, params)
    return _preparable[key]


def _takes_parameters(connection, sql, params):
    """Some statements make sense only with their values written in, such as one that groups by an expression."""
    if ";" in sql or not sql.lstrip("( \n").startswith(("SELECT", "INSERT", "UPDATE", "DELETE", "WITH")):
        return False
    try:
        with connection.transaction():
            psycopg.Cursor(connection).execute(f"EXPLAIN {sql}", params, prepare=False)
    except psycopg.Error:
        return False
    return True
