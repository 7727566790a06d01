from tests.api.conftest import api, in_thread, reader  # noqa: F401
from tests.backoffice.conftest import boss, staff  # noqa: F401
