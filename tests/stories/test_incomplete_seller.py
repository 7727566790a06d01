import importlib

import pytest
from django.apps import apps
from django.db import connection, transaction

from billing import cancellation
from billing.engine import tick
from core import clock
from customers.models import BankAccount, Seller, StaffTask
from invoices.models import Invoice
from monitoring import watchdog
from subscriptions.models import Subscription
from tests.story import day
from tests.support import forms
from tests.support.commands import invoice, refused, run
from tests.support.import_files import load, row

SELLER = {"name": "ООО «Пример»", "inn": "1234567894"}
ACCOUNTS = [{"number": "40702810200000000001", "bik": "044525225", "bank": "ПАО Банк"}]


def waiting_tasks():
    return list(StaffTask.objects.filter(closed_at=None, blocks_billing=True).values_list("kind", flat=True))


def tick_on(story, when):
    story.jump_to(when)
    story.tick()


def test_a_first_invoice_is_refused_with_no_seller_and_a_transfer_with_no_account(story, api):
    story.customer("a")
    wanted = {"customer": "a", "plan": "pro"}
    Seller.objects.all().delete()
    answer = api.post("/subscriptions", {**wanted, "collection": "link"}, status=409)
    assert answer["code"] == "seller_incomplete"
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": []})
    by_transfer = {**wanted, "collection": "transfer"}
    assert api.refusal("POST", "/subscriptions", by_transfer) == "409 seller_incomplete"
    assert not Subscription.objects.exists()
    assert api.create("/subscriptions", {**wanted, "collection": "link"})["pay_url"]


def test_staff_cannot_move_to_transfers_with_no_account(story, boss):
    payer = story.subscriber("link", kind="company")
    BankAccount.objects.all().delete()
    answer = boss.do("set-collection", payer.subscription, collection="transfer")
    assert payer.subscription.collection == "link"
    assert "named a bank account" in answer.text


def test_a_renewal_waits_for_the_account_and_then_gets_its_full_time(story, api, boss, health):
    company = story.subscriber("transfer", kind="company")
    BankAccount.objects.all().delete()
    tick_on(story, "03-15")
    assert (company.invoices, company.letters, company.subscription.access) == ([], [], "full")
    assert waiting_tasks() == ["seller.no_account"]
    assert "seller_incomplete" in health()
    assert "Add a bank account" in boss.read("/admin/customers/stafftask/")

    api.call("PUT", "/seller", {**SELLER, "bank_accounts": ACCOUNTS})
    story.tick()
    [bill] = company.invoices
    assert (bill.period_start, bill.due_date) == (day("03-01"), day("03-22"))
    assert bill.seller["bank_account"]["number"] == ACCOUNTS[0]["number"]
    assert (company.status, waiting_tasks(), health()) == ("active", [], [])


def test_a_wait_of_over_a_period_needs_no_second_decision(story, api):
    payer = story.subscriber("card", card=["ok"])
    Seller.objects.all().delete()
    tick_on(story, "03-01")
    assert payer.charges == []
    story.jump_to("04-05")
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": []})
    story.tick()
    assert (payer.charges, waiting_tasks()) == (["04-05 ok"], [])


def test_a_postpaid_subscription_ends_only_with_its_last_invoice(story, api):
    company = story.subscriber("postpaid", kind="company", paid_until="02-01")
    BankAccount.objects.all().delete()
    company.do(cancellation.cancel)
    tick_on(story, "03-03")
    assert (company.invoices, company.status) == ([], "active")
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": ACCOUNTS})
    story.tick()
    assert ([(i.total, i.period_end) for i in company.invoices], company.status) == (
        [(100_000, day("03-01"))],
        "cancelled",
    )


def test_money_is_booked_though_the_renewal_that_it_reprices_cannot_be_reissued(story, api):
    payer = story.subscriber("link", plan="start")
    tick_on(story, "02-26")
    api.post(f"/subscriptions/{payer.subscription.id}/change", {"plan": "pro"})
    Seller.objects.all().delete()
    payer.pay(invoice=payer.invoices[-1])
    story.tick()
    assert (payer.subscription.plan.code, [i.status for i in payer.invoices]) == ("pro", ["void", "paid"])
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": []})
    story.tick()
    assert (payer.invoices[-1].total, payer.invoices[-1].status) == (100_000, Invoice.Status.OPEN)


@pytest.fixture
def late_in_live_mode(story, settings):
    """A company that is two weeks late with a transfer, under a seller who has not said how those are seen."""
    company = story.subscriber("transfer", kind="company")
    tick_on(story, "02-19")
    story.jump_to("03-15")
    settings.SANDBOX = False
    tick.run()
    return company


def test_a_transfer_is_not_chased_until_the_seller_says_how_it_would_be_seen(late_in_live_mode, api):
    company = late_in_live_mode
    assert (company.letters, company.subscription.access) == (["02-19 invoice"], "full")
    assert waiting_tasks() == ["seller.transfers_unseen"]
    # Not through /health, which in live mode may give an earlier test's answer.
    assert "seller_incomplete" in [found.name for found in watchdog.findings(clock.now())]

    details = {**SELLER, "bank_accounts": ACCOUNTS}
    api.call("PUT", "/seller", {**details, "transfers_known_by": "by_hand"})
    assert api.call("PUT", "/seller", details)["transfers_known_by"] == "by_hand"
    tick.run()
    assert (company.letters[1:], company.subscription.grace_ends_on) == (
        ["03-15 final_warning"],
        day("03-17"),
    )
    assert (waiting_tasks(), watchdog.findings(clock.now())) == ([], [])


def test_a_seller_who_chooses_statements_is_asked_for_the_first(late_in_live_mode, story, boss, settings):
    settings.SANDBOX = True
    boss.do("edit-seller", transfers_known_by="statements")
    story.run_to("03-18")
    company = late_in_live_mode
    assert (company.subscription.access, waiting_tasks()) == ("full", ["hold.statement"])


def test_an_upgrade_takes_the_choice_from_the_payments_already_booked(story, debtor):
    migrate = importlib.import_module("billing.migrations.0001_fill_the_new_model").take_from_habit
    migrate(apps, None)
    assert Seller.load().transfers_known_by == ""
    debtor.pay()
    migrate(apps, None)
    assert Seller.load().transfers_known_by == "by_hand"


def test_an_import_says_what_will_wait_and_takes_no_debt_that_cannot_be_paid(story, history):
    BankAccount.objects.all().delete()
    summary = load(row("a", kind="company", collection="transfer"), row("b"))
    assert "named a bank account" in refused(*history(invoice()))
    assert summary.awaiting_seller == 1
    assert "details are incomplete" in run("run_billing", "--dry-run")


def test_an_invoice_that_an_earlier_version_issued_with_no_account_can_be_paid_once_there_is_one(
    story, api, client, mailoutbox
):
    company = story.subscriber("transfer", kind="company")
    tick_on(story, "02-19")
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        Invoice.objects.update(seller={**company.invoices[0].seller, "bank_account": None})
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": ACCOUNTS})
    tick_on(story, "03-02")
    letter = mailoutbox[-1]
    shown = [letter.body, forms.text(letter.attachments[0][1]), client.get(company.invoices[0].pay_url).text]
    assert [ACCOUNTS[0]["number"] in text for text in shown] == [True] * 3
