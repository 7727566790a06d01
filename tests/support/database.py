import importlib
from functools import cache

from django.apps import apps
from django.db import connection

from tests.support import clock

KEPT_TABLES = {"django_migrations", "django_content_type", "auth_permission"}


@cache
def _deletes():
    tables = set(connection.introspection.table_names()) - KEPT_TABLES
    return "; ".join(f"DELETE FROM {table}" for table in tables)


def empty_database():
    deletes = _deletes()
    with connection.cursor() as cursor:
        # As a replica, the session runs neither the append-only triggers nor the foreign-key checks.
        cursor.execute(f"SET session_replication_role = replica; {deletes}; RESET session_replication_role")
    connection.found_at_home = None
    clock.last_set.clear()
    importlib.import_module("core.migrations.0002_set_up").mark_mode(apps, None)
    importlib.import_module("dunning.migrations.0002_presets").install_presets(apps, None)
