import pytest

from billing import cancellation, changes, concessions, prices
from core import clock
from subscriptions.models import Plan
from tests.story import day, roubles, totals


@pytest.mark.parametrize(
    ("start", "changed_on", "billed_on", "amounts"),
    [
        # 23 and 5 days of 28.
        ("02-01", "02-25", "03-02", [82143, 35714]),
        # The period moves from one of 28 days to one of 31: 9 and 22 days.
        ("02-28", "03-10", "04-01", [29032, 141935]),
    ],
)
def test_a_free_day_in_arrears_leaves_the_other_days_used_to_be_billed(
    story, start, changed_on, billed_on, amounts
):
    firm = story.subscriber("postpaid", paid_until=start)
    story.run_to(changed_on)
    firm.do(changes.change, quantity=2)
    firm.do(concessions.give_free_days, days=1, reason="outage")
    story.run_to(billed_on)
    (invoice,) = firm.invoices
    assert [line.amount for line in invoice.lines.order_by("pk")] == amounts
    assert invoice.period_end == day(billed_on)


def test_in_arrears_free_days_never_make_one_who_is_leaving_pay_for_part_of_another_period(story):
    firms = {days: story.subscriber("postpaid", paid_until="01-28") for days in (5, 33)}
    for days, firm in firms.items():
        firm.do(cancellation.cancel)
        firm.do(concessions.give_free_days, days=days, reason="outage")
    story.run_to("03-05")
    assert [(one.status, one.subscription.cancel_on, totals(one)) for one in firms.values()] == [
        ("cancelled", day("03-02"), [1000]),
        ("cancelled", day("03-02"), []),
    ]


@pytest.mark.parametrize("next_period", [True, False])
def test_a_discount_that_a_waiting_change_would_end_is_refused(story, next_period):
    anna = story.subscriber("link")
    anna.do(changes.change, plan=story.plan("yearly", 10_000, interval="year"), next_period=next_period)
    with pytest.raises(concessions.ChangeWaiting, match="Yearly"):
        anna.do(concessions.give_discount, percent=20, periods=1, reason="loyal")
    anna.do(concessions.give_discount, percent=20, periods=0, reason="ended")


def test_concessions_that_outlast_a_planned_change_are_given(story):
    firm = story.subscriber("transfer", quantity=3)
    firm.do(changes.change, quantity=2)
    firm.do(prices.agree_price, roubles(400), reason="agreed")
    firm.do(concessions.give_discount, percent=25, periods=1, reason="loyal")
    story.run_to("02-19")
    assert firm.invoices[0].total == roubles(600)


def test_a_price_is_not_agreed_for_a_plan_that_the_customer_is_leaving(story):
    firm = story.subscriber("transfer")
    firm.do(changes.change, plan=Plan.objects.get(code="start"))
    with pytest.raises(concessions.ChangeWaiting, match="Start"):
        firm.do(prices.agree_price, roubles(400), reason="agreed")
    story.tick()
    assert firm.letters == []


def test_a_price_for_all_subscribers_holds_for_one_who_then_decides_to_stay(story):
    firm = story.subscriber("transfer")
    firm.do(changes.change, plan=Plan.objects.get(code="start"))
    move = prices.Move(firm.subscription.plan, roubles(1200), day("03-01"))
    assert prices.move_subscribers(move, reason="", now=clock.now(), actor="test") == 0
    story.tick()
    assert firm.letters == []
    firm.do(changes.undo)
    story.run_to("02-19")
    assert firm.invoices[0].total == roubles(1200)


def test_a_customer_is_told_when_staff_take_any_of_a_discount_away(story):
    anna = story.subscriber("card", card=["ok"])
    for percent, periods in ((20, 2), (50, 3)):
        anna.do(concessions.give_discount, percent=percent, periods=periods, reason="loyal")
    story.run_to("02-26")
    anna.do(concessions.give_discount, percent=50, periods=1, reason="meant one")
    story.run_to("02-27")
    anna.do(concessions.end_discount, reason="misused")
    story.run_to("03-01")
    assert anna.letters == ["02-26 upcoming", "02-26 discount_cut", "02-27 discount_cut", "03-01 receipt"]
    shortened, ended = (" ".join(one.text.split()) for one in anna.messages[1:3])
    assert "RUB 500.00 a period. The discount ends on 1 April 2027." in shortened
    assert "From 1 March 2027, “Pro” will cost you RUB 1,000.00" in ended
