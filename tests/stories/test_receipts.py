"""Which fiscal receipts the money calls for, at the test gateway."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing import balance, corrections
from billing.engine import tick
from payments import manual
from payments.gateways.base import ReceiptLine
from payments.models import Payment, Receipt
from payments.receipts import lines
from sandbox.models import TestReceipt
from tests.support.b2b import on_invoice
from tests.support.receipts import assert_receipts_add_up, receipts_of, spend, top_up
from tests.support.refunds import refund


@pytest.fixture
def choose(settings):
    def choose_these(**choices):
        options = {"class": "sandbox.gateway.SandboxGateway", "receipts": {"tax_system": "osn", **choices}}
        settings.BILLING_GATEWAYS = {"sandbox": options}

    choose_these()
    return choose_these


def modes(receipt):
    return [(line["mode"], line["amount"] // 100) for line in receipt.lines]


def test_an_advance_is_offset_once_however_its_money_moves(story, choose):
    anna = story.subscriber("link")
    anna.pay(invoice=top_up(anna, 1500))
    with anna.acting() as account:
        balance.give_credit(account, 10_000, "Sorry")
    first = spend(anna, 300)
    story.tick()
    assert receipts_of(anna) == ["advance 1500 issued", "offset 200 issued"], "given credit is no money"
    on_invoice(anna, corrections.reissue, first, "New address")
    on_invoice(anna, corrections.void, anna.invoices[-1], "By mistake")
    story.run_to("03-01")
    assert receipts_of(anna)[2:] == ["offset 700 issued"], "200 of the 900 were receipted before"
    refund(anna, 700, reference="order 7")
    story.tick()
    assert modes(Receipt.objects.get(kind="refund")) == [("full_payment", 100), ("advance", 600)]
    assert (Receipt.objects.get(kind="advance").open_advance, TestReceipt.objects.count()) == (0, 4)
    assert_receipts_add_up(anna)


def test_a_period_is_a_prepayment_until_it_ends_and_usage_never_is(story, choose):
    choose(payment_mode="full_prepayment")
    story.metered_plan("calls", 1000)
    anna = story.subscriber("card", card=["ok"], plan="calls")
    anna.use(50)
    story.run_to("03-01")
    assert modes(Receipt.objects.get()) == [("full_prepayment", 1000), ("full_payment", 50)]
    refund(anna, 400)
    story.jump_to("03-31 23:00")
    story.run_to("04-01 00:00")
    assert receipts_of(anna) == ["sale 1050 issued", "refund 400 issued", "offset 600 issued"]
    assert (
        Receipt.objects.get(kind="offset").lines[0]["description"]
        == anna.invoices[0].lines.first().description
    )


def test_only_an_individuals_transfer_gets_one_and_a_mistake_is_undone(story, choose):
    payers = [story.subscriber("transfer", kind=kind) for kind in ("company", "person", "person")]
    firm, anna, boris = payers
    story.run_to("02-27")

    def undo(payer):
        with payer.acting() as account:
            manual.reverse(account, account.get(Payment, payer.customer.payments.get().id), "Not theirs")

    for payer in payers:
        payer.pay(1200)
    undo(boris)
    story.tick()
    assert modes(Receipt.objects.get(customer=anna.id)) == [("full_payment", 1000), ("advance", 200)]
    undo(anna)
    story.tick()
    assert list(map(receipts_of, (firm, anna, boris))) == [
        [],
        ["sale 1200 issued", "refund 1200 issued"],
        ["sale 1200 cancelled"],
    ]


def test_renewals_with_receipts_take_no_more_queries_for_more_customers(story, choose, settings):
    choose(payment_mode="full_prepayment")
    settings.BILLING_CHORES, queries = {}, {}
    for count, renews_on, ends_on in ((2, "03-01", "04-01"), (6, "03-10", "04-10")):
        for _ in range(count):
            story.subscriber("card", card=["ok"], paid_until=renews_on)
        queries[ends_on] = 0
    for when in ("03-01", "03-10", "03-30"):
        story.jump_to(when)
        tick.run()
    for ends_on in queries:
        story.jump_to(ends_on)
        with CaptureQueriesContext(connection) as captured:
            tick.run(messages=False)
        queries[ends_on] = len(captured)
    assert Receipt.objects.filter(kind="offset", state="issued").count() == 8
    assert queries["04-10"] <= queries["04-01"]


def test_too_many_lines_are_folded_without_losing_a_kopeck():
    many = [ReceiptLine(f"Line {n}", 101, "22" if n % 2 else "none", "full_payment") for n in range(90)]
    assert [(line.vat_rate, line.amount) for line in lines.fitted(many)] == [("none", 4545), ("22", 4545)]
