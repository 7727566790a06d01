import pytest

from billing import cancellation, changes, corrections, prices
from subscriptions.models import Plan
from subscriptions.opening import AlreadySubscribed
from tests.story import day, roubles
from tests.support.b2b import on_invoice


@pytest.fixture
def max_plan(story):
    return story.plan("max", 2000)


@pytest.fixture
def yearly(story):
    return story.plan("yearly", 10_000, interval="year")


def amounts(invoice):
    return [line.amount for line in invoice.lines.order_by("pk")]


def totals(subscriber):
    return [(invoice.total / 100, invoice.status) for invoice in subscriber.invoices]


def test_the_preview_invoice_charge_and_receipt_of_an_upgrade_agree_to_the_kopeck(story, max_plan):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("03-22")
    assert anna.do(changes.quote, plan=max_plan).total == 32258

    anna.do(changes.change, plan=max_plan)
    assert anna.subscription.plan.code == "pro"
    story.tick()
    assert amounts(anna.invoices[-1]) == [-32258, 64516]
    assert anna.customer.attempts.latest("pk").amount == 32258
    assert "322.58" in anna.messages[-1].subject
    assert (anna.subscription.plan.code, anna.subscription.paid_until) == ("max", day("04-01"))
    story.run_to("04-01")
    assert anna.invoices[-1].total == roubles(2000)


def test_proration_matches_kill_bills_published_figures(story):
    story.plan("pistol", "9.95")
    anna = story.subscriber("link", plan="pistol", paid_until="06-01")
    story.jump_to("05-08")
    quote = anna.do(changes.quote, plan=story.plan("shotgun", "29.95"))
    assert [line.amount for line in quote.lines] == [-770, 2319]


def test_a_declined_upgrade_leaves_the_old_plan_and_lapses_without_a_chase(story, max_plan):
    anna = story.subscriber("card", card=["insufficient_funds"])
    anna.do(changes.change, plan=max_plan)
    story.run_to("02-20")
    assert (anna.status, anna.subscription.plan.code) == ("active", "pro")
    assert anna.charges == ["02-01 insufficient_funds"]
    assert anna.letters == ["02-01 invoice", "02-08 invoice_void"]
    assert totals(anna) == [(1000, "void")]


def test_an_upgrade_paid_two_days_late_gives_those_days_back(story, max_plan):
    anna = story.subscriber("link")
    anna.do(changes.change, plan=max_plan)
    story.run_to("02-03")
    anna.pay()
    assert anna.subscription.plan.code == "max"
    assert (anna.invoices[0].status, float(anna.credit)) == ("paid", 71.43)


def test_by_transfer_an_upgrade_starts_at_once_and_is_chased_like_a_renewal(story):
    firm = story.subscriber("transfer", paid_until="04-01", kind="company")
    firm.do(changes.change, quantity=3)
    assert firm.subscription.quantity == 3
    story.run_to("02-18")
    assert (firm.invoices[0].due_date, firm.status) == (day("02-08"), "suspended")
    firm.pay()
    assert (firm.status, firm.subscription.paid_until) == ("active", day("04-01"))


def test_an_upgrade_reprices_the_next_period_whether_or_not_it_is_paid(story, max_plan):
    unpaid, paid = story.subscriber("transfer"), story.subscriber("transfer")
    story.run_to("02-22")
    paid.pay()
    for firm in (unpaid, paid):
        firm.do(changes.change, plan=max_plan)
    assert totals(unpaid) == [(1000, "void"), (250, "open"), (2000, "open")]
    assert unpaid.invoices[2].due_date == unpaid.invoices[0].due_date
    assert amounts(paid.invoices[1]) == [-25000, 50000, -100000, 200000]


def test_a_past_due_subscription_cannot_upgrade(story, max_plan):
    anna = story.subscriber("link")
    story.run_to("03-02")
    with pytest.raises(changes.PayFirst):
        anna.do(changes.change, plan=max_plan)


