"""Release 0.1.0 could have several open invoices for one obligation. See `v0_1_0/make_reopened.py`."""

import json
import lzma
from importlib import import_module
from pathlib import Path

import pytest
from django.core.management import call_command
from django.db import DataError

from core import clock
from customers.models import Customer
from invoices.models import Invoice
from monitoring import watchdog
from tests.releases import questions
from tests.releases.restoring import restored
from tests.story import Subscriber
from tests.support.api import Api

pytestmark = pytest.mark.long_run


def test_each_is_chased_as_it_was_after_an_upgrade_that_was_interrupted(django_db_setup, django_db_blocker):
    kept = json.loads(lzma.decompress((Path(__file__).parent / "v0_1_0" / "reopened.json.xz").read_bytes()))
    api = Api(kept["api_key"])

    def standing():
        return questions.standing(lambda path: api.send("GET", path))

    with django_db_blocker.unblock(), restored(kept["database"].encode()):
        with pytest.MonkeyPatch.context() as patch:
            filling = import_module("billing.migrations.0001_fill_the_new_model")
            patch.setattr(filling, "LINK_THE_REST", filling.LINK_THE_REST + "SELECT 1 / 0")
            with pytest.raises(DataError):
                call_command("migrate", verbosity=0)
        call_command("migrate", verbosity=0)
        assert standing() == kept["standing"]

        api.post("/sandbox/clock", {"to": kept["carried_on_to"]})
        assert standing() == kept["standing_later"]
        assert watchdog.audit_findings(clock.now()) == []

        for invoice in Invoice.objects.filter(status="open").order_by("pk"):
            Subscriber(invoice.customer).pay(invoice=invoice)
        assert not Invoice.objects.filter(status="open").exists()
        assert {customer.subscriptions.get().status for customer in Customer.objects.all()} == {"active"}
        api.post("/sandbox/clock", {"to": "2027-03-22T15:00"})
        assert watchdog.audit_findings(clock.now()) == []
