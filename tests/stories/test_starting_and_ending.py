"""First payments, trials, cancelling, and the terms that staff can give."""

import pytest

from billing import cancellation, changes, concessions, prices, signup
from core import clock
from subscriptions import opening
from subscriptions.models import Plan
from tests.story import day, roubles


@pytest.fixture
def trial(story):
    return story.plan("trial", 500, trial_days=14)


def test_a_first_period_starts_on_the_day_it_is_paid(story):
    anna = story.subscriber("link", paid_until=None)
    story.run_to("02-04")
    assert (anna.status, anna.subscription.access, anna.letters) == ("pending", "none", ["02-01 invoice"])
    anna.pay()
    assert (anna.status, anna.subscription.paid_until) == ("active", day("03-04"))


def test_a_first_invoice_left_unpaid_lapses_with_no_threat(story):
    anna = story.subscriber("card", card=["insufficient_funds"], paid_until=None)
    story.run_to("02-08 09:59")
    assert anna.status == "pending"
    story.run_to("02-20")
    assert (anna.status, anna.invoices[0].status) == ("cancelled", "void")
    assert (anna.letters, len(anna.charges)) == (["02-01 invoice", "02-08 invoice_void"], 1)


def test_a_customer_cannot_hold_one_plan_twice(story):
    anna = story.subscriber("link")
    with pytest.raises(opening.AlreadySubscribed):
        anna.subscribe("pro", "card")


def test_a_trial_with_a_card_is_charged_once_at_its_end_on_the_last_plan_chosen(story, trial):
    story.jump_to("03-01")
    anna = story.subscriber("card", card=["ok"], plan="trial", paid_until=None)
    for when, plan in (("03-03", Plan.objects.get(code="pro")), ("03-04", story.plan("max", 2000))):
        story.run_to(when)
        anna.do(changes.change, plan=plan)
    story.run_to("03-16")
    assert (anna.charges, anna.letters) == (
        ["03-15 ok"],
        ["03-01 trial_started", "03-12 upcoming", "03-15 receipt"],
    )
    assert ([invoice.total for invoice in anna.invoices], anna.status) == ([roubles(2000)], "active")


def test_a_trial_whose_card_fails_is_chased(story, trial):
    anna = story.subscriber("card", card=["insufficient_funds"], plan="trial", paid_until=None)
    story.run_to("02-15")
    assert (anna.status, anna.subscription.grace_ends_on) == ("past_due", day("02-22"))


def test_a_trial_with_no_card_ends_without_threats_and_its_link_revives_it(story, trial):
    anna = story.subscriber("link", plan="trial", paid_until=None)
    story.run_to("02-25")
    assert anna.letters == ["02-01 trial_started", "02-14 trial_ending", "02-15 trial_ended"]
    assert (anna.status, anna.subscription.status_reason) == ("suspended", "trial_ended")
    assert not anna.invoices[0].is_debt
    anna.pay()
    assert (anna.status, anna.subscription.paid_until) == ("active", day("03-25"))


def test_a_second_subscription_to_a_plan_gets_no_second_trial(story, trial):
    anna = story.subscriber("link", plan="trial", paid_until=None)
    anna.do(cancellation.cancel, at_once=True)
    assert anna.subscribe("trial", "link").status == "pending"


