from dataclasses import replace
from decimal import Decimal

import pytest
from django.utils import translation

from billing import balance, cancellation, changes, concessions, corrections, pausing, plans, usage
from core import clock
from customers import locking
from dunning import holds
from invoices.models import Accrual, Invoice
from notifications.models import Event
from payments.methods import cards
from payments.models import Consent, Payment
from payments.refunds import requests
from portal.purchases import Change
from sandbox import travel
from sandbox.gateway import SandboxGateway
from subscriptions import metering, tariffs
from subscriptions.models import Meter, Plan
from tests.portal.browsing import portal_of
from tests.story import day, give_credit, moment, roubles, totals
from tests.support.b2b import on_invoice
from tests.support.refunds import failing


def amounts(invoice):
    return [line.amount / 100 for line in invoice.lines.order_by("pk")]


def told(kind):
    return [event.data for event in Event.objects.filter(type=kind).order_by("pk")]


@pytest.fixture
def api_plan(story):
    return story.metered_plan("api", 1000, included=100, tiers=[(200, "1"), (None, "0.5")])


def test_usage_is_billed_with_the_renewal_as_its_reminder_said_and_a_late_event_with_the_next(
    story, api_plan, mailoutbox
):
    anna = story.subscriber("card", card=["ok"], plan="api")
    story.run_to("02-10")
    anna.use(85)
    story.run_to("02-11")
    anna.use(215)
    story.run_to("03-02")
    assert [event["percent"] for event in told("usage.threshold_reached")] == [80, 100]
    reminder = next(letter.body for letter in mailoutbox if "renews" in letter.subject)
    assert "1,150.00" in reminder
    assert "300 used, 100 included; 100 × RUB1.00 + 100 × RUB0.50" in reminder.replace("\xa0", "")
    anna.use(10, at="02-20")
    anna.use(50)
    story.run_to("04-02")
    assert [amounts(one) for one in anna.invoices] == [[1000, 150], [1000, 5]]
    assert "150.00 was billed before" in anna.invoices[1].lines.get(kind="usage").description
    assert (anna.invoices[0].period_start, anna.charges) == (day("03-01"), ["03-01 ok", "04-01 ok"])
    assert anna.customer.usage_from is None


def test_a_longer_period_is_counted_by_month_and_charged_after_a_reminder(story, mailoutbox):
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.subscriber("card", card=["ok"], plan="yearly", paid_until="2028-01-15")
    anna.use(30, at="01-20")
    anna.use(90)
    story.run_to("02-16")
    assert (anna.letters, anna.charges) == (["02-12 usage_upcoming", "02-15 receipt"], ["02-15 ok"])
    by_month = (
        Accrual.objects.filter(usage_period__isnull=False).order_by("start").values_list("start", "amount")
    )
    assert list(by_month) == [(day("01-15"), roubles(30)), (day("02-01"), roubles(90))]
    anna.use(500, at="02-10")
    anna.use(100)
    story.run_to("03-15")
    reminder = [" ".join(one.body.split()) for one in mailoutbox if "Usage of" in one.subject][-1]
    assert (anna.invoices[-1].paid, "charge RUB 600.00" in reminder) == (roubles(600), True), reminder


@pytest.mark.parametrize(("aggregation", "total"), [("sum", 21), ("max", 9), ("last", 5)])
@pytest.mark.first_case_stands_in
def test_a_meter_counts_as_it_says_and_a_transfer_gets_an_invoice_of_its_own(story, aggregation, total):
    story.metered_plan("api", 1000, aggregation=aggregation)
    firm = story.subscriber("transfer", plan="api")
    story.run_to("02-20")
    firm.pay()
    firm.use(5, at="02-10 15:00")
    firm.use(7, at="02-10 09:00")
    firm.use(9, at="02-05")
    story.run_to("03-01")
    assert [amounts(one) for one in firm.invoices] == [[1000], [total]]


def test_usage_in_a_trial_is_free_and_the_allowance_is_that_of_the_plan_held_last(story):
    story.metered_plan("small", 1000, included=10, trial_days=7)
    big = story.metered_plan("big", 2000, included=100)
    anna = story.subscriber("card", card=["ok"], plan="small", paid_until=None)
    anna.use(500)
    [reading] = metering.readings(locking.snapshot(anna.id, now=clock.now()))
    assert (reading.quantity, reading.amount) == (500, 0)
    story.run_to("02-10")
    anna.use(130)
    anna.do(changes.change, plan=big)
    story.run_to("03-09")
    assert (amounts(anna.invoices[0]), amounts(anna.invoices[-1])) == ([1000], [2000, 30])


