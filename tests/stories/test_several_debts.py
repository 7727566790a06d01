"""A customer with several subscriptions or invoices is one person, with one card and one mailbox."""

from datetime import timedelta

import pytest
from django.core import mail
from django.utils import timezone

from billing.engine import tick
from core import clock
from dunning import charges
from invoices.models import Invoice
from monitoring import watchdog
from notifications.models import Message
from payments.models import Attempt, Payment
from payments.refunds import requests
from subscriptions.models import Subscription
from tests.portal.browsing import Tab, link_sent_to
from tests.story import short

ANNA = "c1@example.com"
EMPTY = "insufficient_funds"


def with_three(story, collection="card", card=(EMPTY,), policy=None, **fields):
    story.plan("extra", 200)
    anna = story.subscriber(collection, card=list(card), policy=policy, **fields)
    for plan in ("start", "extra"):
        anna.subscribe(plan, collection, paid_until="03-01", policy=policy)
    return anna


def statuses(anna):
    return [one.status for one in Subscription.objects.filter(customer=anna.id).order_by("pk")]


def at(story, when):
    story.jump_to(when)
    story.tick()


def alarms():
    return [finding.name for finding in watchdog.findings(clock.now())]


def deletions(anna):
    return anna.customer.events.filter(type="subscription.data_may_be_deleted").count()


def test_three_subscriptions_and_an_empty_card_get_one_decline_and_one_letter_a_day(story):
    anna = with_three(story, policy="three-strikes")
    for when in ("03-01 15:00", "03-02 15:00", "03-03 15:00"):
        story.run_to(when)
        assert alarms() == []
    assert anna.charges == [f"03-0{n} {EMPTY}" for n in (1, 2, 3)]
    assert anna.letters == ["02-26 upcoming", "03-01 overdue", "03-02 final_warning", "03-03 suspended"]
    assert len(mail.outbox) == 4
    warning = anna.messages[2].text
    assert all(f"Invoice {invoice.number} " in warning for invoice in anna.invoices)
    assert warning.count("access will close on") == 3
    assert warning.count("We could not charge") == warning.count("http") == 1
    assert statuses(anna) == ["suspended"] * 3


def test_the_subscriptions_that_were_passed_over_are_charged_once_the_card_pays(story):
    anna = with_three(story, card=[EMPTY, "ok"])
    story.run_to("03-02 10:00")
    assert anna.charges == [f"03-01 {EMPTY}", *["03-02 ok"] * 3]
    assert statuses(anna) == ["active"] * 3


def test_they_are_charged_the_same_day_if_the_customer_retries_and_the_card_pays(story):
    anna = with_three(story, card=[EMPTY, "ok"])
    at(story, "03-01 11:00")
    with anna.acting() as account:
        charges.retry(account, account.get(Invoice, anna.invoices[0].id))
    story.tick()
    assert anna.charges == [f"03-01 {EMPTY}", *["03-01 ok"] * 3]


def test_a_charge_that_met_an_outage_does_not_stall_behind_the_declines_for_another(story):
    anna = with_three(story, policy="three-strikes")
    at(story, "03-01 10:00")
    tried, last = Attempt.objects.get(), anna.invoices[-1]
    tried.pk, tried.state, tried.decline, tried.scheduled_on = None, "not_sent", "", None
    tried.invoice, tried.receivable, tried.subscription = last, last.receivable, anna.subscription
    tried.save()
    story.run_to("03-03 12:00")
    assert statuses(anna) == ["suspended"] * 3


def test_a_warning_that_falls_due_after_the_days_letter_goes_next_morning_with_its_full_gap(story):
    anna = story.subscriber("link", paid_until="03-01")
    story.run_to("03-04 12:00")
    anna.subscribe("start", "link", paid_until="03-03", policy="three-strikes")
    story.run_to("03-05 15:00")
    assert anna.letters[-2:] == ["03-04 overdue", "03-05 final_warning"]
    assert anna.status == "past_due"
    assert alarms() == []
    story.run_to("03-06 12:00")
    assert (anna.status, short(anna.subscription.status_changed_at)) == ("suspended", "03-06")
    assert anna.letters[-2:] == ["03-05 final_warning", "03-06 final_warning"]


def test_a_letter_waits_while_another_worker_has_one_for_the_same_customer(story):
    anna = with_three(story)
    story.jump_to("03-01 10:00")
    tick.run(messages=False)
    held = Message.objects.filter(pk=Message.objects.latest("pk").pk)
    held.update(leased_until=timezone.now() + timedelta(minutes=5))
    tick.run()
    assert anna.letters == []
    held.update(leased_until=None)
    story.run_to("03-01 10:05")
    assert anna.letters == ["03-01 overdue"]


def test_a_letter_about_transfers_has_every_invoice_and_no_key(story):
    anna = with_three(story, "transfer", card=())
    story.run_to("03-02 12:00")
    assert anna.letters.count("03-02 overdue") == 1
    letter = mail.outbox[-1]
    assert len(letter.attachments) == letter.body.count("Payment purpose") == 3
    assert "key=" not in letter.body


