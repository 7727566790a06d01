"""What is billed, and for which days, when a correction or a reversal meets a change of terms."""

from collections import Counter

import pytest

from billing import cancellation, changes, concessions, corrections, prices
from billing.corrections import Choice
from core import clock
from invoices.models import Accrual
from notifications.models import Event
from payments import manual
from payments.models import Payment
from subscriptions.models import Plan, PromoCode
from subscriptions.promo_codes import BadPromoCode
from tests.story import day, roubles, short, totals
from tests.support.b2b import on_invoice
from tests.support.refunds import credit_notes, refund, refunds_of


@pytest.fixture
def yearly(story):
    return story.plan("yearly", 20_000, interval="year")


def reverse(subscriber, payment):
    with subscriber.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "Typo")


def move_pro_to(price):
    move = prices.Move(Plan.objects.get(code="pro"), roubles(price), clock.now().date())
    prices.move_subscribers(move, reason="List price", now=clock.now(), actor="staff:anna")


def accrued(subscriber):
    """Net roubles, by first day and end."""
    sums = Counter()
    for row in Accrual.objects.filter(customer=subscriber.id).exclude(invoice=None):
        sums[short(row.start), short(row.end)] += row.amount
    return {days: amount / 100 for days, amount in sums.items() if amount}


def paid_ahead(story, **options):
    """For March, on 19 February."""
    firm = story.subscriber("transfer", **options)
    story.run_to("02-19")
    return firm, firm.pay()


