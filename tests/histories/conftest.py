import pytest

from payments.methods import invalid_cards
from sandbox import gateway
from tests.histories import world


@pytest.fixture
def watched_world(db, settings, monkeypatch):
    # Prepayments call for the most receipts.
    receipts = {"tax_system": "osn", "payment_mode": "full_prepayment"}
    watched = {"class": "tests.histories.world.WatchedGateway", "receipts": receipts}
    settings.BILLING_GATEWAYS = {gateway.NAME: watched}
    settings.EMAIL_BACKEND = "tests.histories.world.Mailbox"
    # Three subscribers would hardly ever show five cards in a row.
    monkeypatch.setattr(invalid_cards, "IN_A_ROW", 2)
    monkeypatch.setattr(gateway, "_call_back", lambda order_key: world.current.callbacks.append(order_key))


@pytest.fixture
def seeds(pytestconfig):
    """Takes the number of histories to try when the command line gives none."""
    first = pytestconfig.getoption("first_history")
    return lambda usual: range(first, first + (pytestconfig.getoption("histories") or usual))
