"""Which fiscal receipts the money calls for, at the test gateway."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backfills.personal_data import anonymising
from billing import balance, cancellation, changes, corrections
from billing.engine import tick
from core import clock
from dunning import charges
from invoices.one_off import Item
from payments import balance_ledger, manual
from payments.bank import queue, review
from payments.disputes import handling
from payments.gateways.base import ReceiptLine
from payments.models import Payment, Receipt
from payments.models.bank import BankTransfer
from payments.receipts import lines
from sandbox import travel
from sandbox.models import TestReceipt
from subscriptions.models import Plan
from tests.story import day, moment
from tests.support import b2b
from tests.support.b2b import on_invoice
from tests.support.receipts import assert_receipts_add_up, receipts_of, spend, top_up
from tests.support.refunds import enter_dispute, failing, on_dispute, refund


@pytest.fixture
def choose(settings):
    def choose_these(**choices):
        options = {"class": "sandbox.gateway.SandboxGateway", "receipts": {"tax_system": "osn", **choices}}
        settings.BILLING_GATEWAYS = {"sandbox": options}

    choose_these()
    return choose_these


def modes(receipt):
    return [(line["mode"], line["amount"] // 100) for line in receipt.lines]


def test_an_advance_is_offset_once_however_its_money_moves(story, choose, api, signed_in):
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

    listed = api.items(f"/payments/{anna.customer.payments.get().id}/receipts")
    assert sorted((one["kind"], one["amount"], one["status"]) for one in listed) == [
        ("advance", "1500.00", "issued"),
        ("offset", "200.00", "issued"),
        ("offset", "700.00", "issued"),
        ("refund", "700.00", "issued"),
    ]
    own, strangers = (signed_in(one).get("/portal/receipts").text for one in (anna, story.customer()))
    assert [(one["fiscal_data"] in own, one["fiscal_data"] in strangers) for one in listed] == [
        (True, False)
    ] * 4
    Receipt.objects.filter(kind="refund").update(amount=1)
    assert "receipt_sums" in failing()


def test_a_period_is_a_prepayment_until_it_ends_and_usage_never_is(story, choose):
    choose(payment_mode="full_prepayment")
    story.metered_plan("calls", 1000)
    anna = story.subscriber("card", card=["ok"], plan="calls")
    anna.use(50)
    story.run_to("03-01")
    assert modes(Receipt.objects.get()) == [("full_prepayment", 1000), ("full_payment", 50)]
    refund(anna, 400)
    story.jump_to("03-31 23:00")
    # Not a whole beat, which would store the usage that is otherwise left until the morning.
    travel.move(moment("04-01 00:00"), tick_once=tick.work_through)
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


def test_a_refund_of_unused_days_undoes_those_and_not_what_else_the_money_bought(story, choose):
    anna = story.subscriber("link", paid_until="02-01")
    anna.pay(invoice=top_up(anna, 1300))
    spend(anna, 300)
    story.tick()
    story.jump_to("02-15")
    anna.do(cancellation.cancel_now, "refund")
    undone = Receipt.objects.get(kind="refund").lines
    assert [(line["amount"], line["vat_rate"]) for line in undone] == [(50_000, "none")]


def refunded_at_rates():
    undone = Receipt.objects.get(kind="refund").lines
    return sorted((line["amount"] / 100, line["vat_rate"], line["mode"]) for line in undone)


def test_unused_days_go_back_at_their_own_rates_and_not_as_usage_or_an_advance(story, choose):
    story.metered_plan("taxed", 3100, vat="22")
    dearer = story.plan("exempt", 6200)
    anna = story.subscriber("link", plan="taxed")
    anna.pay(invoice=top_up(anna, 9000))
    anna.use(500)
    for when in ("03-01", "03-17"):
        story.jump_to(when)
        tick.work_through()
    anna.do(changes.change, plan=dearer)
    story.jump_to("03-22")
    anna.do(cancellation.cancel_now, "refund")
    assert refunded_at_rates() == [(1000, "22", "full_payment"), (1000, "none", "full_payment")]
    assert "Calls" not in str(Receipt.objects.get(kind="refund").lines)


def test_a_refund_of_periods_at_two_rates_has_the_vat_of_its_credit_note(story, choose):
    Plan.objects.update(next_vat="22", next_vat_from=day("03-01"))
    anna = story.subscriber("transfer", paid_until="02-01")
    for when in ("02-01", "02-22"):
        story.jump_to(when)
        tick.work_through()
        anna.pay()
    anna.do(changes.change, quantity=2)
    anna.pay()
    story.jump_to("03-01")
    refund(anna, 610, reference="order 7")
    assert refunded_at_rates() == [(610, "22", "full_payment")]


def test_days_that_an_upgrade_hands_in_come_off_their_own_rate_and_not_off_an_add_on(story, choose):
    dearer, support = story.plan("plus", 1100), story.add_on("support", 1000, vat="22")
    anna = story.subscriber("link")
    anna.do(changes.change, plan=dearer, add_ons={support: 1})
    anna.pay()
    sold = [(line["amount"] / 100, line["vat_rate"]) for line in Receipt.objects.get().lines]
    assert sold == [(100, "none"), (1000, "22")]
    story.jump_to("02-15")
    anna.do(cancellation.cancel_now, "refund")
    assert refunded_at_rates() == [(50, "none", "full_payment"), (500, "22", "full_payment")]


def test_a_refund_after_unused_days_were_credited_has_the_vat_of_what_is_left(story, choose):
    story.metered_plan("calls", 3100, next_vat="22", next_vat_from=day("03-01"))
    anna = story.subscriber("card", card=["ok"], plan="calls")
    anna.use(1000)
    story.jump_to("03-01")
    tick.work_through()
    story.jump_to("03-11")
    anna.do(cancellation.cancel_now, "credit")
    refund(anna, 2100 + 200)
    assert refunded_at_rates() == [(100, "none", "full_payment"), (2200, "22", "full_payment")]


@pytest.mark.parametrize("is_confirmed", [False, True])
def test_a_statement_gives_an_individuals_transfer_its_receipt_and_spares_staff_the_reminder(
    story, choose, is_confirmed
):
    anna = story.subscriber("transfer")
    story.run_to("02-27")
    confirmed = is_confirmed and anna.pay(dated="02-26")
    purpose = f"Оплата по счёту {anna.invoices[0].number}"
    payer = {"inn": "500100732259", "ПлательщикСчет": "40817810000000000001", "Плательщик1": "Иванов И. И."}
    b2b.upload("02-01", "02-26", b2b.credit("02-26", 1000, purpose, **payer))
    for waiting in BankTransfer.objects.filter(outcome="review"):
        if confirmed:
            review.link(waiting.id, [confirmed.id], **b2b.by_staff())
        else:
            review.credit(waiting.id, anna.id, **b2b.by_staff())
    story.tick()
    assert (receipts_of(anna), queue.needing_receipts().count()) == (["sale 1000 issued"], 0)


def test_erasing_a_customer_waits_for_their_receipts_and_leaves_nothing_personal_in_them(story, choose):
    anna = story.customer()
    anna.pay(invoice=top_up(anna, 500))
    spend(anna, 200, "A report on Anna")
    with pytest.raises(anonymising.StillInUse, match=r"receipt|чек"):
        anonymising.anonymise(anna.id, now=clock.now(), actor="test")
    story.tick()
    anonymising.anonymise(anna.id, now=clock.now(), actor="test")
    stored = str(list(Receipt.objects.values()))
    assert ("Anna" in stored, "@" in stored, receipts_of(anna)) == (
        False,
        False,
        ["advance 500 issued", "offset 200 issued"],
    )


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


def test_a_top_up_that_is_lost_in_a_dispute_and_won_back_is_one_top_up_and_keeps_its_receipts(story, choose):
    anna = story.customer()
    anna.save_card("ok")
    on_invoice(anna, charges.retry, top_up(anna, 1500))
    story.tick()
    spend(anna, 300)
    enter_dispute(anna, "02-08")
    for verdict in ("lost", "won"):
        on_dispute(anna, handling.close, verdict)
    spend(anna, 200)
    with anna.acting() as account:
        assert [entry.kind for entry in balance_ledger.entries(account)].count("top_up") == 1
    assert anna.tasks == []
    refund(anna, 1000, reference="order 7")
    story.tick()
    issued = ["advance 1500", "offset 300", "offset 200", "refund 1000"]
    assert (receipts_of(anna), failing()) == ([f"{one} issued" for one in issued], [])
    assert modes(Receipt.objects.get(kind="refund")) == [("advance", 1000)]


def test_part_of_a_sign_up_is_an_advance_until_the_rest_comes(story, choose):
    anna = story.customer()
    anna.subscribe("pro", "transfer")
    for amount in (400, 600):
        anna.pay(amount)
        story.tick()
    assert receipts_of(anna) == ["advance 400 issued", "sale 600 issued", "offset 400 issued"]
    assert_receipts_add_up(anna)


def test_a_remainder_that_was_carried_is_receipted_with_the_vat_of_what_it_was_for(story, choose):
    anna = story.customer()
    anna.save_card("ok")
    for amount, rate in ((60, "22"), (10_000, "10")):
        with anna.acting() as account:
            balance.sell(account, [Item("Report", amount, rate)], "card")
        story.tick(whole_beat=False)
    sold = [(line["amount"], line["vat_rate"]) for line in Receipt.objects.get().lines]
    assert sold == [(10_000, "10"), (60, "22")]
