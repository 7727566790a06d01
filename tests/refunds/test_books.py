"""What a refund does to invoices, credit and access."""

import pytest
from django.db import IntegrityError, transaction

from billing import cancellation, changes, corrections
from core import clock
from invoices.models import CreditNote, Invoice
from notifications.models import Event
from payments.disputes import handling
from payments.models import Refund
from payments.refunds import requests, sending
from sandbox.models import TestCharge
from subscriptions.models import Plan
from tests.story import day
from tests.support.b2b import balances, bill, on_invoice
from tests.support.refunds import (
    credit_notes,
    enter_dispute,
    failing,
    on_dispute,
    payments_of,
    refund,
    refunds_of,
)


def test_a_full_refund_reopens_nothing_and_the_subscription_renews(story, sandbox_sale, mailoutbox):
    payer = sandbox_sale.payer
    refund(payer, 1000, reason="We were down all week")
    story.run_to("04-01")
    assert payer.letters == ["03-01 receipt", "03-01 refund", "03-29 upcoming", "04-01 receipt"]
    assert ([invoice.status for invoice in payer.invoices], payer.status) == (["paid", "paid"], "active")
    assert CreditNote.objects.get().reason == "We were down all week"
    assert "is reduced by RUB\N{NBSP}1,000.00" in mailoutbox[1].body
    [(name, pdf, _kind)] = mailoutbox[1].attachments
    assert (name, pdf[:4]) == ("credit-note-10001.pdf", b"%PDF")
    assert Event.objects.get(type="payment.refunded").data["refunded"] == "1000.00"


@pytest.mark.parametrize("amount", [1000, 600])
def test_staff_can_end_access_with_the_refund(story, sandbox_sale, amount):
    story.run_to("03-12")
    refund(sandbox_sale.payer, amount, ends_access=True)
    assert (sandbox_sale.payer.status, sandbox_sale.payer.subscription.access) == ("cancelled", "none")
    story.run_to("04-05")
    assert (sandbox_sale.payer.charges, failing()) == (["03-01 ok"], [])


@pytest.mark.parametrize("ends_access", [False, True])
def test_refunding_march_in_april_leaves_april_paid(story, sandbox_sale, ends_access):
    payer = sandbox_sale.payer
    story.run_to("04-10")
    refund(payer, 1000, payment=sandbox_sale.payment, ends_access=ends_access)
    story.run_to("04-25")
    assert (payer.status, payer.subscription.paid_until) == ("active", day("05-01"))
    assert payer.subscription.cancel_on == (day("05-01") if ends_access else None)
    assert CreditNote.objects.get().invoice == payer.invoices[0]
    assert not [letter for letter in payer.letters if "overdue" in letter]


def test_refunding_a_late_payment_returns_the_paid_date_to_where_access_lapsed(story):
    payer = story.subscriber("link")
    story.run_to("03-20")
    payer.pay()
    assert payer.subscription.paid_until == day("04-20")
    refund(payer, 1000, reference="order 5", ends_access=True)
    story.run_to("03-25")
    assert (payer.status, payer.subscription.paid_until, failing()) == ("cancelled", day("03-01"), [])


def test_refunding_a_period_paid_ahead_keeps_the_running_one(story):
    payer = story.subscriber("transfer", kind="company")
    story.run_to("02-20")
    payer.pay()
    refund(payer, 1000, reference="order 5", ends_access=True)
    story.run_to("02-28")
    assert (payer.status, payer.subscription.cancel_on) == ("active", day("03-01"))
    story.run_to("03-02")
    assert (payer.status, len(payer.invoices), failing()) == ("cancelled", 1, [])


def test_an_upgrade_refunded_in_three_parts_gives_back_exactly_its_vat(story):
    story.plan("small", 1000, vat="22")
    large = story.plan("large", 2000, vat="22")
    payer = story.subscriber("card", card=["ok"], plan="small")
    story.run_to("03-22")
    payer.do(changes.change, plan=large)
    story.tick()
    upgrade = payer.invoices[-1]
    made = [refund(payer, amount) for amount in ("107.53", "107.53", "107.52")]
    assert (upgrade.total, payments_of(payer)[-1].left) == (32_258, 0)
    assert sum(note.vat for note in upgrade.credit_notes.all()) == upgrade.vat == 5_817
    assert [(line["amount"], line["vat_rate"]) for line in made[0].receipt["lines"]] == [(10_753, "22")]
    unused = payer.do(changes.quote, quantity=2).lines[0]
    assert (unused.amount, unused.vat_rate) == (-32_258, "22")


