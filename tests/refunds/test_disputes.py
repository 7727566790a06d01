import smtplib

import pytest
from django.core.mail import EmailMessage

from billing import corrections
from core import clock
from customers.models import StaffTask
from dunning import charges
from notifications.models import Event
from payments.attempts.followups import look_again
from payments.disputes import handling
from payments.gateways.base import Subject
from payments.models import Dispute, Outflow, Refund
from payments.refunds import booking, requests
from sandbox.models import TestRefund
from sandbox.refunds import refund_in_cabinet
from tests.story import day
from tests.support import books
from tests.support.b2b import balances, bill, on_invoice
from tests.support.factories import UserFactory
from tests.support.receipts import receipts_of
from tests.support.refunds import (
    credit_notes,
    dispute_of,
    enter_dispute,
    failing,
    on_dispute,
    payments_of,
    refund,
)
from tests.support.reports import reverse


@pytest.fixture
def reminders(mailoutbox, settings):
    settings.LANGUAGE_CODE = "en"
    UserFactory(username="owner", is_superuser=True, email="owner@example.com")
    UserFactory(username="viewer", email="viewer@example.com")
    return lambda: [email for email in mailoutbox if email.to == ["owner@example.com"]]


@pytest.mark.gateways_take_turns
def test_an_open_dispute_stops_the_card_and_changes_no_access(story, sale):
    story.jump_to("03-10")
    enter_dispute(sale.payer, "04-20")
    story.tick()
    assert (sale.payer.status, sale.payer.subscription.access) == ("active", "full")
    assert (sale.payer.invoices[0].status, sale.payer.tasks) == ("paid", ["dispute.respond"])
    story.jump_to("04-01")
    story.tick()
    assert (sale.payer.customer.attempts.count(), sale.payer.invoices[1].status) == (1, "open")
    assert "a payment was disputed" in sale.payer.messages[-1].text
    assert failing() == []


def test_a_lost_dispute_reopens_the_invoice_from_that_day_and_nothing_is_charged(story, sandbox_sale):
    payer = sandbox_sale.payer
    enter_dispute(payer, "03-08")
    story.run_to("03-15")
    on_dispute(payer, handling.close, "lost")
    payer.save_card("ok")
    story.run_to("03-23")
    assert payer.letters[1:] == ["03-15 overdue", "03-18 overdue", "03-20 final_warning", "03-22 suspended"]
    assert (payer.invoices[0].day_zero, payer.charges, payer.tasks) == (day("03-15"), ["03-01 ok"], [])
    assert list(Outflow.objects.values_list("kind", "amount")) == [("chargeback", 100_000)]
    events = Event.objects.filter(type__startswith="dispute").order_by("pk")
    assert [event.data["status"] for event in events] == ["open", "lost"]


def test_a_loss_that_turns_into_a_win_pays_the_invoice_again(story, sandbox_sale):
    payer = sandbox_sale.payer
    enter_dispute(payer, "03-08", amount=400)
    for verdict, balance in [("lost", 40_000), ("won", 0), ("lost", 40_000)]:
        on_dispute(payer, handling.close, verdict)
        story.tick()
        assert payer.invoices[0].balance == balance
    assert ([payment.left for payment in payments_of(payer)], failing()) == ([60_000, 0], [])


def test_money_regained_pays_the_reissue_of_its_invoice_and_not_an_older_debt(story):
    payer = story.subscriber("card", card=["ok"])
    bill(payer, 700)
    story.run_to("03-01")
    enter_dispute(payer, "03-08")
    on_dispute(payer, handling.close, "lost")
    on_invoice(payer, corrections.reissue, payer.invoices[1], "New address")
    on_dispute(payer, handling.close, "won")
    assert (balances(payer), payer.status, payer.tasks) == ([700, 0, 0], "active", [])


