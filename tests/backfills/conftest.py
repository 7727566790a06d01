from tests.api.conftest import api, in_thread, start_receiver
from tests.backoffice.conftest import boss, staff

__all__ = ["api", "boss", "in_thread", "staff", "start_receiver"]