def test_daylight_saving_does_not_move_the_end_of_a_trial(story, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    story.plan("month", 500, trial_days=30)
    story.jump_to("03-01 23:30")
    anna = story.subscriber("card", card=["ok"], plan="month", paid_until=None)
    story.run_to("04-30")
    assert (anna.charges, anna.subscription.anchor_day) == (["03-31 ok", "04-30 ok"], 31)


def test_cancelling_keeps_access_to_the_paid_end_and_voids_the_next_invoice(story):
    anna = story.subscriber("link")
    story.run_to("02-27")
    anna.do(cancellation.cancel)
    story.run_to("02-28")
    assert (anna.status, anna.subscription.cancel_on, anna.invoices[0].status) == (
        "active",
        day("03-01"),
        "void",
    )
    story.run_to("03-10")
    assert (anna.status, anna.subscription.status_reason) == ("cancelled", "customer")
    assert anna.letters[1:] == ["02-27 invoice_void", "02-27 cancellation_scheduled", "03-01 cancelled"]


def test_resuming_brings_the_renewal_back(story):
    anna = story.subscriber("link")
    story.run_to("02-27")
    anna.do(cancellation.cancel)
    anna.do(cancellation.resume)
    story.tick()
    assert [(invoice.status, invoice.due_date) for invoice in anna.invoices] == [
        ("void", day("03-01")),
        ("open", day("03-01")),
    ]
    assert anna.invoices[1].pay_url in anna.messages[-1].text


def test_cancelling_a_second_before_the_renewal_leaves_no_invoice(story):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("03-01 09:59:59")
    anna.do(cancellation.cancel)
    story.run_to("03-02")
    assert (anna.status, anna.invoices, anna.charges) == ("cancelled", [], [])


def test_postpaid_cancels_at_the_periods_end_and_its_invoice_is_still_chased(story):
    firm = story.subscriber("postpaid")
    story.run_to("03-10")
    firm.do(cancellation.cancel)
    story.run_to("04-13")
    assert (firm.status, firm.subscription.cancel_on) == ("cancelled", day("04-01"))
    assert ([invoice.total for invoice in firm.invoices], firm.letters[-1]) == (
        [roubles(1000)],
        "04-13 overdue",
    )


def test_a_suspended_import_is_never_charged_but_can_pay_to_return(story):
    anna = story.customer()
    anna.save_card("ok")
    with anna.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, collection="card", paid_until=day("01-10"), status="suspended")
    story.run_to("02-10")
    anna.do(signup.offer_return)
    story.run_to("02-12")
    assert (anna.status, anna.charges) == ("suspended", [])
    anna.pay()
    assert (anna.status, anna.subscription.paid_until) == ("active", day("03-12"))


def test_a_new_price_reaches_new_customers_at_once_and_old_ones_from_the_period_after_its_date(story):
    anna = story.subscriber("card", card=["ok"], paid_until="04-05")
    story.run_to("04-01")
    plan = Plan.objects.get(code="pro")
    Plan.objects.filter(code="pro").update(price=roubles(1200))
    for _ in range(2):
        prices.move_subscribers(
            prices.Move(plan, roubles(1200), day("05-15")), reason="", now=clock.now(), actor="t"
        )
    assert story.subscriber("link", paid_until=None).invoices[0].total == roubles(1200)
    story.run_to("06-05")
    assert [invoice.total for invoice in anna.invoices] == [roubles(1000), roubles(1000), roubles(1200)]
    (notice,) = (message for message in anna.messages if message.kind == "price_change")
    assert "5 June 2027" in notice.subject


def test_a_price_rise_is_never_sprung_within_a_week(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-05")
    assert anna.do(prices.agree_price, roubles(1500), reason="agreed") == day("03-05")
    assert anna.do(prices.agree_price, roubles(900), reason="agreed") == day("02-05")


def test_a_discount_lasts_its_periods_and_reprices_an_invoice_already_out(story):
    anna = story.subscriber("link")
    story.run_to("02-27")
    anna.do(concessions.give_discount, percent=25, periods=2, reason="loyal")
    for when in ("03-29", "04-28"):
        anna.pay()
        story.run_to(when)
    assert [invoice.total // 100 for invoice in anna.invoices] == [1000, 750, 750, 1000]


def test_free_days_push_back_every_later_renewal(story):
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.give_free_days, days=10, reason="downtime")
    story.run_to("04-11")
    assert anna.charges == ["03-11 ok", "04-11 ok"]


def test_switching_from_card_to_transfer_stops_charges_and_invoices_ahead(story):
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.set_collection, "transfer")
    story.run_to("03-01")
    assert (anna.charges, anna.invoices[0].issue_date, anna.letters[0]) == ([], day("02-19"), "02-19 invoice")


def test_a_new_vat_rate_applies_to_periods_from_its_date(story):
    story.plan("taxed", 1000, vat="5", next_vat="22", next_vat_from=day("04-01"))
    anna = story.subscriber("card", card=["ok"], plan="taxed")
    story.run_to("04-01")
    assert [invoice.vat for invoice in anna.invoices] == [4762, 18033]
