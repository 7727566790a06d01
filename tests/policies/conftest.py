from tests.backoffice.conftest import boss, debtor, staff

__all__ = ["boss", "debtor", "staff"]