def test_nothing_above_a_cap_is_billed_and_lowering_it_forgives_nothing(story, api_plan, mailoutbox):
    anna = story.subscriber("card", card=["ok"], plan="api")
    anna.use(160)
    anna.do(usage.set_cap, roubles(20))
    anna.use(1000)
    story.run_to("03-02")
    anna.use(1000)
    anna.use(1000, at="02-20")
    story.run_to("04-02")
    assert [amounts(one) for one in anna.invoices] == [[1000, 60], [1000, 20]]
    assert [event["cap"] for event in told("usage.cap_reached")] == ["20.00"] * 2
    first, second = (one.body.replace("\xa0", "") for one in mailoutbox if "spending cap" in one.subject)
    assert "cap of RUB20.00. The RUB60.00 run up before it was set stays owed" in first
    assert "cap of RUB20.00, and nothing above it" in second


def test_the_product_is_told_again_of_a_cap_that_is_reached_again_after_an_upgrade(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="api")
    anna.do(usage.set_cap, roubles(20))
    anna.use(120)
    story.tick()
    anna.do(changes.change, plan=story.metered_plan("big", 2000, included=200))
    story.tick()
    anna.use(100)
    story.tick()
    assert len(told("usage.cap_reached")) == 2


def test_the_reminder_of_a_charge_for_usage_waits_until_the_balance_no_longer_covers_it(story):
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.subscriber("card", card=["ok"], plan="yearly", paid_until="2028-01-15")
    give_credit(anna, 100)
    anna.use(50)
    story.run_to("02-13")
    anna.use(500)
    story.tick()
    assert anna.letters[1:] == ["02-13 usage_upcoming"]


def test_the_product_is_told_again_of_a_cap_that_was_lifted_and_set_again(story, api_plan):
    anna = story.subscriber("link", plan="api")
    anna.use(120)
    for cap in (roubles(20), None, roubles(20), roubles(20)):
        anna.do(usage.set_cap, cap)
        story.tick()
    assert [event["cap"] for event in told("usage.cap_reached")] == ["20.00"] * 2


def test_usage_in_grace_is_counted_in_suspension_it_is_not_and_after_the_return_it_is_billed(story, api_plan):
    anna = story.subscriber("card", card=["insufficient_funds"], plan="api")
    anna.use(110)
    story.run_to("03-03")
    anna.use(120)
    story.run_to("03-20")
    anna.use(5000, at="03-18")
    assert (anna.status, [amounts(one) for one in anna.invoices]) == ("suspended", [[1000, 10]])
    anna.pay()
    anna.save_card("ok")
    anna.use(130)
    story.run_to("04-21")
    assert [amounts(one) for one in anna.invoices] == [[1000, 10], [1000, 20, 30]]


def test_an_ending_subscription_gets_a_last_invoice_with_the_usage_of_its_void_renewal(
    story, api_plan, mailoutbox
):
    anna = story.subscriber("card", card=["insufficient_funds", "insufficient_funds", "ok"], plan="api")
    anna.use(110)
    story.run_to("03-02")
    anna.use(120)
    anna.do(cancellation.cancel)
    assert [(one.status, amounts(one)) for one in anna.invoices] == [("void", [1000, 10]), ("open", [10, 20])]
    story.run_to("03-04")
    assert anna.invoices[-1].status == "paid"
    anna.use(7, at="02-15")
    story.run_to("03-05")
    assert (amounts(anna.invoices[-1]), anna.invoices[-1].status) == ([7], "paid")
    [ended] = [" ".join(letter.body.split()) for letter in mailoutbox if "ended" in letter.subject]
    assert ("reaches us late" in ended, "not be charged again" in ended) == (True, False)