def test_money_regained_pays_what_it_had_gone_on_to_pay(story, sandbox_sale):
    payer = sandbox_sale.payer
    bill(payer, 700)
    mistake = payer.pay()
    on_invoice(payer, corrections.void, payer.invoices[0], "A gift", "grant")
    bill(payer, 1000, "Training")
    enter_dispute(payer, "03-08", payment=sandbox_sale.payment)
    on_dispute(payer, handling.close, "lost")
    reverse(payer, mistake)
    on_dispute(payer, handling.close, "won")
    assert balances(payer) == [0, 700, 0]


def test_a_loss_takes_no_more_than_a_refund_left(story, sandbox_sale):
    refund(sandbox_sale.payer, 300)
    enter_dispute(sandbox_sale.payer, "03-08")
    on_dispute(sandbox_sale.payer, handling.close, "lost")
    assert (sandbox_sale.payer.invoices[0].balance, sandbox_sale.payer.tasks) == (70_000, ["dispute.excess"])


def bounced_sale(story, sell, amount):
    sale = sell("stripe")
    refund(sale.payer, amount)
    [made] = sale.gateway.refunds.values()
    made.status = "failed"
    sale.prompt()
    story.tick()
    return sale


def test_a_cabinet_refund_takes_a_refund_that_came_back_and_the_rest_and_may_come_back_too(story, sell):
    sale = bounced_sale(story, sell, 300)
    sale.refund_in_cabinet(1000)
    sale.prompt()
    story.tick()
    assert ([one.left for one in payments_of(sale.payer)], sale.payer.tasks) == (
        [0, 0],
        ["refund.in_cabinet"],
    )
    for made in sale.gateway.refunds.values():
        made.status = "failed"
    sale.prompt()
    story.tick()
    assert (sale.payer.credit, failing()) == (1000, [])


def test_staff_are_asked_to_send_only_what_is_left_of_a_refund_that_came_back(story, sell):
    payer = bounced_sale(story, sell, 600).payer
    refund(payer, 100, reference="order 9")
    bill(payer, 200)
    assert StaffTask.objects.get(kind=booking.BOUNCED).data["amount"] == 30_000
    story.jump_to("03-10")
    bill(payer, 300, "Training")
    assert (payer.credit, payer.tasks) == (0, [])


def test_a_refund_that_comes_back_twice_stays_under_its_payers_name_in_1c(story):
    anna = story.subscriber("transfer", card=["ok"])
    books.on(story, "02-24")
    on_invoice(anna, charges.retry, anna.invoices[0])
    story.tick()
    charge = payments_of(anna)[0].external_id
    for when in ("02-25", "02-26", "02-27", "02-28"):
        if not TestRefund.objects.filter(state="succeeded").update(state="failed"):
            refund_in_cabinet(charge, 30_000)
        look_again("sandbox", [charge], Subject.REFUND, clock.now())
        books.on(story, when)
    payers = books.texts(books.exported(day("02-01")), "Документ.ОперацияПоПлатежнойКарте/Контрагент/Ссылка")
    assert payers == [str(anna.id)] * 5


def test_a_cabinet_refund_takes_money_regained_too_with_one_receipt(story, settings):
    options = {"class": "sandbox.gateway.SandboxGateway", "receipts": {"tax_system": "osn"}}
    settings.BILLING_GATEWAYS = {"sandbox": options}
    payer = story.subscriber("card", card=["ok"])
    story.run_to("03-01")
    enter_dispute(payer, "03-08", amount=400)
    for verdict in ("lost", "won"):
        on_dispute(payer, handling.close, verdict)
    charge = payments_of(payer)[0].external_id
    refund_in_cabinet(charge, 100_000)
    look_again("sandbox", [charge], Subject.REFUND, clock.now())
    story.tick()
    assert ([one.left for one in payments_of(payer)], payer.tasks) == ([0, 0], ["refund.in_cabinet"])
    assert [one.rpartition(" ")[0] for one in receipts_of(payer)] == ["sale 1000", "refund 1000"]
    assert (credit_notes(payer), failing()) == (["1000.00"], [])


