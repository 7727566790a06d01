from smtplib import SMTPServerDisconnected

import pytest
from django.core.mail.backends.base import BaseEmailBackend

from billing import cancellation, changes, concessions, pausing, prices, signup
from core import clock
from dunning import brakes
from subscriptions.models import Plan, Subscription
from tests.portal.browsing import portal_of
from tests.story import day, roubles, totals


def move(price, code="start", **options):
    wanted = prices.Move(Plan.objects.get(code=code), roubles(price), clock.now().date(), **options)
    expected = prices.who_moves(wanted, clock.now()).total()
    moved = prices.move_subscribers(wanted, reason="Costs", now=clock.now(), actor="test")
    assert moved == expected
    return moved


def notices(subscriber):
    return [message.text for message in subscriber.messages if message.kind == "price_change"]


@pytest.mark.parametrize(("corrected_to", "was_told"), [(500, True), (500, False), (550, True), (400, True)])
@pytest.mark.first_case_stands_in
def test_a_move_is_corrected_or_called_off_until_it_takes_effect(story, corrected_to, was_told):
    anna = story.subscriber("card", card=["ok"], plan="start")
    assert move(5500) == 1
    if was_told:
        story.run_to("02-10")
    assert (move(corrected_to), move(corrected_to)) == (1, 0)
    story.run_to("04-01")
    assert totals(anna) == [corrected_to] * 2
    assert f"{corrected_to}.00" in notices(anna)[-1]
    assert ("called off" in notices(anna)[-1]) == (corrected_to == 500)


def test_calling_off_a_price_that_was_paid_ahead_gives_the_difference_back(story):
    firm = story.subscriber("transfer", plan="start")
    move(5500)
    story.run_to("02-20")
    firm.pay()
    move(500)
    assert (totals(firm), firm.credit, firm.subscription.paid_until) == ([500], 5000, day("04-01"))


def test_a_rise_waits_a_week_from_the_day_its_letter_really_left(story):
    anna = story.subscriber("card", card=["ok"], plan="start")
    brakes.pause("Audit", now=clock.now(), actor="test")
    move(700)
    story.run_to("02-25")
    brakes.resume()
    story.run_to("04-01")
    assert totals(anna) == [500, 700]
    [notice] = notices(anna)
    assert "1 April 2027" in notice


def test_a_rise_is_not_charged_while_mail_is_down(story, settings):
    anna = story.subscriber("card", card=["ok"], plan="start")
    move(700)
    settings.EMAIL_BACKEND = "tests.stories.test_price_moves.DeadMail"
    story.jump_to("03-01")
    story.tick()
    assert (totals(anna), notices(anna)) == ([500], [])


class DeadMail(BaseEmailBackend):
    def send_messages(self, email_messages):
        raise SMTPServerDisconnected


@pytest.mark.parametrize(("negotiated_too", "expected"), [(False, [400, 450]), (True, [700, 700])])
def test_a_move_spares_negotiated_prices_unless_told_otherwise(story, negotiated_too, expected):
    planned, from_the_start = story.subscriber("card", card=["ok"], plan="start"), story.customer()
    planned.do(prices.agree_price, roubles(400), reason="Agreed")
    from_the_start.save_card("ok")
    with from_the_start.acting() as account:
        plan = Plan.objects.get(code="start")
        signup.subscribe(account, plan, collection="card", paid_until=day("03-01"), price=roubles(450))
    assert move(700, negotiated_too=negotiated_too) == 2 * negotiated_too
    story.run_to("03-01")
    assert totals(planned) + totals(from_the_start) == expected


def test_a_move_covers_those_who_are_coming_and_skips_those_who_leave(story):
    coming, leaving = (
        story.subscriber("card", card=["ok"]),
        story.subscriber("card", card=["ok"], plan="start"),
    )
    coming.do(changes.change, plan=Plan.objects.get(code="start"))
    leaving.do(cancellation.cancel)
    assert move(700) == 1
    story.run_to("03-02")
    assert (totals(coming), len(notices(coming))) == ([700], 1)
    assert (totals(leaving), notices(leaving)) == ([], [])


def test_a_leaver_who_stays_after_all_is_told_and_gets_the_week(story):
    anna = story.subscriber("card", card=["ok"], plan="start")
    anna.do(cancellation.cancel)
    move(700)
    story.run_to("02-27")
    anna.do(cancellation.resume)
    story.run_to("04-01")
    assert (totals(anna), len(notices(anna))) == ([500, 700], 1)


def test_a_price_does_not_wait_for_someone_who_left_the_plan_and_comes_back(story):
    start, pro = (Plan.objects.get(code=code) for code in ("start", "pro"))
    told, untold = (story.subscriber("card", card=["ok"], plan="start") for _ in range(2))
    untold.do(changes.change, plan=pro, next_period=True)
    wanted = prices.Move(start, roubles(700), day("05-01"))
    prices.move_subscribers(wanted, reason="Costs", now=clock.now(), actor="test")
    story.tick()
    told.do(changes.change, plan=pro, next_period=True)
    story.run_to("03-02")
    # Calling it off reaches nobody who has left.
    move(500)
    for subscriber in (told, untold):
        subscriber.do(changes.change, plan=start)
    story.run_to("05-01")
    assert (totals(told), totals(untold), notices(untold)) == ([1000, 500, 500], [1000, 500, 500], [])