def test_the_reminder_after_a_pause_names_the_usage_that_is_charged_first(story, mailoutbox):
    story.metered_plan("api", 1000, can_pause=True)
    anna = story.subscriber("card", card=["insufficient_funds", "ok"], plan="api")
    anna.do(pausing.pause, day("03-08"))
    anna.use(50)
    story.run_to("03-10")
    [reminder] = [" ".join(letter.body.split()) for letter in mailoutbox if "resumes on" in letter.subject]
    assert "RUB 50.00 from before the pause is unpaid" in reminder
    assert (anna.charges, anna.status) == (["03-01 insufficient_funds", "03-08 ok", "03-09 ok"], "active")
    assert anna.invoices[-1].receivable.overdue_since is None


def test_a_move_to_another_interval_says_that_the_usage_so_far_is_billed(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="api")
    yearly = story.plan("annual", 12_000, interval="year")
    anna.use(150)
    story.jump_to("02-15")
    anna.use(7)
    [dearer] = anna.do(changes.quote, plan=story.metered_plan("dear", 2000)).losses
    assert "100,00" in dearer
    quoted, _invoice = anna.do(changes.change, plan=yearly)
    story.run_to("02-16")
    assert ["50,00" in one for one in quoted.losses] == [True]
    assert [one.total for one in anna.invoices] == [quoted.total, roubles(50)]


def test_moving_the_sandbox_clock_first_looks_at_the_usage_that_has_come(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="api")
    story.tick()
    anna.use(100)
    travel.move(moment("02-03"))
    assert anna.letters == ["02-01 allowance_used"]


def test_a_card_whose_consent_names_no_rates_pays_for_the_plan_alone(story, api_plan, mailoutbox):
    anna = story.subscriber("card", card=["ok"], plan="api")
    agree_to_no_rates(anna)
    anna.use(150)
    story.run_to("03-08")
    assert [(one.status, amounts(one)) for one in anna.invoices] == [("paid", [1000]), ("open", [50])]
    assert anna.charges == ["03-01 ok"]
    assert sum("not charge your saved card" in " ".join(letter.body.split()) for letter in mailoutbox) == 3


def test_usage_that_staff_void_is_not_billed_again_and_one_meter_on_two_subscriptions_is_billed_once(
    story, api_plan
):
    story.metered_plan("other", 0)
    firm = story.subscriber("postpaid", plan="api", paid_until="02-01")
    firm.subscribe("other", "postpaid", paid_until="02-01")
    firm.use(150)
    with firm.acting() as account:
        assert balance.available(account) == roubles(-50)
    story.run_to("03-01")
    assert [amounts(one) for one in firm.invoices] == [[1000, 50]]
    with firm.acting() as account:
        corrections.void(account, account.get(Invoice, firm.invoices[0].id), "goodwill", "grant")
    story.run_to("03-03")
    assert len(firm.invoices) == 1


def test_only_the_line_is_rounded():
    [tariff] = tariffs.read(
        [{"meter": "m", "tiers": [{"up_to": 3, "unit_price": "0.001"}, {"unit_price": 0.002}]}]
    ).values()
    assert [tariff.cost(Decimal(quantity)) for quantity in (3, 4, 1000)] == [0, 1, 200]


def test_a_level_is_not_billed_again_for_free_days_or_for_the_morning_of_a_planned_end(story):
    story.metered_plan("api", 1000, aggregation="max", can_pause=True)
    anna, boris = (story.subscriber("card", card=["ok"], plan="api") for _ in range(2))
    anna.do(concessions.give_free_days, days=1, reason="outage")
    anna.do(cancellation.cancel)
    boris.do(pausing.pause, day("03-10"))
    for when in ("02-28", "03-01 09:00", "03-02 09:00"):
        story.jump_to(when)
        anna.use(500)
        boris.use(500)
        story.run_to(when[:5])
    story.run_to("03-03")
    assert (anna.status, boris.status) == ("cancelled", "paused")
    assert [amounts(one) for one in anna.invoices + boris.invoices] == [[500], [500]]


def test_in_arrears_a_free_day_in_a_later_month_of_the_period_does_not_bill_a_level_again(story):
    story.metered_plan("api", 3000, aggregation="max", interval_count=3)
    firm = story.subscriber("postpaid", plan="api", paid_until="02-01")
    firm.use(100)
    story.run_to("03-01")
    firm.pay()
    firm.use(200)
    story.run_to("03-10")
    firm.use(200)
    firm.do(concessions.give_free_days, days=1, reason="outage")
    story.run_to("04-02")
    assert totals(firm) == [100, 200]


