from contextlib import ExitStack

import pytest

from subscriptions.models import Plan
from tests.backoffice.conftest import boss, staff  # noqa: F401
from tests.gateways.engine.till import Till
from tests.gateways.fakes import FAKES


@pytest.fixture
def open_till(story, settings):
    """Put a gateway's fake into the settings, after any opened before it."""
    settings.BILLING_GATEWAYS = {}
    Plan.objects.create(code="pro-usd", name="Pro", price=100_000, currency="USD")
    with ExitStack() as stack:

        def open_one(name):
            till = Till(name, story)
            stack.enter_context(till.fake)
            settings.BILLING_GATEWAYS = {**settings.BILLING_GATEWAYS, name: till.options()}
            return till

        yield open_one


@pytest.fixture(params=FAKES)
def till(request, open_till):
    return open_till(request.param)


@pytest.fixture(params=["yookassa", "cloudpayments", "stripe"])
def listing_till(request, open_till):
    return open_till(request.param)