def test_monthly_to_yearly_starts_a_new_period_today_less_the_unused_days(story, yearly):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("03-22")
    anna.do(changes.change, plan=yearly)
    story.tick()
    assert amounts(anna.invoices[-1]) == [-32258, 1_000_000]
    periods = anna.subscription.periods.filter(superseded=False).order_by("start")
    assert [(p.start, p.end) for p in periods] == [
        (day("02-01"), day("03-01")),
        (day("03-01"), day("03-22")),
        (day("03-22"), day("2028-03-22")),
    ]
    assert anna.subscription.paid_until == day("2028-03-22")


def test_cancelling_an_unpaid_move_to_yearly_keeps_the_days_already_paid_for(story, yearly):
    firm = story.subscriber("transfer")
    firm.do(changes.change, plan=yearly)
    firm.do(cancellation.cancel)
    story.run_to("02-28")
    assert (firm.status, firm.subscription.cancel_on) == ("active", day("03-01"))
    assert [invoice.status for invoice in firm.invoices] == ["void"]


def test_a_downgrade_waits_for_the_next_period_and_reissues_its_invoice(story):
    anna = story.subscriber("link")
    story.run_to("02-27")
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    assert totals(anna) == [(1000, "void"), (500, "open")]
    anna.pay()
    story.run_to("02-28")
    assert anna.subscription.plan.code == "pro"
    story.run_to("03-01")
    assert anna.subscription.plan.code == "start"


def test_a_downgrade_can_be_undone_even_after_the_cheaper_period_was_paid(story):
    firm = story.subscriber("transfer")
    firm.do(changes.change, plan=Plan.objects.get(code="start"))
    story.run_to("02-20")
    firm.pay()
    firm.do(changes.undo)
    assert totals(firm) == [(500, "paid"), (500, "open")]
    firm.pay()
    story.run_to("03-02")
    assert (firm.status, firm.subscription.plan.code) == ("active", "pro")


def test_yearly_to_monthly_keeps_the_anchor_day(story, yearly):
    anna = story.subscriber("card", card=["ok"], plan="yearly", paid_until="03-31")
    anna.do(changes.change, plan=Plan.objects.get(code="pro"))
    story.run_to("05-31")
    assert anna.charges == ["03-31 ok", "04-30 ok", "05-31 ok"]
    assert {invoice.total for invoice in anna.invoices} == {roubles(1000)}


def test_an_upgrade_does_not_leave_a_scheduled_cancellation_in_force(story, max_plan):
    anna = story.subscriber("card", card=["ok"])
    anna.do(cancellation.cancel)
    assert anna.do(changes.change, plan=max_plan)[0].undoes_cancellation
    story.run_to("03-01")
    assert (anna.status, anna.subscription.cancel_on, anna.subscription.paid_until) == (
        "active",
        None,
        day("04-01"),
    )


def test_asking_twice_for_an_upgrade_makes_one_invoice(story, max_plan):
    anna = story.subscriber("link")
    anna.do(changes.change, plan=max_plan)
    anna.do(changes.change, plan=max_plan)
    assert totals(anna) == [(1000, "open")]


def test_an_upgrade_paid_after_the_next_period_was_paid_is_priced_again(story, max_plan):
    anna = story.subscriber("link")
    story.run_to("02-26")
    anna.do(changes.change, plan=max_plan)
    renewal, upgrade = anna.invoices
    anna.pay(invoice=renewal)
    anna.pay(invoice=upgrade)
    assert anna.subscription.plan.code == "pro"
    assert (anna.invoices[-1].total, anna.invoices[-1].balance) == (
        upgrade.total + roubles(1000),
        roubles(1000),
    )


def test_postpaid_bills_each_day_on_the_plan_held_that_day(story, max_plan):
    firm = story.subscriber("postpaid")
    story.run_to("03-22")
    firm.do(changes.change, plan=max_plan)
    story.run_to("04-01")
    (invoice,) = firm.invoices
    assert amounts(invoice) == [67742, 64516]


def test_nobody_changes_to_a_plan_they_already_hold(story):
    anna = story.subscriber("link")
    anna.subscribe("start", "link", paid_until="03-01")
    with pytest.raises(AlreadySubscribed):
        anna.do(changes.change, plan=Plan.objects.get(code="pro"))


