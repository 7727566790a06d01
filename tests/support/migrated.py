"""The test database, loaded from a dump that is kept until a migration changes. Migrating takes many times longer."""

import fcntl
import hashlib

import pytest
from django.core.management import call_command
from django.db import connection

from billing_project.local.programs import locate
from tests.support.dumps import postgres
from tests.support.processes import ROOT


@pytest.fixture(scope="session")
def django_db_setup(request, worker_id, django_test_environment, django_db_blocker):
    """It replaces pytest-django's fixture. The server is a throw-away one, so the database is left on it."""
    name = f"test_dozhim_{worker_id}"
    folder = request.config.cache.mkdir("migrated")
    kept = folder / f"{_fingerprint()}.sql"
    with django_db_blocker.unblock():
        with connection.cursor() as cursor:
            cursor.execute(f"DROP DATABASE IF EXISTS {name}")
            cursor.execute(f"CREATE DATABASE {name}")
            # Or a prepared statement would often be planned again for each run.
            cursor.execute(f"ALTER DATABASE {name} SET plan_cache_mode = force_generic_plan")
            cursor.execute("SHOW unix_socket_directories")
            [socket] = cursor.fetchone()
        connection.close()
        if socket.startswith("@"):
            connection.settings_dict["HOST"] = socket
        connection.settings_dict["NAME"] = name
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not kept.exists():
                _migrate_and_keep(kept)
                return
            script = kept.read_bytes()
        postgres("psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", input=script)


def _migrate_and_keep(path):
    call_command("migrate", verbosity=0)
    for outdated in path.parent.glob("*.sql"):
        outdated.unlink()
    draft = path.with_suffix(".draft")
    draft.write_bytes(postgres("pg_dump", "--no-owner"))
    draft.rename(path)


def _fingerprint():
    digest = hashlib.sha256(bytes(locate("initdb")))
    for path in [ROOT / "requirements.txt", *sorted(ROOT.glob("*/migrations/*.py"))]:
        digest.update(bytes(path.relative_to(ROOT)) + path.read_bytes())
    return digest.hexdigest()