def test_usage_is_free_while_staff_hold_access_open_and_an_end_keeps_that_days_allowance(story, api_plan):
    more = story.metered_plan("more", 0, included=50, kind="add_on")
    anna, boris = (
        story.subscriber("link", plan="api", paid_until="02-01"),
        story.subscriber("link", plan="api"),
    )
    story.run_to("02-15")
    anna.do(holds.open_access, until=day("02-20"), note="asked")
    boris.do(changes.change, add_ons={more: 1})
    for who in (anna, boris):
        who.use(170)
        who.do(cancellation.cancel_now)
    assert ([amounts(one) for one in anna.invoices], amounts(boris.invoices[-1])) == ([[1000]], [20])


def test_of_two_subscriptions_with_one_meter_the_one_that_shows_the_usage_bills_it(story, api_plan):
    story.metered_plan("weekly", 100, interval="week")
    anna = story.subscriber("card", card=["ok"], plan="api")
    weekly = anna.subscribe("weekly", "card", paid_until="02-08")
    anna.use(150)
    shown = metering.readings(locking.snapshot(anna.id, now=clock.now()))
    assert [(one.period.subscription_id, one.amount) for one in shown if one.amount] == [
        (weekly.id, roubles(150))
    ]
    story.run_to("02-08")
    assert [amounts(one) for one in anna.invoices] == [[100, 150]]


def test_an_end_leaves_the_last_period_whole_and_in_arrears_makes_one_invoice(story):
    story.metered_plan("api", 1000, aggregation="max")
    anna = story.subscriber("link", plan="api", paid_until=None)
    firm = story.subscriber("postpaid", plan="api", paid_until="02-15")
    story.jump_to("02-05")
    payment = anna.pay()
    for when in ("02-20", "03-01"):
        story.jump_to(when)
        anna.use(30)
        firm.use(30)
    with anna.acting() as account:
        refunded = account.get(Payment, payment.id)
        requests.by_transfer(account, refunded, amount=payment.amount, reference="1", ends_access=True)
    firm.do(cancellation.cancel_now)
    assert [amounts(one) for one in anna.invoices + firm.invoices] == [[1000], [30], [500, 30]]


def test_in_suspension_a_period_that_is_paid_for_starts_anew_and_one_that_is_granted_does_not(
    story, api_plan
):
    anna, boris = (story.subscriber("link", plan="api", paid_until="02-05") for _ in range(2))
    for who in (anna, boris):
        who.use(150)
    story.run_to("02-20")

    def void(who, index, choice):
        with who.acting() as account:
            corrections.void(account, account.get(Invoice, who.invoices[index].id), "goodwill", choice)

    anna.pay()
    void(boris, 0, "grant")
    story.jump_to("02-21")
    assert (anna.status, boris.status) == ("suspended", "suspended")
    void(anna, 1, None)
    boris.pay()
    assert (anna.status, anna.subscription.paid_until) == ("active", day("03-21"))
    assert (boris.status, boris.subscription.paid_until) == ("active", day("03-05"))


def test_a_suspension_keeps_the_allowance_of_the_plan_that_was_held_until_then(story, api_plan):
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.subscriber("link", plan="yearly", paid_until="03-10", policy="government")
    anna.do(changes.change, plan=api_plan)
    for when, quantity in [("02-09", 50), ("02-10", 0), ("03-01", 0), ("03-16", 130), ("03-19", 0)]:
        story.jump_to(when)
        anna.use(quantity)
        story.tick(whole_beat=False)
    assert anna.status == "suspended"
    anna.do(cancellation.cancel)
    assert [amounts(one) for one in anna.invoices] == [[50], [30]]


def test_the_letter_before_a_usage_charge_leaves_the_balance_to_a_renewal_that_comes_first(story, mailoutbox):
    story.metered_plan("year", 0, interval="year")
    anna = story.subscriber("card", card=["ok"], plan="start", paid_until="02-28")
    anna.subscribe("year", "card", paid_until="2028-02-01")
    with anna.acting() as account:
        balance.give_credit(account, roubles(100), "Goodwill")
    anna.use(300)
    story.run_to("03-01")
    [letter] = [" ".join(one.body.split()) for one in mailoutbox if "Usage of" in one.subject]
    assert (anna.invoices[-1].paid, "charge RUB 300.00" in letter) == (roubles(300), True), letter