def test_refunded_money_is_not_credited_again_by_an_upgrade(story, sandbox_sale):
    large = story.plan("large", 2000)
    refund(sandbox_sale.payer, 400)
    quote = sandbox_sale.payer.do(changes.quote, plan=large)
    assert [line.amount for line in quote.lines] == [-60_000, 200_000]
    assert sandbox_sale.payer.subscription.price == Plan.objects.get(code="pro").price


def test_credit_is_refunded_first_and_needs_no_credit_note(story):
    payer = story.subscriber("transfer", kind="company")
    story.run_to("02-20")
    payer.pay(1500)
    with pytest.raises(requests.BadRefund, match="подписк"):
        refund(payer, 400, reference="order 5", ends_access=True)
    first = refund(payer, 400, reference="order 5")
    assert refund(payer, 400, reference="Order  5") == first
    assert (payer.credit, credit_notes(payer)) == (100, [])
    refund(payer, 300, reference="order 6")
    assert (payer.credit, credit_notes(payer), payer.invoices[0].status) == (0, ["200.00"], "paid")


def test_one_transfer_gives_back_two_equal_invoices_once_each(story):
    payer = story.subscriber("transfer", kind="company")
    story.plan("other", 1000)
    payer.subscribe("other", "transfer", paid_until="03-01")
    story.run_to("02-25")
    payer.pay(2000)
    first, second = payer.invoices
    made = refund(payer, 1000, reference="order 7", invoice=first)
    with pytest.raises(requests.PerhapsRecorded):
        refund(payer, 1000, reference="order 7")
    refund(payer, 1000, reference="order 7", invoice=second, ends_access=True)
    assert refund(payer, 1000, reference="order 7", invoice=first) == made
    assert (credit_notes(payer), payer.subscription.cancel_on) == (["1000.00"] * 2, day("03-01"))


def test_only_the_refunded_payments_money_leaves_a_shared_invoice(story):
    payer = story.subscriber("transfer", kind="company")
    story.run_to("02-20")
    first, _second = payer.pay(400), payer.pay(600)
    refund(payer, 400, payment=first, reference="order 5")
    assert [(payment.returned, payment.unspent) for payment in payments_of(payer)] == [(40_000, 0), (0, 0)]
    assert (payer.invoices[0].status, failing()) == ("paid", [])


@pytest.mark.parametrize("succeeds", [True, False])
def test_credit_on_its_way_back_does_not_also_pay_the_next_invoice(story, sandbox_sale, succeeds):
    payer = sandbox_sale.payer
    with payer.acting() as account:
        corrections.void(account, account.get(Invoice, payer.invoices[0].id), "A gift", "grant")
    story.jump_to("04-01 09:58")
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 600)
    story.run_to("04-01 10:05")
    assert (TestCharge.objects.latest("pk").amount, failing()) == (60_000, [])
    sandbox_sale.gateway.finish_refunds(succeed=succeeds)
    story.run_to("04-01 10:30")
    assert (credit_notes(payer), payer.credit) == ([], 0 if succeeds else 600)


@pytest.mark.parametrize("freed_by", ["void", "void of the named", "end"])
@pytest.mark.first_case_stands_in
def test_money_freed_during_its_refund_does_not_pay_another_invoice(story, sandbox_sale, freed_by):
    payer = sandbox_sale.payer
    bill(payer, 700)
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 1000, invoice=payer.invoices[0] if freed_by == "void of the named" else None)
    if freed_by == "end":
        payer.do(cancellation.cancel_now, "credit")
    else:
        on_invoice(payer, corrections.void, payer.invoices[0], "A mistake", "grant")
    sandbox_sale.gateway.finish_refunds()
    story.run_to("03-01 13:00")
    assert (sandbox_sale.books(), balances(payer), payer.credit) == ((1000, 1000), [0, 700], 0)