def test_money_regained_gets_a_refund_receipt_for_the_part_that_has_had_none(story, settings):
    options = {"class": "sandbox.gateway.SandboxGateway", "receipts": {"tax_system": "osn"}}
    settings.BILLING_GATEWAYS = {"sandbox": options}
    payer = story.subscriber("card", card=["ok"])
    story.run_to("03-01")
    made = refund(payer, 300)
    with payer.acting() as account:
        booking.bounce(account, account.get(Refund, made.id))
    enter_dispute(payer, "03-08", payment=payments_of(payer)[0])
    for verdict in ("lost", "won"):
        on_dispute(payer, handling.close, verdict)
    for amount in (800, 200):
        refund(payer, amount, reference=f"order {amount}")
    story.tick()
    assert [one.rpartition(" ")[0] for one in receipts_of(payer)] == ["sale 1000", "refund 300", "refund 700"]
    assert failing() == []


@pytest.mark.parametrize(("lost", "then"), [(1000, "won"), (900, "won"), (1000, "bounced")])
@pytest.mark.first_case_stands_in
def test_a_refund_that_ends_after_a_loss_is_booked_by_a_win_or_undone_by_coming_back(
    story, sandbox_sale, lost, then
):
    payer = sandbox_sale.payer
    sandbox_sale.gateway.stall_next_refund()
    made = refund(payer, 300)
    enter_dispute(payer, "03-08", amount=lost)
    on_dispute(payer, handling.close, "lost")
    sandbox_sale.gateway.finish_refunds()
    sandbox_sale.prompt()
    story.tick()
    assert (payer.tasks, Event.objects.filter(type="payment.refunded").count()) == (["refund.overpaid"], 1)
    if then == "won":
        on_dispute(payer, handling.close, "won")
        assert (sum(one.left for one in payments_of(payer)), payer.invoices[0].payable) == (70_000, 70_000)
    else:
        with payer.acting() as account:
            booking.bounce(account, account.get(Refund, made.id))
    story.tick()
    assert (payer.tasks, payer.credit, failing()) == ([], 0, [])


def test_a_refund_that_came_back_is_not_sent_again_until_the_dispute_is_won(story, sell):
    sale = bounced_sale(story, sell, 1000)
    enter_dispute(sale.payer, "03-08", payment=sale.payment)
    with pytest.raises(requests.Disputed):
        refund(sale.payer, 400, reference="order 9")
    on_dispute(sale.payer, handling.close, "won")
    assert refund(sale.payer, 400, reference="order 9").state == "succeeded"


@pytest.mark.parametrize("came_back_as", ["a refund", "a win"])
@pytest.mark.first_case_stands_in
def test_a_refund_of_money_that_came_back_names_the_day_that_the_customer_paid(story, sell, came_back_as):
    sale = sell("stripe")
    story.jump_to("03-10")
    if came_back_as == "a refund":
        refund(sale.payer, 300)
        [made] = sale.gateway.refunds.values()
        made.status = "failed"
        sale.prompt()
        story.tick()
    else:
        enter_dispute(sale.payer, "03-18")
        for verdict in ("lost", "won"):
            on_dispute(sale.payer, handling.close, verdict)
    refund(sale.payer, 300, reference="order 9")
    story.tick()
    assert "of your payment of 1 March" in sale.payer.messages[-1].text


def test_money_regained_is_not_refunded_once_the_payment_is_disputed_again(story, sandbox_sale):
    payer = sandbox_sale.payer
    enter_dispute(payer, "03-08")
    for verdict in ("lost", "won"):
        on_dispute(payer, handling.close, verdict)
    on_dispute(payer, handling.begin)
    with pytest.raises(requests.Disputed):
        refund(payer, 400, reference="order 9")


