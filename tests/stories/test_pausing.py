import pytest

from billing import access, cancellation, changes, concessions, pausing, prices
from billing.engine import step
from payments import manual
from payments.models import Payment
from subscriptions.models import Plan, Terms
from tests.portal.browsing import portal_of
from tests.story import day, roubles, totals
from tests.support.reports import reverse


@pytest.fixture(autouse=True)
def _pausable(story):
    Plan.objects.update(can_pause=True)


def test_a_pause_runs_from_the_paid_end_bills_nothing_and_resumes_after_a_reminder(story, mailoutbox):
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.give_discount, percent=10, periods=1, reason="loyal")
    anna.do(pausing.pause, day("04-10"))
    story.run_to("02-28")
    assert anna.status == "active"
    story.run_to("03-01")
    assert (anna.status, access.entitlement(anna.external_id).access) == ("paused", "none")
    story.run_to("04-10")
    assert anna.letters == ["02-01 pause_scheduled", "04-07 pause_ending", "04-10 receipt"]
    assert "900.00" in mailoutbox[1].body
    assert (anna.status, anna.invoices[0].total, anna.subscription.paid_until) == (
        "active",
        roubles(900),
        day("05-10"),
    )


def test_resuming_early_starts_a_period_that_day_on_the_plan_chosen_meanwhile(story):
    anna = story.subscriber("card", card=["ok"])
    anna.do(pausing.pause, day("05-01"))
    story.run_to("03-12")
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    anna.do(pausing.resume)
    story.tick()
    assert (anna.charges, anna.invoices[0].total) == (["03-12 ok"], roubles(500))
    assert (anna.subscription.paid_until, anna.subscription.paused_until) == (day("04-12"), None)


def test_a_pause_withdraws_an_unpaid_renewal_and_calling_it_off_brings_that_back(story):
    firm = story.subscriber("transfer")
    story.run_to("02-20")
    firm.do(pausing.pause, day("04-01"))
    firm.do(pausing.resume)
    story.tick()
    assert [(one.status, one.period_start) for one in firm.invoices] == [
        ("void", day("03-01")),
        ("open", day("03-01")),
    ]


def test_in_arrears_the_days_used_are_billed_first(story):
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(pausing.pause, day("03-20"))
    story.run_to("03-02")
    firm.pay()
    assert firm.status == "paused"
    story.run_to("04-20")
    assert [(one.period_start, one.total) for one in firm.invoices] == [
        (day("02-01"), 100_000),
        (day("03-20"), 100_000),
    ]


def test_a_debt_cannot_be_paused_and_a_failed_charge_after_a_pause_has_the_usual_grace(story):
    anna = story.subscriber("card", card=["insufficient_funds"])
    anna.do(pausing.pause, day("03-10"))
    story.run_to("03-12")
    assert anna.status == "past_due"
    for when in ("03-12", "03-25"):
        story.run_to(when)
        with pytest.raises(changes.PayFirst):
            anna.do(pausing.pause, day("04-20"))
    assert anna.status == "suspended"
    anna.pay()
    anna.do(pausing.pause, day("05-01"))
    assert anna.subscription.pauses_on == day("04-25")


def test_limits_cancelling_and_free_days(story):
    anna = story.subscriber("link")
    for until in ("03-01", "05-31"):
        with pytest.raises(pausing.BadPause):
            anna.do(pausing.pause, day(until))
    anna.do(cancellation.cancel)
    anna.do(pausing.pause, day("05-30"))
    anna.do(concessions.give_free_days, days=4, reason="outage")
    assert (anna.subscription.cancel_on, anna.subscription.pauses_on) == (None, day("03-05"))
    story.run_to("03-10")
    anna.do(cancellation.cancel)
    story.run_to("06-01")
    assert (anna.status, anna.invoices) == ("cancelled", [])


