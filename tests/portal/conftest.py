import pytest
from django.test import Client

from core import clock
from customers.links import portal_url
from tests.browser import *  # noqa: F403


@pytest.fixture
def signed_in():
    def enter(subscriber):
        client = Client()
        client.get(portal_url(subscriber.id, clock.now()))
        return client

    return enter
