"""The sandbox clock, remembered in memory as well. Each thread that read it from the database would first have to
connect, and a gateway's fake starts a thread for each request."""

import pytest

from sandbox import clock, travel

last_set = {}


def read():
    return last_set.get("moment") or clock.read()


def _set_to(moment):
    clock.set_to(moment)
    last_set["moment"] = moment


@pytest.fixture
def remembered_clock(settings):
    """A test of the clock itself, or one that sets it in another process, overrides this fixture."""
    settings.BILLING_CLOCK = f"{__name__}.read"
    # Not the test's own `monkeypatch`, which it may undo halfway.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(travel, "set_to", _set_to)
        yield
    last_set.clear()