@pytest.mark.parametrize(
    ("bounced", "lost", "credit", "owed"), [(1000, 1000, 0, 0), (300, 1000, 0, 700), (1000, 400, 600, 0)]
)
@pytest.mark.first_case_stands_in
def test_a_loss_takes_a_refund_that_came_back_first(story, sell, bounced, lost, credit, owed):
    sale = bounced_sale(story, sell, bounced)
    payer = sale.payer
    enter_dispute(payer, "03-08", amount=lost, payment=sale.payment)
    on_dispute(payer, handling.close, "lost")
    story.tick()
    assert (payer.credit, payer.invoices[0].balance) == (credit, owed * 100)
    tasks = [(task.kind, task.data["amount"]) for task in StaffTask.objects.filter(closed_at=None)]
    assert tasks == ([("refund.returned", credit * 100)] if credit else [])
    for verdict, standing in [("won", (bounced, 0)), ("lost", (credit, owed * 100))]:
        on_dispute(payer, handling.close, verdict)
        story.tick()
        assert ((payer.credit, payer.invoices[0].balance), failing()) == (standing, [])


@pytest.mark.parametrize(
    ("refunded", "lost", "credit", "owed"), [(1000, 1000, 0, 0), (300, 1000, 0, 700), (1000, 400, 600, 0)]
)
@pytest.mark.first_case_stands_in
def test_a_refund_that_comes_back_after_a_loss_is_set_against_it(story, sell, refunded, lost, credit, owed):
    sale = sell("stripe")
    payer = sale.payer
    refund(payer, refunded)
    enter_dispute(payer, "03-08", amount=lost, payment=sale.payment)
    on_dispute(payer, handling.close, "lost")
    [made] = sale.gateway.refunds.values()
    made.status = "failed"
    sale.prompt()
    story.tick()
    assert (payer.credit, payer.invoices[0].balance) == (credit, owed * 100)
    assert payer.tasks == (["refund.returned"] if credit else [])
    assert ["600.00" in one.subject for one in payer.messages if one.kind == "refund_returned"] == [
        True
    ] * bool(credit)
    on_dispute(payer, handling.close, "won")
    assert (payer.credit, payer.invoices[0].balance) == (refunded, 0)


def test_after_a_win_the_card_is_charged_again_only_when_staff_say_so(story, sandbox_sale):
    payer = sandbox_sale.payer
    enter_dispute(payer, "03-08")
    with pytest.raises(handling.BadDispute):
        on_dispute(payer, handling.resume_charges)
    on_dispute(payer, handling.close, "won")
    story.run_to("04-01")
    assert (payer.charges, payments_of(payer)[0].returned) == (["03-01 ok"], 0)
    on_dispute(payer, handling.resume_charges)
    story.run_to("04-03")
    assert (len(payer.charges), payer.status) == (2, "active")


def test_another_card_saved_since_is_not_stopped(story, sandbox_sale):
    card = sandbox_sale.payer.save_card("ok")
    sandbox_sale.payer.customer.cards.exclude(pk=card.pk).update(last4="old")
    enter_dispute(sandbox_sale.payer, "04-20")
    story.run_to("04-01")
    assert sandbox_sale.payer.charges == ["03-01 ok", "04-01 ok"]


def test_nor_is_it_at_tbank_whose_orders_are_not_named_after_attempts(sell):
    payer = sell("tbank").payer
    card = payer.save_card("ok")
    payer.customer.cards.exclude(pk=card.pk).update(last4="old")
    enter_dispute(payer, "04-20")
    assert payer.customer.cards.get(pk=card.pk).is_chargeable


def test_nor_is_an_sbp_account_stopped_over_a_cards_payment(sandbox_sale):
    payer = sandbox_sale.payer
    linked = payer.save_card("ok", kind="sbp")
    enter_dispute(payer, "04-20")
    assert payer.customer.cards.get(pk=linked.pk).is_chargeable