def test_a_renewals_reminder_leaves_the_balance_to_usage_that_is_billed_first(story):
    story.metered_plan("year", 0, interval="year")
    anna = story.subscriber("card", card=["ok"])
    anna.subscribe("year", "card", paid_until="2028-01-28")
    give_credit(anna, 1000)
    anna.use(300)
    story.run_to("03-01")
    assert (anna.invoices[-1].paid, anna.letters[1]) == (roubles(300), "02-26 upcoming")


@pytest.mark.parametrize(
    ("aggregation", "cap", "lowered", "owed"),
    [("sum", 1000, None, 1000), ("max", None, None, 700), ("sum", None, 100, 1300)],
)
@pytest.mark.first_case_stands_in
def test_the_parts_of_a_period_that_a_suspension_cuts_share_its_cap_and_its_level(
    story, aggregation, cap, lowered, owed
):
    story.metered_plan("api", 1000, aggregation=aggregation)
    firm = story.subscriber("link", paid_until="02-02", plan="api", policy="business")
    firm.do(usage.set_cap, cap and roubles(cap))
    story.run_to("02-03")
    firm.use(600)
    story.run_to("02-13")
    assert firm.status == "suspended"
    firm.pay()
    firm.use(700)
    if lowered:
        firm.do(usage.set_cap, roubles(lowered))
        firm.use(50)
    story.run_to("03-02")
    assert sum(totals(firm)) - 2000 == owed


def suspended_after_using(story, quantity, *, cap=None, lowered=None, aggregation="sum"):
    story.metered_plan("api", 1000, aggregation=aggregation)
    firm = story.subscriber("link", paid_until="02-02", plan="api", policy="business")
    firm.do(usage.set_cap, cap and roubles(cap))
    story.run_to("02-03")
    firm.use(quantity)
    if lowered:
        firm.do(usage.set_cap, roubles(lowered))
    story.run_to("02-13")
    return firm


@pytest.mark.parametrize("in_suspension", [False, True])
@pytest.mark.first_case_stands_in
def test_what_was_run_up_above_a_cap_stays_the_limit_after_a_suspension(story, mailoutbox, in_suspension):
    firm = suspended_after_using(story, 600, lowered=None if in_suspension else 100)
    if in_suspension:
        firm.do(usage.set_cap, roubles(100))
    firm.pay()
    firm.use(50)
    firm.use(70, at="02-05")
    story.run_to("02-14")
    assert "The RUB 600.00 run up before it was set stays owed" in " ".join(mailoutbox[-1].body.split())
    story.run_to("03-02")
    assert (sum(totals(firm)) - 2000, firm.subscription.cap_floor) == (600, 0)


def test_what_was_run_up_above_a_cap_leaves_no_room_in_a_period_that_starts_anew(story):
    story.metered_plan("api", 1000)
    anna = story.subscriber("link", paid_until="02-02", plan="api")
    story.run_to("02-03")
    anna.use(600)
    anna.do(usage.set_cap, roubles(100))
    story.run_to("02-13")
    anna.pay()
    anna.use(500)
    anna.do(cancellation.cancel_now)
    assert amounts(anna.invoices[-1]) == [600, 100]


def test_a_cap_that_is_raised_after_a_suspension_is_raised_for_the_days_before_it(story):
    firm = suspended_after_using(story, 800, cap=500)
    firm.pay()
    story.run_to("02-26")
    page = portal_of(firm).press("Usage so far").press("cap")
    page.says("Another RUB 300.00 was used above the cap")
    firm.do(usage.set_cap, roubles(5000))
    firm.use(700)
    story.run_to("03-02")
    assert sum(totals(firm)) - 2000 == 1500
    firm.use(200, at="02-05")
    firm.do(cancellation.cancel_now)
    assert sum(totals(firm)) - 1000 == 1700


def test_free_days_that_a_suspension_cuts_share_their_cap(story):
    story.metered_plan("api", 1000)
    anna = story.subscriber("link", paid_until="02-02", plan="api")
    anna.do(concessions.give_free_days, days=28, reason="Sorry")
    anna.do(usage.set_cap, roubles(500))
    anna.use(50)
    story.run_to("02-03")
    anna.use(400)
    story.run_to("02-20")
    assert anna.status == "suspended"
    anna.pay()
    anna.use(400)
    anna.do(cancellation.cancel_now)
    assert sum(totals(anna)) == 50 + 500


