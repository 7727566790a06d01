"""A card that an import brings is not the customer's answer to a debt."""

import pytest

from tests.support.commands import invoice, run
from tests.support.import_files import CARD, imported, load, row

SUSPENDED = {"status": "suspended", "paid_until": "2027-01-01"}


@pytest.mark.parametrize("attested", ["", "The director vouches"])
def test_only_a_card_that_the_customer_saves_is_charged_while_suspended(story, history, attested):
    load(row(collection="card", **SUSPENDED))
    run(*history(invoice(issue_date="2027-01-01", plan="pro", period_start="2027-01-01")))
    story.jump_to("02-01 13:00")
    load(row(**CARD | ({"consent_date": ""} if attested else {}), **SUSPENDED), consent_attested=attested)
    story.run_to("02-02")
    anna = imported()
    assert anna.customer.cards.get().is_chargeable
    assert (anna.status, anna.charges) == ("suspended", [])

    anna.save_card("ok")
    story.tick()
    assert (anna.status, anna.charges) == ("active", ["02-02 ok"])