@pytest.mark.long_run
def test_an_answered_inquiry_that_becomes_a_chargeback_needs_another_answer(story, sell, reminders):
    sale = sell("stripe")
    claim = sale.gateway.open_dispute(sale.id)
    claim.status = "warning_needs_response"
    sale.prompt(Subject.DISPUTE)
    story.tick(whole_beat=False)
    on_dispute(sale.payer, handling.note_response)
    claim.status = "open"
    story.jump_to("03-03")
    story.tick()
    assert (sale.payer.tasks, len(reminders())) == (["dispute.respond"], 2)
    on_dispute(sale.payer, handling.note_response)
    sale.prompt(Subject.DISPUTE)
    story.tick(whole_beat=False)
    assert sale.payer.tasks == []


def test_staff_are_reminded_until_they_respond(story, sandbox_sale, reminders):
    payer = sandbox_sale.payer
    dispute = enter_dispute(payer, "03-15")
    story.tick()
    assert reminders()[0].subject.endswith("respond by 15 March 2027")
    assert f"/dispute/{dispute.id}/" in reminders()[0].body
    StaffTask.objects.update(closed_at=clock.now())
    for when, count in [("03-08 09:59", 1), ("03-08", 2), ("03-12", 3), ("03-14", 4)]:
        story.run_to(when)
        assert (len(reminders()), failing()) == (count, [])
    assert payer.tasks == ["dispute.respond"]
    story.run_to("03-15")
    assert (len(reminders()), failing()) == (5, ["disputes_unanswered"])
    on_dispute(payer, handling.note_response)
    story.run_to("03-20")
    assert (len(reminders()), payer.tasks, failing()) == (5, [], [])


def test_a_reminder_outlasts_a_mail_outage_and_shows_it(story, sandbox_sale, reminders, monkeypatch):
    def refuse(email):
        raise smtplib.SMTPServerDisconnected

    enter_dispute(sandbox_sale.payer, "03-15")
    with monkeypatch.context() as patch:
        patch.setattr(EmailMessage, "send", refuse)
        story.tick()
    assert (reminders(), failing()) == ([], ["disputes_unanswered"])
    story.run_to("03-01 12:20")
    assert (len(reminders()), failing()) == (1, [])


@pytest.mark.parametrize("name", ["stripe", "cloudpayments"])
def test_the_hourly_scan_finds_a_dispute_and_follows_it_to_a_win(story, sell, name):
    sale = sell(name)
    story.jump_to("03-05")
    claim = sale.gateway.open_dispute(sale.id)
    story.tick()
    dispute = dispute_of(sale.payer)
    assert (dispute.state, dispute.amount, dispute.card.stopped_by) == ("open", 100_000, "disputed")
    assert (dispute.deadline_is_guess, dispute.respond_by > day("03-05")) == (name == "cloudpayments", True)
    story.jump_to("03-28")
    story.tick()
    sale.gateway.close_dispute(claim.id, won=True)
    story.jump_to("03-28 13:00")
    story.tick()
    assert (dispute_of(sale.payer).state, sale.payer.tasks, Outflow.objects.count()) == ("won", [], 0)


def test_a_reported_loss_is_booked_once_even_if_staff_had_entered_the_dispute(story, sell):
    sale = sell("stripe")
    enter_dispute(sale.payer, "03-08")
    claim = sale.gateway.open_dispute(sale.id)
    sale.gateway.close_dispute(claim.id, won=False)
    for _ in range(2):
        sale.prompt(Subject.DISPUTE)
        story.tick()
    assert (dispute_of(sale.payer).state, dispute_of(sale.payer).external_id) == ("lost", claim.id)
    assert (Outflow.objects.get().amount, sale.payer.status) == (100_000, "past_due")


def test_a_loss_that_only_staff_know_of_is_not_undone_by_the_gateways_silence(story, sell):
    sale = sell("cloudpayments")
    sale.gateway.open_dispute(sale.id)
    sale.prompt(Subject.DISPUTE)
    story.tick()
    on_dispute(sale.payer, handling.close, "lost")
    sale.prompt(Subject.DISPUTE)
    story.tick()
    assert (dispute_of(sale.payer).state, Outflow.objects.count()) == ("lost", 1)