def test_a_debt_that_was_chased_through_a_pause_gets_its_final_warning_when_that_ends(story):
    anna = story.subscriber("link", paid_until="02-01")
    story.tick()
    payment = anna.pay()
    anna.do(pausing.pause, day("03-20"))
    story.run_to("03-02")
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not hers")
    with pytest.raises(changes.PayFirst):
        anna.do(changes.change, quantity=2)
    story.run_to("03-22")
    assert (anna.status, anna.letters[-2:]) == ("suspended", ["03-20 final_warning", "03-22 suspended"])


def test_it_cannot_be_paused_again_until_a_period_is_paid_for(story):
    anna = story.subscriber("link", paid_until="02-02")
    anna.do(pausing.pause, day("02-10"))
    story.run_to("02-05")
    anna.do(pausing.resume)
    with pytest.raises(changes.PayFirst):
        anna.do(pausing.pause, day("02-10"))


def test_in_arrears_free_days_move_a_pause_and_a_change_in_it_is_quoted_for_its_end(story):
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(pausing.pause, day("04-20"))
    story.jump_to("02-10")
    firm.do(concessions.give_free_days, days=4, reason="outage")
    firm.do(prices.agree_price, roubles(700), reason="loyal", from_date=day("03-20"))
    assert firm.subscription.pauses_on == day("03-05")
    quote = firm.do(changes.quote, quantity=2, next_period=True)
    assert (quote.next_renewal_date, quote.next_renewal_amount) == (day("04-20"), roubles(1400))
    story.run_to("03-06")
    firm.do(changes.change, quantity=2)
    assert Terms.objects.get(kind="seats").starts_on == day("03-05")


def test_a_pause_is_called_off_when_the_payment_that_ended_a_trial_is_taken_back(story):
    story.plan("team", 1000, trial_days=5, can_pause=True)
    firm = story.subscriber("transfer", plan="team", paid_until=None)
    story.tick()
    payment = firm.pay()
    firm.do(pausing.pause, day("04-01"))
    with firm.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not theirs")
    assert (firm.status, firm.subscription.paused_until) == ("trialing", None)


def test_a_card_that_expires_in_a_pause_is_announced(story):
    anna = story.subscriber("card", card=["ok"])
    anna.customer.cards.update(expires_on=day("03-31"))
    anna.do(pausing.pause, day("04-10"))
    story.run_to("03-10")
    assert anna.letters == ["02-01 pause_scheduled", "03-10 card_expiring"]


def test_a_customer_is_told_when_a_suspension_or_staff_drop_a_planned_pause(story):
    anna, boris = story.subscriber("link", paid_until="02-01"), story.subscriber("link")
    story.tick()
    payment = anna.pay()
    for one in (anna, boris):
        one.do(pausing.pause, day("03-20"))
    story.run_to("02-02")
    boris.do(pausing.resume)
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not hers")
    story.run_to("02-03")
    assert (
        "You keep access until 1 March" not in portal_of(anna).says("A suspension calls the pause off").words
    )
    story.run_to("02-20")
    assert (anna.status, anna.subscription.paused_until) == ("suspended", None)
    assert [one.kind for one in anna.messages].count("pause_called_off") == 1
    assert boris.letters == ["02-01 pause_scheduled", "02-02 pause_called_off"]


def test_in_arrears_cancelling_before_a_trial_ends_or_a_pause_begins_that_morning_buys_no_period(story):
    story.plan("tried", 1000, trial_days=3)
    anna = story.subscriber("postpaid", plan="tried", paid_until=None)
    boris = story.subscriber("postpaid", paid_until="01-04")
    boris.do(pausing.pause, day("03-20"))
    story.run_to("02-04 09:00")
    for one, money in ((boris, "get a last invoice"), (anna, "not be renewed or charged again")):
        portal_of(one).press("Cancel the").says("It ends at once", money).press("Cancel the subscription")
    assert [(one.status, totals(one)) for one in (anna, boris)] == [("cancelled", []), ("cancelled", [1000])]


def test_in_arrears_cancelling_bills_no_days_of_a_pause_that_an_outage_held_up(story):
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(pausing.pause, day("05-20"))
    story.jump_to("04-10")
    firm.do(cancellation.cancel)
    story.tick()
    assert (firm.status, totals(firm)) == ("cancelled", [1000])