def test_a_move_to_another_interval_does_not_say_that_a_level_is_billed_again(story):
    firm = suspended_after_using(story, 600, aggregation="max")
    firm.pay()
    firm.use(650)
    story.jump_to("02-14")
    firm.use(900)
    quoted = firm.do(changes.quote, plan=story.plan("year", 10_000, interval="year"))
    assert ["50,00" in one for one in quoted.losses] == [True]


def test_the_letter_about_an_allowance_names_the_cap(story, api_plan, mailoutbox):
    anna = story.subscriber("link", plan="api")
    anna.do(usage.set_cap, 0)
    anna.use(100)
    story.tick(whole_beat=False)
    assert "costs RUB 0.00 at most" in " ".join(mailoutbox[0].body.split())


def test_a_move_to_a_plan_with_a_new_meter_says_what_the_usage_so_far_will_cost(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="start")
    anna.use(150)
    story.jump_to("02-15")
    quoted, _invoice = anna.do(changes.change, plan=api_plan)
    story.run_to("03-01")
    assert amounts(anna.invoices[-1]) == [1000, 50]
    assert ["50,00" in one for one in quoted.losses] == [True]


def test_a_lowered_cap_holds_in_full_once_an_upgrade_includes_what_was_run_up(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="api")
    anna.use(400)
    anna.do(usage.set_cap, roubles(50))
    anna.do(changes.change, plan=story.metered_plan("large", 2000, included=1000))
    story.tick(whole_beat=False)
    anna.use(900)
    story.run_to("03-01")
    assert amounts(anna.invoices[-1]) == [2000, 50]


def test_usage_whose_balance_was_reissued_is_billed_whole_when_its_renewal_is_withdrawn(story, api_plan):
    anna = story.subscriber("card", card=["insufficient_funds"], plan="api")
    anna.use(200)
    story.run_to("03-01")
    anna.pay(550)
    on_invoice(anna, corrections.write_off, anna.invoices[0], "New address", "reissue")
    anna.do(cancellation.cancel)
    assert (totals(anna), anna.credit) == ([100], 450)


def test_an_event_that_comes_before_the_mornings_billing_is_not_late(story):
    story.metered_plan("yearly", 10_000, interval="year", included=10)
    anna = story.subscriber("link", plan="yearly", paid_until="2028-01-15")
    story.run_to("02-14")
    for now, quantity, at in (("02-15 00:05", 1, None), ("02-15 02:00", 110, "02-14")):
        story.jump_to(now)
        anna.use(quantity, at=at)
        story.tick(whole_beat=False)
    story.run_to("02-15")
    assert totals(anna) == [100]


def test_usage_over_the_limit_of_sbp_is_promised_no_charge_and_has_a_week(story, monkeypatch):
    monkeypatch.setattr(SandboxGateway, "sbp", replace(SandboxGateway.sbp, maximum=roubles(500)))
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.customer()
    anna.save_card("ok", kind="sbp")
    anna.subscribe("yearly", "card", paid_until="2028-01-15")
    anna.use(600)
    story.run_to("02-15")
    assert (anna.letters, anna.charges, anna.status) == (["02-15 invoice"], [], "active")
    assert anna.invoices[0].due_date == day("02-22")


def test_a_sum_over_the_limit_of_sbp_is_no_missed_charge(story, api_plan, monkeypatch):
    monkeypatch.setattr(SandboxGateway, "sbp", replace(SandboxGateway.sbp, maximum=roubles(500)))
    anna, boris = story.customer(), story.customer()
    for who in (anna, boris):
        who.save_card("ok", kind="sbp")
        who.subscribe("api", "card", paid_until="02-01" if who is anna else "03-01")
    boris.use(2000)
    boris.do(cancellation.cancel_now)
    story.run_to("02-01 15:00")
    assert (totals(anna), totals(boris), failing()) == ([1000], [1000], [])
    monkeypatch.undo()
    assert "charges_missed" in failing()


def agree_to_no_rates(subscriber):
    with subscriber.acting() as account:
        consent = account.add(Consent(source="import", given_at=account.now, wording="Elsewhere"))
        cards.current(account).consent_id = consent.id


