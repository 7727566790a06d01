"""Changes, concessions, refunds and late payments, each on top of another."""

import pytest

from billing import cancellation, changes, concessions
from core import clock
from invoices import documents
from invoices.models import Invoice
from monitoring import watchdog
from payments.attempts import orders
from payments.receipts import lines
from subscriptions.models import Plan
from tests.story import day, roubles, totals
from tests.support.refunds import credit_notes, payments_of, refund, refunds_of
from tests.support.reports import reverse


@pytest.fixture(autouse=True)
def _books_add_up(story):
    yield
    assert watchdog.audit_findings(clock.now()) == []


def plan(code):
    return Plan.objects.get(code=code)


def test_adding_a_seat_keeps_a_planned_downgrade(story, api):
    story.plan("max", 2000)
    anna = story.subscriber("card", card=["ok"], plan="max")
    path = f"/subscriptions/{anna.subscription.id}/change"
    api.post(path, {"plan": "start"})
    answer = api.post(path, {"quantity": 2})
    assert (answer["total"], answer["next_renewal_amount"], answer["losses"]) == ("2000.00", "1000.00", [])
    story.run_to("03-01")
    assert (totals(anna), anna.subscription.plan.code, anna.subscription.quantity) == (
        [2000, 1000],
        "start",
        2,
    )


def test_an_upgrade_keeps_planned_seats_and_says_what_it_drops(story):
    firm = story.subscriber("transfer", quantity=3)
    firm.do(changes.change, quantity=2)
    firm.do(changes.change, plan=plan("start"))
    firm.do(concessions.give_discount, percent=10, periods=3, reason="Loyal")
    quote = firm.do(changes.quote, plan=story.plan("yearly", 10_000, interval="year"))
    assert quote.next_renewal_amount == roubles(20_000)
    plan_move, discount, fewer_seats = quote.losses
    assert "Start" in plan_move
    assert "Скидка перестанет действовать" in discount
    assert "2028" in fewer_seats


def test_a_refund_that_ends_access_must_name_one_of_several_subscriptions(story, api):
    firm = story.subscriber("transfer", kind="company")
    firm.subscribe("start", "transfer", paid_until="03-01")
    story.run_to("02-20")
    path = f"/payments/{firm.pay(1500).id}/refunds"
    story.run_to("03-05")
    asked = {"amount": "1000", "end_access": True}
    assert api.refusal("POST", path, asked) == "409 invoice_required"
    pro, start = firm.invoices
    assert api.refusal("POST", path, {**asked, "invoice": start.number}) == "409 amount_too_large"
    assert api.refusal("POST", path, {**asked, "invoice": "1"}) == "422 unknown_invoice"
    api.post(path, {**asked, "invoice": pro.number}, status=201)
    statuses = dict(firm.customer.subscriptions.values_list("plan__code", "status"))
    assert statuses == {"pro": "cancelled", "start": "active"}


def test_a_refund_too_small_to_show_in_a_seats_price_is_not_credited_again(story):
    story.plan("penny", 1)
    anna = story.subscriber("card", card=["ok"], plan="penny", quantity=10_000, paid_until="02-01")
    story.tick()
    refund(anna, 49)
    assert anna.do(changes.quote, plan=plan("start")).lines[0].amount == -roubles(9951)


def test_unused_days_go_back_at_the_vat_rate_that_they_were_billed_at(story):
    story.plan("taxed", 1000, vat="5", next_vat="22", next_vat_from=day("02-10"))
    anna = story.subscriber("card", card=["ok"], plan="taxed", paid_until="02-01")
    story.run_to("02-15")
    assert [line.vat_rate for line in anna.do(changes.quote, quantity=2).lines] == ["5", "22"]


def test_paying_weeks_after_a_reversed_first_payment_buys_a_whole_period(story):
    anna = story.subscriber("link", paid_until=None)
    reverse(anna, anna.pay())
    story.run_to("03-15")
    assert anna.status == "suspended"
    anna.pay()
    story.run_to("03-16")
    assert (anna.subscription.paid_until, len(anna.invoices)) == (day("04-15"), 1)
    assert anna.letters[-1] == "03-15 receipt"


def test_after_a_suspension_everything_names_the_days_that_are_bought(story, client):
    anna = story.subscriber("link")
    story.run_to("03-22")
    bought, [invoice] = "22 March 2027 – 21 April 2027", anna.invoices
    assert bought in client.get(invoice.pay_url).text
    with anna.acting() as account:
        unpaid = account.get(Invoice, invoice.id)
        assert bought in orders.describe(account, unpaid)
        assert bought in lines.for_invoice(account, unpaid, unpaid.balance)[0].description
    assert bought in documents.invoice_content(invoice).lines[0].description
    anna.pay()
    story.run_to("03-25")
    assert bought in anna.messages[-1].text
    assert bought in documents.invoice_content(anna.invoices[0]).lines[0].description
    assert "1 March" not in client.get(invoice.pay_url).text.replace("21 March", "")


def test_free_days_survive_a_move_to_yearly(story):
    before, during = (story.subscriber("card", card=["ok"]) for _ in range(2))
    yearly = story.plan("yearly", 10_000, interval="year")
    for anna in (before, during):
        anna.do(concessions.give_free_days, days=90, reason="Outage")
    story.run_to("02-15")
    assert before.do(changes.change, plan=yearly)[0].next_renewal_date == day("2028-05-15")
    story.run_to("03-15")
    assert during.do(changes.change, plan=yearly)[0].next_renewal_date == day("05-30")
    story.run_to("05-30")
    assert (totals(before), before.subscription.paid_until) == ([9500], day("2028-05-15"))
    assert (totals(during), during.subscription.paid_until) == ([10_000], day("2028-05-30"))


