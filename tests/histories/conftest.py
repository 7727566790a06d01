from math import inf

import pytest

from billing.engine import tick
from notifications import sending
from payments.attempts import dispatch, throttle
from payments.methods import invalid_cards
from sandbox import gateway
from tests.histories import world
from tests.histories.search import Tally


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
    _leave_nothing_to_chance(monkeypatch)


def _leave_nothing_to_chance(monkeypatch):
    """Neither threads, nor the machine's speed, nor the order of rows on disk may change what a seed plays."""
    step_all = tick._step_all

    def step_oldest_first(batch):
        batch.accounts = dict(sorted(batch.accounts.items()))
        step_all(batch)

    monkeypatch.setattr(tick, "_step_all", step_oldest_first)
    monkeypatch.setattr(throttle, "run", lambda limits, slots, calls: [call() for call in calls])
    for module in (dispatch, sending):
        monkeypatch.setattr(module, "FRESH_SECONDS", inf)


@pytest.fixture
def tally_of(capsys, pytestconfig):
    """Makes a tally, which a run with `--histories` prints even if a history fails."""
    made = []
    yield lambda kind: made.append(Tally(kind)) or made[-1]
    if pytestconfig.getoption("histories"):
        with capsys.disabled():
            print("", *made, sep="\n")


@pytest.fixture
def seeds(pytestconfig):
    """Takes the number of histories to try when the command line gives none."""
    first = pytestconfig.getoption("first_history")
    return lambda usual: range(first, first + (pytestconfig.getoption("histories") or usual))
