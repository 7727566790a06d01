"""What money does: in grace, after suspension, in part, and in excess."""

import pytest

from billing import cancellation, changes
from payments import manual
from payments.models import Payment
from subscriptions.models import Plan
from tests.story import day, roubles
from tests.support.refunds import refund
from tests.support.reports import reverse


def test_paying_between_attempts_ends_the_chase_and_keeps_the_anchor(story):
    anna = story.subscriber("card", card=["insufficient_funds"], policy="three-strikes")
    story.run_to("03-02 15:00")
    anna.pay()
    assert (anna.status, anna.subscription.grace_ends_on) == ("active", None)
    story.run_to("03-10")
    assert len(anna.charges) == 2
    assert anna.letters[-1] == "03-02 receipt"
    assert anna.subscription.paid_until == day("04-01")


def test_paying_after_suspension_buys_a_whole_period_from_that_day(story):
    anna = story.subscriber("link")
    story.run_to("03-20")
    anna.pay()
    assert (anna.status, anna.subscription.access, anna.subscription.paid_until) == (
        "active",
        "full",
        day("04-20"),
    )
    assert (anna.invoices[0].period_start, anna.invoices[0].period_end) == (day("03-01"), day("04-01"))
    periods = anna.subscription.periods.order_by("pk")[1:]
    assert [(p.start, p.superseded) for p in periods] == [(day("03-01"), True), (day("03-20"), False)]
    story.run_to("04-17")
    assert anna.invoices[1].period_end == day("05-20")


def test_money_dated_before_the_suspension_counts_as_paid_in_grace(story):
    anna = story.subscriber("link")
    story.run_to("03-10")
    anna.pay(dated="03-07")
    assert (anna.status, anna.subscription.paid_until) == ("active", day("04-01"))


@pytest.mark.parametrize(("paid_on", "renews_on"), [("03-20", "04-01"), ("04-05", "05-05")])
def test_business_keeps_the_anchor_only_while_the_invoiced_period_runs(story, paid_on, renews_on):
    firm = story.subscriber("transfer")
    story.run_to(paid_on)
    assert firm.status == "suspended"
    firm.pay()
    assert (firm.status, firm.subscription.paid_until) == ("active", day(renews_on))


def test_periods_that_ran_out_in_grace_are_billed_together(story):
    story.plan("brief", 100, interval="day", interval_count=2)
    anna = story.subscriber("card", plan="brief", card=["insufficient_funds"] * 5 + ["ok"])
    story.run_to("03-08")
    assert anna.charges[5:] == ["03-06 ok", "03-07 ok"]
    assert [invoice.period_start for invoice in anna.invoices] == [day("03-01"), day("03-03")]
    assert (anna.invoices[1].total, anna.subscription.paid_until) == (roubles(300), day("03-09"))
    assert anna.tasks == []


def test_a_new_card_is_charged_at_once_even_at_night_and_when_suspended(story):
    anna = story.subscriber("card", card=["card_expired"])
    story.run_to("03-10 23:30")
    anna.save_card("ok")
    story.tick()
    assert anna.charges == ["03-01 card_expired", "03-10 ok"]
    assert (anna.status, anna.subscription.paid_until) == ("active", day("04-10"))


def test_a_part_payment_leaves_the_deadline_and_lowers_letters_and_charges(story):
    anna = story.subscriber("card", card=["insufficient_funds"] * 4 + ["ok"])
    story.run_to("03-02")
    anna.pay(600)
    story.run_to("03-04")
    assert (anna.status, anna.subscription.grace_ends_on) == ("past_due", day("03-08"))
    assert "400.00" in anna.messages[-1].text
    story.run_to("03-05")
    assert [payment.amount for payment in anna.customer.payments.order_by("pk")] == [
        roubles(600),
        roubles(400),
    ]


def test_surplus_pays_other_invoices_oldest_first_and_the_rest_is_credit(story):
    anna = story.subscriber("link")
    anna.subscribe("start", "link", paid_until="03-02")
    story.run_to("02-28")
    anna.pay(1700, invoice=anna.invoices[1])
    assert [invoice.status for invoice in anna.invoices] == ["paid", "paid"]
    assert (anna.credit, anna.tasks) == (200, [])
    story.run_to("03-29")
    assert (anna.invoices[2].balance, anna.credit) == (roubles(800), 0)


