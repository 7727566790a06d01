"""Stateful stand-ins for the gateways, on loopback. They import nothing from the adapters."""

from tests.gateways.fakes.cloudpayments import FakeCloudPayments
from tests.gateways.fakes.stripe import FakeStripe
from tests.gateways.fakes.tbank import FakeTBank
from tests.gateways.fakes.yookassa import FakeYooKassa

FAKES = {fake.name: fake for fake in (FakeYooKassa, FakeTBank, FakeCloudPayments, FakeStripe)}
