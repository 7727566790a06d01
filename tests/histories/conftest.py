import pytest

from sandbox import gateway
from tests.histories import world


@pytest.fixture(autouse=True)
def _watched_world(db, settings, monkeypatch):
    settings.BILLING_GATEWAYS = {gateway.NAME: {"class": "tests.histories.world.WatchedGateway"}}
    settings.EMAIL_BACKEND = "tests.histories.world.Mailbox"
    monkeypatch.setattr(gateway, "_call_back", lambda order_key: world.current.callbacks.append(order_key))
