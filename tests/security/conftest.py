from tests.backoffice.conftest import boss, staff  # noqa: F401
