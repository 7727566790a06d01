"""A live database remembers where it lives, so that a copy of it bills nobody a second time."""

from celery.signals import task_prerun
from django.conf import settings
from django.db import connection
from django.utils.translation import gettext_lazy as _

COPY = _(
    "This database is a copy, so it charges and writes to nobody. If it is the real one, run claim_database."
)

# A restored dump gets a new cluster or database id or, restored over its original, new table ids. A promoted
# standby or a point-in-time recovery keeps them but starts a new timeline. A disk image keeps all four, and is
# told apart by its address alone. A change here needs a migration that marks existing databases anew.
_HERE = """concat_ws(' ', %(url)s::text,
    (SELECT system_identifier FROM pg_control_system()),
    (SELECT oid FROM pg_database WHERE datname = current_database()),
    'core_controls'::regclass::oid,
    CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END
)"""


def is_copy() -> bool:
    """That a database is at home is asked once for each connection, and again for each of a worker's tasks."""
    if settings.SANDBOX:
        return False
    with connection.cursor() as cursor:
        if getattr(connection, "found_at_home", None) is connection.connection:
            return False
        cursor.execute(f"SELECT home, {_HERE} FROM core_controls", {"url": settings.BILLING_URL})
        home, here = cursor.fetchone()
    if home != here:
        return True
    setattr(connection, "found_at_home", connection.connection)  # noqa: B010
    return False


@task_prerun.connect  # type: ignore[untyped-decorator]
def _ask_again(**_task: object) -> None:
    """A dump can be restored over its original while a worker stays connected."""
    setattr(connection, "found_at_home", None)  # noqa: B010


def here() -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {_HERE}", {"url": settings.BILLING_URL})
        return str(cursor.fetchone()[0])


def claim() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE core_controls SET home = {_HERE}", {"url": settings.BILLING_URL})