def test_a_change_never_reaches_back_into_periods_that_were_missed(story):
    anna = story.subscriber("link")
    story.jump_to("05-10")
    assert anna.do(changes.quote, plan=Plan.objects.get(code="start")).effective_date == day("06-01")


def test_more_seats_cost_the_price_agreed_for_each_period(story):
    firm = story.subscriber("transfer")
    firm.do(prices.agree_price, roubles(600), reason="agreed")
    story.run_to("02-22")
    firm.pay()
    firm.do(changes.change, quantity=2)
    assert amounts(firm.invoices[-1]) == [-25000, 50000, -60000, 120000]
    firm.do(changes.change, quantity=3)
    assert amounts(firm.invoices[-1]) == [-50000, 75000, -120000, 180000]


@pytest.mark.parametrize(
    ("give_up", "paid", "credited"),
    [(corrections.write_off, 0, 1250), (corrections.write_off, 4500, 5750), (corrections.void, 4500, 1250)],
)
def test_the_unpaid_part_of_an_upgrade_is_not_credited_as_unused_days(story, yearly, give_up, paid, credited):
    """The last week of February was paid for elsewhere, and March here."""
    firm = story.subscriber("transfer")
    story.run_to("02-22")
    firm.pay()
    firm.do(changes.change, quantity=10)
    if paid:
        firm.pay(paid)
    on_invoice(firm, give_up, firm.invoices[-1], "agreed")
    story.tick()
    assert firm.do(changes.quote, plan=yearly, quantity=1).total == roubles(10_000 - credited)


def test_voiding_an_upgrade_that_never_took_effect_leaves_the_price_held(story, yearly):
    anna = story.subscriber("link")
    anna.do(changes.change, quantity=10)
    on_invoice(anna, corrections.void, anna.invoices[-1], "mistake")
    assert anna.do(changes.quote, plan=yearly).total == roubles(9000)


def test_writing_off_an_upgrade_leaves_the_price_of_a_year_bought_since(story, yearly):
    firm = story.subscriber("transfer")
    firm.do(changes.change, quantity=2)
    firm.do(changes.change, plan=yearly)
    upgrade, year = firm.invoices
    firm.pay(invoice=year)
    on_invoice(firm, corrections.write_off, upgrade, "agreed")
    assert firm.do(changes.quote, quantity=3).total == roubles(10_000)


def test_cancelling_again_withdraws_an_upgrade_whose_payment_would_undo_it(story):
    anna = story.subscriber("card", card=["insufficient_funds"])
    anna.do(cancellation.cancel)
    anna.do(changes.change, quantity=2)
    story.run_to("02-02")
    anna.do(cancellation.cancel)
    anna.save_card("ok")
    story.run_to("03-01")
    assert (anna.status, anna.charges) == ("cancelled", ["02-01 insufficient_funds"])


def test_an_upgrade_that_is_paid_too_late_keeps_the_planned_change_that_has_begun(story, max_plan):
    anna, boris = story.subscriber("link", quantity=10), story.subscriber("link")
    anna.do(changes.change, quantity=5)
    boris.do(changes.change, plan=Plan.objects.get(code="start"))
    story.run_to("02-27")
    offers = {anna: anna.do(changes.change, plan=max_plan)[1], boris: boris.do(changes.change, quantity=3)[1]}
    story.run_to("03-01 09:00")
    for one, invoice in offers.items():
        one.pay(invoice=invoice)
    assert [(one.subscription.plan.code, one.subscription.quantity) for one in offers] == [
        ("max", 5),
        ("start", 3),
    ]
    assert [one.invoices[-1].total for one in offers] == [roubles(10_000), roubles(1500)]


def test_a_change_for_a_first_period_that_has_begun_unpaid_is_not_dated_in_the_past(story):
    story.plan("tried", 1000, trial_days=3)
    anna = story.subscriber("link", plan="tried", paid_until=None)
    story.run_to("02-03")
    story.jump_to("02-05")
    assert anna.do(changes.quote, quantity=2, next_period=True).effective_date == day("02-05")
