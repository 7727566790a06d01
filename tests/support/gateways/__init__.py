"""Stateful stand-ins for the gateways, on loopback. They import nothing from the adapters."""

from tests.support.gateways.cloudpayments import FakeCloudPayments
from tests.support.gateways.stripe import FakeStripe
from tests.support.gateways.tbank import FakeTBank
from tests.support.gateways.yookassa import FakeYooKassa

FAKES = {fake.name: fake for fake in (FakeYooKassa, FakeTBank, FakeCloudPayments, FakeStripe)}