def test_a_refund_under_way_follows_its_invoice_to_a_reissue(story, sandbox_sale):
    payer = sandbox_sale.payer
    on_invoice(payer, corrections.void, payer.invoices[0], "A gift", "grant")
    setup = bill(payer, 400)
    bill(payer, 300, "Training")
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 200, invoice=setup)
    on_invoice(payer, corrections.reissue, setup, "New address")
    sandbox_sale.gateway.finish_refunds()
    story.run_to("03-01 13:00")
    assert (payer.credit, [one.credited / 100 for one in payer.invoices[2:]]) == (300, [0, 200])


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("meanwhile", ["void", "dispute"])
@pytest.mark.first_case_stands_in
def test_a_refund_ends_access_though_its_money_left_the_invoice_meanwhile(
    story, sandbox_sale, meanwhile, named
):
    payer = sandbox_sale.payer
    story.jump_to("03-12")
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 1000, ends_access=True, invoice=payer.invoices[0] if named else None)
    if meanwhile == "void":
        on_invoice(payer, corrections.void, payer.invoices[0], "By mistake", "grant")
    else:
        enter_dispute(payer, "03-20")
        on_dispute(payer, handling.close, "lost")
    assert payer.status == "active"
    sandbox_sale.gateway.finish_refunds()
    story.run_to("03-12 14:00")
    assert (payer.status, balances(payer), payer.credit) == ("cancelled", [0], 0)
    story.run_to("04-02")
    assert (payer.charges, failing()) == (["03-01 ok"], [])


def test_a_refund_ends_no_later_subscription_that_the_rest_of_its_payment_passed_through(story, sandbox_sale):
    payer = sandbox_sale.payer
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 10, ends_access=True)
    on_invoice(payer, corrections.void, payer.invoices[0], "By mistake", "cancel")
    payer.subscribe("pro", "link")
    payer.do(changes.change, quantity=2)
    sandbox_sale.gateway.finish_refunds()
    story.run_to("03-01 14:00")
    assert (refunds_of(payer), payer.status) == (["10.00 gateway succeeded"], "pending")


def test_a_lost_dispute_leaves_the_credit_that_a_refund_is_taking(story, sandbox_sale):
    payer = sandbox_sale.payer
    on_invoice(payer, corrections.void, payer.invoices[0], "A gift", "grant")
    bill(payer, 400)
    sandbox_sale.gateway.stall_next_refund()
    refund(payer, 600)
    enter_dispute(payer, "03-20", amount=400)
    on_dispute(payer, handling.close, "lost")
    sandbox_sale.gateway.finish_refunds()
    story.run_to("03-01 13:00")
    assert (balances(payer), credit_notes(payer)) == ([0, 400], [])


def test_a_worker_sends_the_refund_of_a_process_that_died(story, sandbox_sale, monkeypatch):
    monkeypatch.setattr(sending, "send_now", lambda refund: None)
    assert refund(sandbox_sale.payer, 300).state == "queued"
    Refund.objects.update(leased_until=None)
    story.tick()
    assert sandbox_sale.books() == (300, 300)


def test_a_dispute_stops_new_refunds_and_one_that_has_not_left(story, sandbox_sale, monkeypatch):
    monkeypatch.setattr(sending, "send_now", lambda refund: None)
    refund(sandbox_sale.payer, 300)
    enter_dispute(sandbox_sale.payer, "03-15")
    Refund.objects.update(leased_until=None)
    story.tick()
    assert (refunds_of(sandbox_sale.payer), sandbox_sale.books()) == (["300.00 gateway failed"], (0, 0))
    with pytest.raises(requests.Disputed):
        refund(sandbox_sale.payer, 300)


def test_a_cabinet_refund_of_money_already_sent_by_transfer_goes_to_staff(story, sandbox_sale):
    refund(sandbox_sale.payer, 700, reference="order 5")
    sandbox_sale.refund_in_cabinet(1000)
    sandbox_sale.prompt()
    story.tick()
    assert sandbox_sale.books() == (1000, 1000)
    assert sandbox_sale.payer.customer.tasks.get(kind="refund.overpaid").data == {"amount": 70_000}


@pytest.mark.parametrize(
    ("rows", "guard"),
    [
        ([{"amount": 100_001}], "larger than what is left"),
        ([{}, {"state": "in_doubt"}], "one_unresolved_refund"),
        ([{"state": "succeeded", "external_id": "r1"}] * 2, "refund_booked_once"),
    ],
)
def test_the_database_is_the_last_guard(sandbox_sale, rows, guard):
    payment = sandbox_sale.payment
    usual = {"customer": payment.customer, "payment": payment, "amount": 100, "state": "queued"}
    with pytest.raises(IntegrityError, match=guard), transaction.atomic():
        Refund.objects.bulk_create(Refund(created_at=clock.now(), **usual | row) for row in rows)