def test_usage_that_a_renewal_cannot_take_is_not_promised_with_it_and_is_invoiced_beside_it(
    story, api_plan, mailoutbox
):
    anna = story.subscriber("card", card=["ok"], plan="api", paid_until="02-05")
    agree_to_no_rates(anna)
    story.run_to("02-06")
    said_added = "Usage until then is added" in " ".join(mailoutbox[0].body.split())
    anna.use(150, at="02-01")
    story.run_to("03-05")
    assert (said_added, totals(anna), anna.charges) == (False, [1000, 1000, 50], ["02-05 ok", "03-05 ok"])


def test_the_reminder_of_an_invoice_for_usage_names_the_charge_to_a_card_saved_since(story, mailoutbox):
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.subscriber("card", plan="yearly", paid_until="2028-01-15")
    anna.use(50)
    story.run_to("02-16")
    anna.save_card("ok")
    story.run_to("02-22")
    *_, reminder = (" ".join(one.body.split()) for one in mailoutbox if "Reminder" in one.subject)
    assert (anna.charges, "we will charge RUB 50.00 to your card" in reminder) == (["02-22 ok"], True)


def test_new_rates_leave_alone_a_period_that_ended_before_the_mornings_billing(
    story, api_plan, django_capture_on_commit_callbacks
):
    Meter.objects.create(code="disk", name="Disk", aggregation="sum")
    anna = story.subscriber("card", card=["ok"], plan="api", paid_until="02-05")
    anna.use(150)
    anna.use(70, meter="disk")
    story.run_to("02-04")
    story.jump_to("02-05 09:00")
    with django_capture_on_commit_callbacks(execute=True):
        api_plan.usage = [*api_plan.usage, {**api_plan.usage[0], "meter": "disk", "included": "0"}]
        plans.note_new_rates(api_plan)
        api_plan.save()
    anna.use(3, meter="disk")
    story.run_to("02-05")
    assert totals(anna) == [1050]
    assert [one.unbilled for one in anna.do(metering.running) if one.meter.code == "disk"] == [roubles(3)]


def test_a_move_to_a_plan_with_no_meters_says_that_usage_until_then_is_billed(story, api_plan):
    anna = story.subscriber("card", card=["ok"], plan="api")
    anna.use(150)
    with anna.acting() as account, translation.override("en"):
        shown = Change(anna.subscription.id, plan=Plan.objects.get(code="start")).describe(account)
    assert "Usage until the change is still billed, on top of the price." in shown.notes, shown


def test_usage_that_is_charged_while_a_debt_holds_back_the_renewal_has_its_own_reminder(story, api_plan):
    short, longer = (
        story.subscriber("card", card=["insufficient_funds"], plan=plan.code, paid_until="02-02")
        for plan in (
            story.metered_plan(f"p{days}", 100, interval="day", interval_count=days) for days in (6, 8)
        )
    )
    story.run_to("02-03")
    for subscriber in (short, longer):
        subscriber.use(50)
    story.run_to("02-10")
    assert ([one for one in short.letters if "usage" in one], totals(short)) == (
        ["02-05 usage_upcoming"],
        [100, 50],
    )
    # It is suspended a day before its period ends, so nothing is charged.
    assert ([one for one in longer.letters if "usage" in one], totals(longer)) == ([], [100])


def test_an_invoice_for_usage_names_the_plan_that_it_was_used_on(story, api_plan):
    anna = story.subscriber("link", plan="api", paid_until="02-02")
    anna.use(150)
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    story.run_to("02-02")
    assert [one.title.split(",")[0] for one in anna.invoices] == ["Subscription “Start”", "Usage of “Api”"]


def test_a_free_plan_renews_with_no_invoice_when_its_usage_goes_by_link(story):
    story.metered_plan("free", 0)
    anna = story.subscriber("card", card=["ok"], plan="free", paid_until="02-02")
    agree_to_no_rates(anna)
    anna.use(50)
    story.run_to("02-02")
    assert (totals(anna), anna.subscription.paid_until) == ([50], day("03-02"))


