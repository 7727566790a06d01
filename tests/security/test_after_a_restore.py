"""What a backup has lost must not be given out, or taken, a second time."""

from datetime import timedelta

import pytest
from django.db.models import F

from core import clock, copy_guard
from core.models import Controls
from dunning import brakes
from invoices.models import CreditNote
from monitoring.watchdog import findings
from payments.reconciliation import daily
from tests.support import b2b
from tests.support.commands import run
from tests.support.dumps import back_up, restore


@pytest.fixture
def live(story, settings):
    """Only a live database can be a copy."""
    settings.SANDBOX, settings.BILLING_GATEWAYS = False, {}
    copy_guard.claim()


def restore_later(backup, hours):
    """Time cannot be made to pass, so the restored installation is made older."""
    restore(backup)
    Controls.objects.update(installed_at=F("installed_at") - timedelta(hours=hours))


def issue_documents(api, customer):
    """An invoice, and a credit note on it. Returns their numbers."""
    invoice = b2b.bill(customer, 700, f"Work {len(customer.invoices)}")
    payment = customer.pay(invoice=invoice)
    api.create(f"/payments/{payment.id}/refunds", {"amount": "100", "reference": f"back {invoice.number}"})
    return [f"invoice {invoice.number}", f"credit note {CreditNote.objects.get(invoice=invoice).number}"]


@pytest.mark.parametrize("first_number", [None, 202_700_001])
@pytest.mark.long_run
def test_no_number_repeats_however_often_a_backup_is_restored(story, api, live, first_number):
    customer = story.customer()
    if first_number:
        run("set_invoice_number", first_number)
    backup = back_up()
    numbers = issue_documents(api, customer)
    for hours in (1, 2):
        restore_later(backup, hours)
        run("claim_database")
        run("after_restore", "--since", "2027-02-01")
        brakes.resume()
        numbers += issue_documents(api, customer) + issue_documents(api, customer)
    assert len(set(numbers)) == 10
    assert "number_gaps" not in [finding.name for finding in findings(clock.now())]


def test_a_restored_database_that_nobody_has_claimed_repeats_no_number_or_position(story, api, live):
    customer = story.customer()
    backup = back_up()
    lost = b2b.bill(customer, 700).number
    cursor = api.items("/events")[-1]["position"]
    restore(backup)
    first, second = (int(b2b.bill(customer, amount).number) for amount in (800, 900))
    assert (first > int(lost), second) == (True, first + 1)
    assert [event["data"]["total"] for event in api.items(f"/events?after={cursor}")] == ["800.00", "900.00"]


def test_a_transfer_finds_an_invoice_that_was_numbered_after_a_restore(story, live):
    company = b2b.company(story, collection=None)
    b2b.bill(company, 700, "Lost")
    restore_later(back_up(), hours=10 * 365 * 24)
    run("claim_database")
    invoice = b2b.bill(company, 700)
    b2b.upload("02-01", "02-01", b2b.credit("02-01", 700, f"Оплата по счёту № {invoice.number}"))
    assert b2b.balances(company) == [700, 0]


def test_moving_the_database_with_nothing_lost_leaves_no_gap(story, live):
    customer = story.customer()
    b2b.bill(customer, 700)
    restore(back_up())
    run("claim_database", "--nothing-lost")
    assert b2b.bill(customer, 800).number == "10002"


def test_a_session_that_ended_after_the_backup_does_not_come_back(story, live, boss):
    backup, cookie = back_up(), boss.cookies["sessionid"].value
    boss.post("/admin/logout/")
    restore(backup)
    run("claim_database")
    boss.cookies["sessionid"] = cookie
    assert boss.get("/admin/").status_code == 302


@pytest.mark.parametrize("since", [("--since", "2027-03-09"), ()])
@pytest.mark.long_run
def test_charges_are_found_whatever_day_the_operator_gives_for_the_backup(open_till, story, since):
    till = open_till("yookassa")
    anna = till.subscriber()
    story.jump_to("02-28")
    daily.compare_daily(clock.now())
    backup = back_up()
    story.jump_to("03-01")
    story.tick()

    restore(backup)
    story.jump_to("03-10")
    assert "booked 1," in run("after_restore", *since)
    brakes.resume()
    story.tick()
    assert (till.agreed_charges(), [invoice.status for invoice in anna.invoices]) == (1, ["paid"])


@pytest.mark.parametrize(
    ("purpose", "left"),
    [("Доплата {0}", [300, 400]), ("Оплата подписки, тел. 9161234567", [700, 0])],
)
def test_a_number_as_long_as_a_telephones_names_an_invoice_only_if_one_has_it(story, purpose, left):
    run("set_invoice_number", 3_153_710_001)
    company = b2b.company(story, collection=None)
    first = b2b.bill(company, 700)
    b2b.bill(company, 400, "Training")
    b2b.upload("02-01", "02-01", b2b.credit("02-01", 400, purpose.format(first.number)))
    assert b2b.balances(company) == left