def test_the_letters_link_pays_everything_and_a_bare_link_one_invoice(story):
    anna = with_three(story)
    at(story, "03-01 11:00")
    link, numbers = link_sent_to(ANNA), [invoice.number for invoice in anna.invoices]
    bare = Tab(link.partition("?")[0])
    assert [number for number in numbers if f"Invoice {number}" in bare.text] == numbers[:1]
    assert "Payment received" in Tab(link).press("Pay by card").finish_at_gateway().text
    story.tick()
    assert [payment.amount for payment in anna.customer.payments.all()] == [170_000]
    assert [line.amount for line in Attempt.objects.get(kind="page").order.lines] == [100_000, 50_000, 20_000]
    assert (statuses(anna), anna.credit) == (["active"] * 3, 0)


def test_the_page_does_not_ask_the_gateway_for_a_sum_that_it_did_not_show(story):
    anna = with_three(story)
    at(story, "03-01 11:00")
    page = Tab(link_sent_to(ANNA))
    anna.pay(100)
    assert page.press("Pay by card").status == 409
    assert not Attempt.objects.filter(kind="page").exists()


@pytest.mark.parametrize("one_runs", [True, False])
@pytest.mark.first_case_stands_in
def test_data_may_be_deleted_only_when_nothing_is_left_running_and_that_is_said_once(story, one_runs):
    anna = with_three(story, policy="three-strikes")
    story.run_to("03-03 12:00")
    if one_runs:
        story.plan("yearly", 9000, interval="year")
        anna.subscribe("yearly", "link", paid_until="12-01")
    at(story, "04-25")
    (letter,) = [message for message in anna.messages if message.kind == "retention_warning"]
    assert ("may be deleted" in letter.text) is not one_runs
    at(story, "05-02")
    assert statuses(anna)[:3] == ["cancelled"] * 3
    assert deletions(anna) == (0 if one_runs else 1)


@pytest.mark.parametrize("hour", ["03:00", "12:00"])
def test_the_invoice_of_a_checkout_is_sent_only_once_its_page_is_abandoned(story, hour):
    story.jump_to(f"02-02 {hour}")
    anna = story.customer()
    anna.subscribe("pro", "link")
    Tab(anna.invoices[0].pay_url).press("Pay by card")
    story.run_to(f"02-02 {hour[:2]}:50")
    assert anna.letters == []
    story.run_to(f"02-02 {int(hour[:2]) + 1:02}:15")
    assert anna.letters == ["02-02 invoice"]


def test_warnings_that_went_together_to_a_dead_address_go_together_to_the_corrected_one(story, smtp):
    anna = with_three(story, policy="three-strikes")
    smtp.refusals[ANNA] = "550 5.1.1 No such user"
    at(story, "03-01")
    at(story, "03-02")
    with anna.acting() as account:
        account.customer.email = "new@example.com"
    at(story, "03-02 13:00")
    assert anna.letters == ["03-02 final_warning"]
    assert (len(smtp.got("new@example.com")), anna.messages[0].text.count("will close on")) == (1, 3)


@pytest.mark.parametrize(("nth", "lines"), [(None, [10_000, 5_000, 2_000]), (1, [17_000])])
def test_a_refunds_receipt_follows_that_of_the_payment_for_everything(story, settings, nth, lines):
    """As for a payment from before receipts were kept."""
    settings.BILLING_GATEWAYS = {"sandbox": {"class": "sandbox.gateway.SandboxGateway", "receipts": False}}
    anna = with_three(story)
    at(story, "03-01 11:00")
    Tab(link_sent_to(ANNA)).press("Pay by card").finish_at_gateway()
    with anna.acting() as account:
        payment = account.get(Payment, anna.customer.payments.get().id)
        invoice = nth and account.get(Invoice, anna.invoices[nth].id)
        refund = requests.to_card(account, payment, amount=17_000, reason="Goodwill", invoice=invoice)
    assert [line["amount"] for line in refund.receipt["lines"]] == lines
    assert "Start" in refund.receipt["lines"][0 if nth else 1]["description"]


@pytest.mark.parametrize(("nth", "plan"), [(None, "Extra"), (1, "Start")])
def test_a_kept_receipt_is_undone_for_the_invoice_that_the_refund_is_credited_to(story, nth, plan):
    anna = with_three(story)
    at(story, "03-01 11:00")
    Tab(link_sent_to(ANNA)).press("Pay by card").finish_at_gateway()
    with anna.acting() as account:
        payment = account.get(Payment, anna.customer.payments.get().id)
        invoice = nth and account.get(Invoice, anna.invoices[nth].id)
        refund = requests.to_card(account, payment, amount=17_000, reason="Goodwill", invoice=invoice)
    story.tick()
    [line], [credited] = refund.receipt["lines"], [one for one in anna.invoices if one.credited]
    assert (line["amount"], line["receivable_id"]) == (credited.credited, str(credited.receivable_id))
    assert (credited.credited, plan in line["description"]) == (17_000, True)