def test_usage_whose_day_at_the_card_goes_to_the_renewal_falls_due_the_day_after(story, api_plan):
    anna = story.subscriber("card", plan="api", paid_until="02-02")
    anna.use(150)
    story.tick(whole_beat=False)
    anna.save_card("ok")
    story.run_to("02-02 15:00")
    assert (anna.status, failing()) == ("active", [])
    [told] = [one.text for one in anna.messages if one.about == anna.invoices[-1].id]
    assert "On 3 February 2027 we will charge" in " ".join(told.split())
    story.run_to("02-03")
    assert anna.charges == ["02-02 ok", "02-03 ok"]


def test_no_charge_is_promised_for_a_sum_that_is_too_small_to_charge(story):
    story.metered_plan("yearly", 10_000, interval="year")
    anna = story.subscriber("card", card=["ok"], plan="yearly", paid_until="2028-01-04")
    boris = story.subscriber("card", card=["ok"], paid_until="02-04")
    anna.use("0.4")
    give_credit(boris, "999.60")
    story.tick(whole_beat=False)
    assert anna.letters == []
    assert "A sum under RUB 1.00 is not charged" in " ".join(boris.messages[-1].text.split())
    anna.use(5)
    story.tick(whole_beat=False)
    assert anna.letters == ["02-01 usage_upcoming"]


def test_a_period_that_is_cut_in_two_keeps_what_was_run_up_above_a_cap_in_each_part(story):
    story.metered_plan("api", 1000)
    anna, firm = (
        story.subscriber(way, plan="api", paid_until=until)
        for way, until in (("link", "03-01"), ("postpaid", "02-01"))
    )
    story.jump_to("02-10")
    anna.do(changes.change, plan=story.metered_plan("yearly", 10_000, interval="year"))
    story.jump_to("02-11")
    for who in (anna, firm):
        who.use(100, at="02-02")
        who.use(200)
        who.do(usage.set_cap, roubles(20))
    anna.pay()
    firm.do(concessions.give_free_days, days=3, reason="outage")
    for who in (anna, firm):
        who.use(500, at="02-02")
        who.use(500)
        readings = metering.readings(locking.snapshot(who.id, now=clock.now()))
        assert [one.amount / 100 for one in readings] == [100, 200]


@pytest.mark.parametrize(
    ("declines", "due", "overdue_since"), [(1, "02-04", None), (2, "02-03", day("02-03"))]
)
def test_usage_in_grace_falls_due_a_day_later_only_if_the_days_charge_is_not_declined(
    story, declines, due, overdue_since
):
    story.metered_plan("daily", 100, interval="day")
    anna = story.subscriber(
        "card", card=["insufficient_funds"] * declines + ["ok"], plan="daily", paid_until="02-02"
    )
    story.run_to("02-02")
    anna.use(50)
    story.run_to("02-03")
    used = anna.invoices[1]
    assert (used.day_zero, used.receivable.overdue_since) == (day(due), overdue_since)
    assert not (
        overdue_since and any("will charge" in one.text for one in anna.messages if one.about == used.id)
    )


def test_a_notice_of_unpaid_usage_names_the_day_on_which_an_older_debt_closes_access(story):
    story.metered_plan("daily", 100, interval="day")
    anna = story.subscriber("card", card=["insufficient_funds"], plan="daily", paid_until="02-02")
    story.run_to("02-02")
    anna.use(50)
    story.run_to("02-03")
    assert "access will close sooner: on 9 February" in " ".join(anna.messages[-1].text.split())
    assert told("notice.sent")[-1]["access_closes_on"] == "2027-02-09"


def test_no_invoice_for_usage_is_promised_for_days_with_no_meters(story, api_plan):
    Plan.objects.update(can_pause=True)
    story.plan("flat", 2000, can_pause=True)
    left, coming = (story.subscriber("card", card=["ok"], plan=code) for code in ("api", "pro"))
    story.run_to("02-10")
    left.do(changes.change, plan=Plan.objects.get(code="flat"))
    coming.do(changes.change, plan=api_plan, next_period=True)
    story.tick()
    for anna in (left, coming):
        assert "Usage is billed" not in portal_of(anna).words
        anna.do(pausing.pause, day("04-01"))
        assert "Usage until" not in portal_of(anna).words
        story.tick()
        anna.do(cancellation.cancel)
        assert "Usage until" not in portal_of(anna).words
        story.tick()
        assert not any("Usage until" in message.text for message in anna.messages)