def test_a_renewal_covered_by_credit_needs_no_gateway_and_no_reminder(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    story.run_to("03-01")
    anna.pay(2000)
    story.run_to("04-02")
    assert len(anna.charges) == 1
    assert anna.letters[-2:] == ["03-01 receipt", "04-01 paid_from_credit"]
    assert anna.subscription.paid_until == day("05-01")


def test_a_balance_under_the_gateways_minimum_moves_to_the_next_invoice(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    story.run_to("03-01")
    anna.pay("1999.60")
    story.run_to("05-01")
    assert anna.charges == ["03-01 insufficient_funds", "05-01 ok"]
    assert [(invoice.total, invoice.status) for invoice in anna.invoices[1:]] == [
        (100000, "paid"),
        (100040, "paid"),
    ]


def test_a_free_plan_renews_in_silence(story):
    story.plan("free", 0)
    anna = story.subscriber("card", plan="free", paid_until=None)
    story.run_to("04-02")
    assert (anna.status, anna.subscription.paid_until, anna.letters) == ("active", day("05-01"), [])
    assert len(anna.invoices) == 1, "only the sign-up has an invoice"
    anna.do(changes.change, plan=Plan.objects.get(code="pro"))
    assert anna.invoices[-1].total == roubles("966.67")


@pytest.mark.parametrize("collection", ["card", "postpaid"])
def test_a_free_plan_with_a_meter_has_an_invoice_only_for_usage(story, collection):
    story.metered_plan("free", 0, included=100)
    anna = story.subscriber(collection, plan="free", card=["ok"], paid_until="02-01")
    for when, used in (("02-10", 90), ("03-10", 130)):
        story.run_to(when)
        anna.use(used)
    story.run_to("04-02")
    assert [(one.issue_date, one.total) for one in anna.invoices] == [(day("04-01"), roubles(30))]


def test_the_same_confirmation_twice_is_booked_once(story):
    firm = story.subscriber("transfer")
    story.run_to("02-20")
    first, second = firm.pay(400, reference="No 7"), firm.pay(400, reference="no  7")
    assert (first.id, firm.invoices[0].balance) == (second.id, roubles(600))


def test_money_for_a_cancelled_subscription_is_credit_and_a_task(story):
    anna = story.subscriber("link")
    story.run_to("03-02")
    anna.pay(300)
    anna.do(cancellation.cancel)
    assert (anna.invoices[0].status, anna.credit) == ("void", 300)
    anna.pay(700, invoice=anna.invoices[0])
    assert (anna.status, anna.credit, anna.tasks) == ("cancelled", 1000, ["payment.surplus"])


def test_a_reversal_reopens_the_invoice_with_its_first_day_zero_and_no_automatic_charge(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"], policy="three-strikes")
    story.run_to("03-01")
    payment = anna.pay()
    story.run_to("03-10")
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "typed by mistake")
    story.run_to("03-15")
    assert len(anna.charges) == 1
    assert anna.letters[-2:] == ["03-10 final_warning", "03-11 suspended"]
    anna.pay()
    assert (anna.status, anna.subscription.paid_until) == ("active", day("04-15"))


def test_postpaid_paying_back_under_the_limits_lifts_the_threat(story):
    firm = story.subscriber("postpaid")
    story.run_to("05-13")
    assert firm.subscription.grace_ends_on == day("05-17")
    firm.pay()
    assert firm.subscription.grace_ends_on is None
    story.run_to("05-20")
    assert (firm.status, firm.subscription.access) == ("past_due", "full")


def test_postpaid_over_its_credit_limit_is_suspended_and_returns_with_a_new_period(story):
    firm = story.subscriber("postpaid", credit_limit=roubles(500))
    story.run_to("04-22")
    assert {"04-13 final_warning", "04-19 suspended"} <= set(firm.letters)
    firm.pay()
    assert firm.status == "active"
    story.jump_to("05-22")
    story.tick()
    assert (firm.invoices[-1].period_start, firm.invoices[-1].period_end) == (day("04-22"), day("05-22"))


@pytest.mark.parametrize("bought", ["a first period", "an upgrade"])
def test_an_offer_whose_payment_is_reversed_is_chased_as_a_debt(story, bought):
    anna = story.subscriber("link", paid_until=None if bought == "a first period" else "03-01")
    if bought == "an upgrade":
        anna.do(changes.change, quantity=5)
    payment = anna.pay()
    story.run_to("02-04")
    reverse(anna, payment)
    story.run_to("02-20")
    assert [letter.split()[1] for letter in anna.letters[-2:]] == ["final_warning", "suspended"]

    anna.pay()
    assert anna.status == "active"


def test_a_reversal_closes_the_task_to_refund_its_money(story):
    anna = story.subscriber("link", paid_until=None)
    anna.pay()
    mistaken = anna.pay(700, invoice=anna.invoices[0])
    assert anna.tasks == ["payment.surplus"]
    reverse(anna, mistaken)
    assert anna.tasks == []


def test_a_reversal_after_a_refund_names_the_sum_that_the_customer_was_thanked_for(story, mailoutbox):
    anna = story.subscriber("link", paid_until=None)
    mistaken = anna.pay(1300)
    story.tick()
    refund(anna, 300, reference="order 5")
    reverse(anna, mistaken)
    story.tick()
    [letter] = [one for one in mailoutbox if one.subject.startswith("A correction")]
    assert "We thanked you for a payment of RUB\xa01,300.00" in letter.body