def test_a_move_covers_an_upgrade_that_waits_for_its_payment(story):
    anna = story.subscriber("link", plan="start")
    anna.do(changes.change, plan=Plan.objects.get(code="pro"))
    move(1200, "pro")
    story.tick()
    assert notices(anna) == []
    anna.pay()
    story.run_to("02-27")
    assert (totals(anna), len(notices(anna))) == ([500, 1200], 1)


def test_the_letter_allows_for_a_discount_and_a_pause(story):
    Plan.objects.update(can_pause=True)
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.give_discount, percent=50, periods=1, reason="Loyal")
    anna.do(pausing.pause, day("04-15"))
    story.run_to("03-02")
    move(800, "pro")
    story.run_to("04-15")
    [notice] = notices(anna)
    assert (totals(anna), "From 15 April 2027" in notice, "400.00" in notice) == ([400], True, True)


def test_a_rise_counts_from_its_letter_while_an_import_waits_for_release(story):
    anna = story.subscriber("card", card=["ok"])
    Subscription.objects.update(awaiting_release=True)
    anna.do(prices.agree_price, roubles(1200), reason="Costs")
    story.run_to("02-25")
    portal_of(anna).says("On 1 March 2027 we will charge RUB 1,200.00")


def test_a_cut_is_there_on_whatever_day_the_customer_comes_back(story):
    Plan.objects.update(can_pause=True)
    early, on_time = (story.subscriber("card", card=["ok"]) for _ in range(2))
    for one in (early, on_time):
        one.do(pausing.pause, day("04-15"))
    on_time.do(prices.agree_price, roubles(700), reason="Loyal", from_date=day("04-10"))
    story.run_to("03-10")
    gone = story.customer()
    with gone.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, paid_until=day("01-20"), status="suspended", collection="link")
    for one in (early, gone):
        one.do(prices.agree_price, roubles(800), reason="Come back")
    story.tick(whole_beat=False)
    early.do(prices.agree_price, roubles(800), reason="Pressed twice")
    early.do(pausing.resume)
    gone.do(signup.offer_return)
    story.run_to("04-15")
    assert (totals(early), totals(on_time), totals(gone), len(notices(early))) == (
        [800, 800],
        [700],
        [800],
        1,
    )


def test_the_letter_of_a_rise_names_the_first_dearer_period_around_a_pause(story):
    Plan.objects.update(can_pause=True)
    on_time, early, later = everyone = [story.subscriber("card", card=["ok"]) for _ in range(3)]
    for one in everyone:
        one.do(pausing.pause, day("03-20"))
        not_before = day("04-10") if one is later else None
        one.do(prices.agree_price, roubles(1200), reason="Costs", from_date=not_before)
    story.run_to("03-10")
    early.do(pausing.resume)
    story.run_to("04-20")
    assert [("20 March" in notices(one)[0], "20 April" in notices(one)[0]) for one in (on_time, later)] == [
        (True, False),
        (False, True),
    ]
    assert [totals(one) for one in everyone] == [[1200, 1200], [1000, 1200], [1000, 1200]]


def test_a_deal_in_steps_keeps_its_first_step_around_a_pause(story):
    Plan.objects.update(can_pause=True)
    anna = story.subscriber("card", card=["ok"])
    anna.do(pausing.pause, day("03-20"))
    anna.do(prices.agree_price, roubles(1200), reason="Costs")
    story.run_to("02-02")
    anna.do(prices.agree_price, roubles(900), reason="Loyal", from_date=day("03-25"))
    story.run_to("04-20")
    assert totals(anna) == [1200, 900]
    assert ["the price stays as it is" in text for text in notices(anna)] == [True, False]


def test_asking_again_for_a_planned_plan_with_other_seats_keeps_its_new_price(story):
    anna, start = story.subscriber("card", card=["ok"], quantity=3), Plan.objects.get(code="start")
    anna.do(changes.change, plan=start)
    move(400)
    quoted, _invoice = anna.do(changes.change, plan=start, quantity=2)
    story.run_to("03-01")
    assert (quoted.next_renewal_amount, totals(anna)) == (roubles(800), [800])


def test_more_seats_are_not_said_to_end_a_deal_that_a_move_ends(story):
    anna = story.customer()
    anna.subscribe("start", "link", paid_until="03-01", price=roubles(450))
    move(400, negotiated_too=True)
    assert anna.do(changes.quote, quantity=2).losses == []


@pytest.mark.parametrize("price", [900, 1200])
def test_a_move_still_covers_an_unpaid_upgrade_that_is_put_off_to_the_next_period(story, price):
    anna, pro = story.subscriber("link", plan="start"), Plan.objects.get(code="pro")
    anna.do(changes.change, plan=pro)
    move(price, "pro")
    quoted, _invoice = anna.do(changes.change, plan=pro, next_period=True)
    story.run_to("02-27")
    assert (quoted.next_renewal_amount, totals(anna)) == (roubles(price), [price])


def test_asking_again_for_a_plan_that_is_paid_ahead_plans_no_second_move(story):
    firm, start = story.subscriber("transfer", quantity=3), Plan.objects.get(code="start")
    firm.do(changes.change, plan=start)
    story.run_to("02-20")
    firm.pay()
    asked = [firm.do(changes.change, plan=start, quantity=seats)[0] for seats in (3, 2)]
    assert [one.effective_date for one in asked] == [day("03-01"), day("04-01")]
    story.run_to("03-01")
    assert [row.kind for row in firm.do(changes.waiting).rows] == ["seats"]
    assert firm.do(prices.agree_price, roubles(300), reason="Loyal") == day("04-01")
