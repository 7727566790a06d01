"""Putting a kept database in place of the tests' own."""

from contextlib import contextmanager

from django.contrib.contenttypes.models import ContentType
from django.db import connection

from tests.support.dumps import postgres


@contextmanager
def restored(database):
    def connect_to(name):
        connection.close()
        connection.settings_dict["NAME"] = name
        ContentType.objects.clear_cache()

    usual = connection.settings_dict["NAME"]
    kept = f"{usual}_kept_release"
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {kept}")
        # Or a prepared statement would often be planned again for each run.
        cursor.execute(f"ALTER DATABASE {kept} SET plan_cache_mode = force_generic_plan")
    connect_to(kept)
    try:
        postgres("psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", input=database + b"ANALYZE;")
        yield
    finally:
        connect_to(usual)
        with connection.cursor() as cursor:
            cursor.execute(f"DROP DATABASE {kept} WITH (FORCE)")
