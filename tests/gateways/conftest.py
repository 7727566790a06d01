from contextlib import ExitStack

import pytest

from tests.gateways.shop import HARNESSES, Shop
from tests.support.gateways import FAKES


@pytest.fixture
def open_shop():
    with ExitStack() as stack:

        def open_one(name, kind=Shop, **settings):
            shop = kind(HARNESSES[name], **settings)
            stack.enter_context(shop.fake)
            return shop

        yield open_one


@pytest.fixture(params=HARNESSES)
def shop(request, db, open_shop):
    """The sandbox gateway keeps its books in the database."""
    return open_shop(request.param)


@pytest.fixture(params=FAKES)
def remote_shop(request, open_shop):
    return open_shop(request.param)
