import importlib

import pytest
from django.apps import apps
from django.db import connection
from django.utils import translation

pytest.register_assert_rewrite("tests.story")

KEPT_TABLES = {"django_migrations", "django_content_type", "auth_permission"}


def pytest_addoption(parser):
    parser.addoption("--histories", type=int, help="how many random histories to try in tests/histories")


@pytest.fixture
def db(django_db_setup, django_db_blocker):
    """Real commits, so that deferred triggers, locks and other threads behave as in production.

    It replaces pytest-django's fixture, whose TRUNCATE after every test is many times slower.
    """
    with django_db_blocker.unblock():
        empty_database()
        yield


@pytest.fixture
def transactional_db(db):
    pass


def empty_database():
    tables = set(connection.introspection.table_names()) - KEPT_TABLES
    deletes = "; ".join(f"DELETE FROM {table}" for table in tables)
    with connection.cursor() as cursor:
        # As a replica, the session runs neither the append-only triggers nor the foreign-key checks.
        cursor.execute(f"SET session_replication_role = replica; {deletes}; RESET session_replication_role")
    connection.found_at_home = None
    importlib.import_module("core.migrations.0002_set_up").mark_mode(apps, None)
    importlib.import_module("dunning.migrations.0002_presets").install_presets(apps, None)


@pytest.fixture(autouse=True, scope="session")
def _sandbox_routes():
    """Routes are read once, so a test that switches the mode to live must not be the first to read them."""
    importlib.import_module("billing_project.urls")


@pytest.fixture(autouse=True)
def _default_language():
    yield
    translation.deactivate()


@pytest.fixture
def story(db, mailoutbox):
    """A seller, the plans `start` (500) and `pro` (1,000), and the clock at noon on 1 February 2027."""
    from tests.story import Story

    return Story()
