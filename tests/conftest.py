import importlib
from contextlib import nullcontext

import pytest
from django.db import connection
from django.utils import translation

from tests.support.cores import sharing_a_core
from tests.support.prepared import prepare_repeats

pytest.register_assert_rewrite("tests.story")
FIXTURES = ("api", "browser", "clock", "fakes", "import_files", "migrated", "staff", "till", "watchdog")
pytest_plugins = [f"tests.support.{name}" for name in ("variants", *FIXTURES)]
# In this order. Those that mostly wait for other processes take longest.
SLOW = (
    "launcher/test_installed",
    "chaos",
    "launcher",
    "histories",
    "watchdog",
    "alerts/test_restore",
    "security",
    "sandbox",
    "releases",
    "reports",
    "policies",
    "engine",
    "backoffice",
    "stories",
)


def pytest_addoption(parser):
    parser.addoption("--histories", type=int, help="how many random histories to try in tests/histories")
    parser.addoption("--first-history", type=int, default=0, help="the seed of the first of them")
    parser.addoption(
        "--gallery", metavar="FILE", help="where tests/portal/test_gallery.py writes what it collects"
    )


def pytest_collection_modifyitems(items):
    """The slow files start first, so that no core is left to finish one alone."""
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{start}") for start in SLOW])


@pytest.fixture
def db(django_db_setup, django_db_blocker, remembered_clock, pytestconfig):
    """Real commits, so that deferred triggers, locks and other threads behave as in production.

    It replaces pytest-django's fixture, whose TRUNCATE after every test is many times slower.
    """
    from tests.support.database import empty_database

    with django_db_blocker.unblock():
        empty_database()
        quickly = (
            nullcontext() if pytestconfig.getoption("long") else connection.execute_wrapper(prepare_repeats)
        )
        with sharing_a_core(connection), quickly:
            yield


@pytest.fixture
def transactional_db(db):
    pass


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
