from tests.backfills.conftest import history
from tests.backoffice.conftest import boss, debtor, staff

__all__ = ["boss", "debtor", "history", "staff"]