def test_refunding_the_days_left_takes_nothing_off_the_days_served(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-01")
    story.run_to("02-08")
    anna.do(cancellation.cancel_now, "refund")
    assert accrued(anna) == {("02-01", "03-01"): 1000, ("02-08", "03-01"): -750}
    assert (anna.customer.payments.get().returned, anna.credit) == (75_000, 0)


def test_days_left_on_two_invoices_that_one_payment_paid_are_one_refund(story):
    anna = story.subscriber("link", paid_until=None)
    anna.pay(2000)
    anna.do(changes.change, quantity=2)
    anna.do(cancellation.cancel_now, "refund")
    assert (len(refunds_of(anna)), credit_notes(anna), anna.credit) == (1, ["1000.00", "1000.00"], 0)


def test_asking_again_for_a_planned_change_undoes_a_cancellation(story):
    anna, start = story.subscriber("link"), Plan.objects.get(code="start")
    anna.do(changes.change, plan=start)
    anna.do(cancellation.cancel)
    quote, _invoice = anna.do(changes.change, plan=start)
    assert (quote.undoes_cancellation, anna.subscription.cancel_on) == (True, None)


def test_a_move_to_a_longer_period_waits_for_granted_days_to_end(story, yearly):
    anna = story.subscriber("link", paid_until=None)
    on_invoice(anna, corrections.void, anna.invoices[0], "Goodwill", Choice.GRANT)
    quote, _invoice = anna.do(changes.change, plan=yearly)
    story.run_to("02-26")
    assert (quote.next_renewal_date, quote.next_renewal_amount) == (day("03-01"), roubles(20_000))
    assert accrued(anna) == {("03-01", "03-01"): 20_000}


def test_a_refund_off_an_upgrade_that_is_still_an_offer_reaches_the_accruals(story):
    anna = story.subscriber("link")
    anna.do(changes.change, quantity=2)
    anna.pay(400)
    refund(anna, 100, reference="order 9")
    anna.pay()
    assert accrued(anna) == {("02-01", "03-01"): 900}


def test_refunding_a_part_paid_sign_up_can_end_it(story):
    anna = story.subscriber("link", paid_until=None)
    anna.pay(400)
    refund(anna, 400, reference="order 9", ends_access=True)
    assert (anna.status, anna.invoices[0].status) == ("cancelled", "void")


def test_a_reissued_balance_is_for_the_days_that_a_late_payment_bought(story):
    anna = story.subscriber("link", paid_until=None)
    story.run_to("02-03")
    reverse(anna, anna.pay())
    on_invoice(anna, corrections.write_off, anna.invoices[0], "New details", Choice.REISSUE)
    assert accrued(anna) == {("02-03", "03-03"): 1000}


def test_reversing_a_part_payment_after_its_balance_was_reissued_leaves_one_invoice_for_all(story):
    firm = story.subscriber("transfer")
    story.run_to("02-19")
    payment = firm.pay(400)
    on_invoice(firm, corrections.write_off, firm.invoices[0], "New details", Choice.REISSUE)
    reverse(firm, payment)
    assert [(invoice.status, invoice.balance) for invoice in firm.invoices][2:] == [("open", 100_000)]
    assert accrued(firm) == {("03-01", "04-01"): 1000}


def test_a_renewal_that_is_billed_again_does_not_keep_what_an_upgrade_added_to_it(story):
    firm, payment = paid_ahead(story)
    firm.do(changes.change, quantity=2)
    reverse(firm, payment)
    firm.do(concessions.give_discount, percent=10, periods=1, reason="Loyal")
    assert accrued(firm) == {("02-19", "03-01"): 357.15, ("03-01", "04-01"): 1800}


def test_writing_off_an_old_debt_and_cancelling_leaves_the_later_days_that_were_paid_for(story):
    firm, payment = paid_ahead(story)
    story.run_to("03-22")
    firm.pay()
    reverse(firm, payment)
    on_invoice(firm, corrections.write_off, firm.invoices[0], "Goodwill", Choice.CANCEL)
    assert (firm.status, firm.subscription.cancel_on) == ("active", day("05-01"))


def test_the_late_payment_of_an_old_month_does_not_buy_a_year(story, yearly):
    firm, payment = paid_ahead(story)
    story.run_to("03-22")
    firm.pay()
    firm.do(changes.change, plan=yearly, next_period=True)
    reverse(firm, payment)
    story.run_to("05-05")
    firm.pay()
    story.tick()
    assert (firm.invoices[-1].total, firm.invoices[-1].period_start) == (roubles(20_000), day("05-05"))


def test_restating_an_invoice_that_was_paid_late_does_not_bill_the_suspension(story):
    anna = story.subscriber("link", paid_until="02-02")
    story.run_to("02-20")
    reverse(anna, anna.pay())
    anna.do(changes.change, quantity=2)
    story.tick()
    assert accrued(anna) == {("02-20", "03-20"): 2000}


def test_paid_days_that_outlast_an_unpaid_longer_period_come_back_whole(story):
    story.plan("weekly", 100, interval="week")
    firm = story.subscriber("transfer", plan="weekly", paid_until="03-15")
    firm.do(changes.change, plan=Plan.objects.get(code="pro"))
    firm.do(cancellation.cancel)
    firm.do(cancellation.resume)
    assert firm.subscription.paid_until == day("03-15")


def test_a_move_that_is_called_off_reprices_a_period_that_was_paid_ahead_and_upgraded(story):
    firm = story.subscriber("transfer")
    move_pro_to(500)
    story.run_to("02-19")
    firm.pay()
    firm.do(changes.change, quantity=2)
    move_pro_to(1000)
    assert accrued(firm)["03-01", "04-01"] == 2000


def test_a_move_stands_for_a_period_that_was_paid_ahead_and_partly_refunded(story):
    firm = story.subscriber("transfer")
    move_pro_to(500)
    story.run_to("02-19")
    firm.pay()
    refund(firm, 100, reference="order 9")
    move_pro_to(1000)
    story.run_to("03-22")
    assert accrued(firm) == {("03-01", "04-01"): 400, ("04-01", "05-01"): 1000}
    assert firm.subscription.price == roubles(500)


def test_a_subscription_ends_on_the_plan_that_it_had(story):
    anna = story.subscriber("link", paid_until="02-02")
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    story.run_to("02-02")
    anna.do(cancellation.cancel)
    assert anna.subscription.plan.code == "start"
    assert Event.objects.filter(type="subscription.plan_changed").count() == 1


def test_a_discount_that_has_yet_to_start_is_still_the_only_one(story):
    PromoCode.objects.create(code="TEN", percent=10)
    firm = story.subscriber("transfer", paid_until="02-10")
    story.tick()
    payment = firm.pay()
    firm.do(concessions.give_discount, percent=50, periods=1, reason="Loyal")
    reverse(firm, payment)
    with pytest.raises(BadPromoCode):
        firm.do(concessions.use_promo_code, "ten")
    firm.do(concessions.give_discount, percent=20, periods=2, reason="In its place")
    firm.pay()
    story.run_to("03-01")
    assert totals(firm) == [800, 800]