@pytest.mark.parametrize("first_is_won", ["before", "after"])
@pytest.mark.first_case_stands_in
def test_two_partial_chargebacks_at_cloudpayments_are_two_disputes(story, sell, first_is_won):
    sale = sell("cloudpayments")
    first = sale.gateway.open_dispute(sale.id)
    first.part = 30_000
    books.on(story, "03-02")
    if first_is_won == "before":
        sale.gateway.close_dispute(first.id, won=True)
    books.on(story, "03-03")
    sale.gateway.open_dispute(sale.id).part = 40_000
    books.on(story, "03-04")
    if first_is_won == "after":
        sale.gateway.close_dispute(first.id, won=True)
    books.on(story, "03-05")
    listed = Dispute.objects.order_by("pk").values_list("amount", "state", "fee")
    assert list(listed) == [(30_000, "won", 1500), (40_000, "open", 1500)]
    assert sale.payer.tasks == ["dispute.respond"]


def test_the_same_sum_claimed_again_at_cloudpayments_reopens_its_dispute(story, sell):
    sale = sell("cloudpayments")
    first = sale.gateway.open_dispute(sale.id)
    books.on(story, "03-02")
    sale.gateway.close_dispute(first.id, won=True)
    books.on(story, "03-03")
    sale.gateway.open_dispute(sale.id)
    books.on(story, "03-04")
    assert (dispute_of(sale.payer).state, dispute_of(sale.payer).fee) == ("open", 3000)


def test_a_dispute_over_a_payment_that_we_lack_makes_one_task(story, sell):
    sale = sell("stripe")
    sale.gateway.open_dispute(sale.gateway.take_payment(5000).id)
    for when in ("03-01 14:00", "03-01 16:00"):
        story.jump_to(when)
        story.tick()
        StaffTask.objects.update(closed_at=clock.now())
    assert (StaffTask.objects.filter(kind="dispute.unknown_payment").count(), Dispute.objects.count()) == (
        1,
        0,
    )


def test_a_scan_that_keeps_failing_is_reported(story, sell):
    sale = sell("stripe")
    sale.gateway.go_down()
    for when in ("03-01 13:00", "03-01 16:00"):
        story.jump_to(when)
        story.tick()
    assert "gateway_lists_unread" in failing()
    sale.gateway.come_up()
    story.jump_to("03-01 16:10")
    story.tick()
    assert "gateway_lists_unread" not in failing()


@pytest.mark.long_run
def test_refunds_a_lost_dispute_and_its_fee_reach_the_accounting_export(story, sell, api):
    sale = sell("stripe")
    refund(sale.payer, 300)
    claim = sale.gateway.open_dispute(sale.id)
    sale.gateway.close_dispute(claim.id, won=False)
    sale.prompt(Subject.DISPUTE)
    story.tick()
    [march] = api.items("/reports/accounting?from=2027-03&to=2027-03")
    shown = [march[name] for name in ("refunds", "chargebacks", "fees", "cash", "receivables")]
    assert shown == ["-300.00", "-700.00", "-45.00", "-45.00", "700.00"]


def test_a_fee_that_comes_back_with_a_win_is_withdrawn_from_1c(story, sell, monkeypatch):
    sale = sell("stripe")
    story.jump_to("03-05")
    claim = sale.gateway.open_dispute(sale.id)
    story.tick()
    reports = "Документ.ОтчетБанкаПоОперациямЭквайринга/КлючевыеСвойства/Ссылка"
    of_the_sale, of_the_dispute = books.texts(books.exported(day("03-01")), reports)
    sale.gateway.close_dispute(claim.id, won=True)
    shown = sale.gateway.show_dispute(claim)
    shown["balance_transactions"][-1]["fee"] = -1500
    monkeypatch.setattr(sale.gateway, "show_dispute", lambda dispute: shown)
    sale.prompt(Subject.DISPUTE)
    story.tick()
    body = books.exported(day("03-01"))
    assert books.texts(body, reports) == [of_the_sale]
    assert of_the_dispute in books.texts(body, "УдалениеОбъекта/*/*/*")