def test_usage_is_billed_as_a_pause_begins_though_another_subscription_renews_that_morning(story):
    story.metered_plan("api", 1000, included=10, tiers=((None, "2"),))
    Plan.objects.update(can_pause=True)
    anna = story.subscriber("link", plan="api")
    anna.do(pausing.pause, day("04-20"))
    anna.use(60)
    anna.subscribe("pro", "postpaid")
    story.jump_to("03-01 10:00")
    with anna.acting() as account:
        step.step(account)
    assert sorted(totals(anna)) == [100, 1000]


def test_resuming_at_night_names_the_morning_on_which_the_card_is_charged(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-02")
    anna.do(pausing.pause, day("03-10"))
    story.run_to("02-10 22:30")
    preview = portal_of(anna).press("Resume").says("1,000.00, 11 February 2027")
    assert "To pay today" not in preview.words
    preview.press("Resume now").says("On 11 February 2027 we will charge")
    story.run_to("02-11")
    assert (anna.charges, anna.subscription.paid_until) == (["02-11 ok"], day("03-10"))


def test_in_arrears_a_pause_in_place_of_a_cancellation_begins_with_a_period_that_a_suspension_moved(story):
    firm = story.subscriber("postpaid", paid_until="01-01", policy="business")
    story.run_to("02-15")
    firm.do(cancellation.cancel)
    story.run_to("02-26")
    assert firm.status == "suspended"
    firm.pay()
    portal_of(firm).press("Pause").says("The pause runs from 26 March 2027")
    with pytest.raises(pausing.BadPause):
        firm.do(pausing.pause, day("03-20"))
    assert firm.subscription.cancel_on == day("03-01")


def test_a_plan_taken_in_a_pause_stays_when_an_earlier_payment_is_taken_back(story):
    anna = story.subscriber("link", paid_until=None)
    payment = anna.pay()
    anna.do(pausing.pause, day("05-01"))
    story.run_to("03-03")
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    reverse(anna, payment)
    assert (anna.status, anna.subscription.plan.code) == ("paused", "start")


@pytest.mark.parametrize(
    ("is_paused", "plan", "seats", "total"),
    [(True, "yearly", 3, 30_000), (False, "yearly", 3, 30_000), (True, "pro", 50, 50_000)],
)
@pytest.mark.first_case_stands_in
def test_an_old_debt_does_not_buy_terms_that_were_taken_in_a_pause_or_on_free_days(
    story, is_paused, plan, seats, total
):
    story.plan("yearly", 10_000, interval="year")
    anna = story.subscriber("link", paid_until=None, quantity=3)
    payment = anna.pay()
    if is_paused:
        anna.do(changes.change, quantity=2)
        anna.do(pausing.pause, day("03-10"))
    else:
        anna.do(concessions.give_free_days, days=20, reason="Sorry")
    story.run_to("03-03")
    anna.do(changes.change, plan=Plan.objects.get(code=plan), quantity=seats)
    reverse(anna, payment)
    story.run_to("03-28")
    anna.pay()
    story.tick()
    assert (totals(anna), anna.invoices[-1].period_start) == ([3000, total], day("03-28"))


def test_no_charge_is_promised_for_the_end_of_a_pause_while_an_earlier_period_is_unpaid(story, mailoutbox):
    anna = story.subscriber("link", paid_until=None)
    payment = anna.pay()
    anna.save_card("ok")
    anna.do(concessions.set_collection, "card")
    anna.do(pausing.pause, day("03-10"))
    story.run_to("03-03")
    reverse(anna, payment)
    story.run_to("03-08")
    home = portal_of(anna)
    for text in (mailoutbox[-1].body, home.words, home.press("Resume now").words):
        assert "The new period is billed once the earlier one is paid for." in text
        assert "will charge" not in text
    story.run_to("03-10")
    assert anna.charges == []
    anna.pay()
    story.tick()
    assert anna.charges == ["03-10 ok"]