def test_a_discount_outlasts_free_days_and_a_suspension(story):
    anna = story.subscriber("link")
    anna.do(concessions.give_discount, percent=50, periods=2, reason="Loyal")
    anna.do(concessions.give_free_days, days=31, reason="Outage")
    for when in ("05-10", "06-09", "07-09"):
        story.run_to(when)
        anna.pay()
    assert totals(anna) == [500, 500, 1000]


def test_a_daily_plan_that_fell_behind_gets_level_and_can_upgrade(story):
    story.plan("daily", 10, interval="day")
    anna = story.subscriber(
        "card", plan="daily", card=["insufficient_funds"] * 3 + ["ok"], paid_until="02-02"
    )
    story.run_to("02-07")
    assert (totals(anna), anna.subscription.paid_until) == ([10, 40, 10], day("02-08"))
    assert anna.do(changes.quote, quantity=2).at_once


@pytest.mark.parametrize("terms", [{"price": "800"}, {"discount_percent": 20, "discount_periods": 2}])
def test_a_subscription_that_starts_on_agreed_terms_gets_one_invoice(story, boss, terms):
    firm = story.customer(kind="company")
    assert boss.do("subscribe", firm.customer, plan=plan("pro").pk, **terms).status_code == 302
    story.tick()
    assert ([invoice.total for invoice in firm.invoices], firm.letters) == ([roubles(800)], ["02-01 invoice"])


def test_the_product_can_start_a_subscription_at_an_agreed_price(story, api):
    anna = story.customer()
    asked = {"customer": anna.external_id, "plan": "pro", "collection": "link", "price": "750.50"}
    assert api.create("/subscriptions", asked)["price"] == "750.50"
    assert totals(anna) == [750.5]


@pytest.mark.parametrize(
    ("choice", "credit", "refunds"),
    [("refund", 0, ["36400.00 gateway succeeded"]), ("credit", 36_400, []), ("keep", 0, [])],
)
def test_staff_who_end_a_paid_year_choose_what_becomes_of_its_days(story, boss, choice, credit, refunds):
    story.plan("yearly", 36_500, interval="year")
    anna = story.subscriber("card", card=["ok"], plan="yearly", paid_until="02-01")
    story.run_to("02-02")
    unanswered = boss.do("cancel-now", anna.subscription)
    assert ("36,400.00" in unanswered.text, anna.status) == (True, "active")
    boss.do("cancel-now", anna.subscription, unused_days=choice)
    assert (anna.status, anna.credit, refunds_of(anna)) == ("cancelled", credit, refunds)
    assert credit_notes(anna) == ([] if choice == "keep" else ["36400.00"])
    assert anna.subscription.paid_until == day("2028-02-01" if choice == "keep" else "02-02")
    story.tick()
    said = " ".join(message.text for message in anna.messages)
    assert ("credit note 10001" in said, "stays on your balance" in said) == (
        choice == "refund",
        choice == "credit",
    )


def test_a_payment_reversed_in_a_trial_makes_no_debt(story):
    story.plan("trial", 500, trial_days=14)
    firm = story.subscriber("transfer", plan="trial", paid_until=None, kind="company")
    story.run_to("02-06")
    reverse(firm, firm.pay())
    assert (firm.status, firm.invoices[0].is_debt) == ("trialing", False)
    story.run_to("03-10")
    assert (firm.status, firm.subscription.status_reason) == ("suspended", "trial_ended")
    assert not [letter for letter in firm.letters if "overdue" in letter or "final" in letter]


def test_a_change_can_be_planned_while_a_cancellation_is(story):
    anna = story.subscriber("card", card=["ok"])
    anna.do(cancellation.cancel)
    anna.do(changes.change, plan=plan("start"))
    story.run_to("03-01")
    assert (totals(anna), anna.subscription.cancel_on) == ([500], None)


def test_a_renewal_paid_in_a_suspension_buys_its_period_when_the_last_debt_is_paid(story):
    firm = story.subscriber("transfer", kind="company")
    story.run_to("02-19")
    firm.do(changes.change, quantity=2)
    story.run_to("03-20")
    upgrade, renewal = (invoice for invoice in firm.invoices if invoice.is_open)
    story.jump_to("04-05")
    firm.pay(invoice=renewal)
    assert firm.status == "suspended"
    firm.pay(invoice=upgrade)
    assert (firm.status, firm.subscription.paid_until) == ("active", day("05-05"))


def test_refunding_an_old_period_during_free_days_leaves_those_days(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-01")
    story.run_to("03-01")
    anna.do(concessions.give_free_days, days=20, reason="Outage")
    story.jump_to("04-05")
    refund(anna, 1000, payment=payments_of(anna)[0], reference="order 5", ends_access=True)
    assert (anna.status, anna.subscription.cancel_on) == ("active", day("04-21"))


def test_a_payment_can_be_taken_back_once_the_plan_that_it_was_for_is_subscribed_to_again(story):
    anna = story.subscriber("card", card=["ok"], paid_until=None)
    payment, first = anna.pay(), anna.subscription
    anna.do(changes.change, plan=plan("start"))
    story.run_to("03-01 08:00")
    anna.subscribe("pro", "link")
    reverse(anna, payment)
    story.run_to("03-02")
    first.refresh_from_db(fields=["plan", "paid_until"])
    assert (first.plan.code, first.paid_until) == ("start", day("02-01"))
