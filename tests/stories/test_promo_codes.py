from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.utils import translation

from billing import cancellation, changes, concessions, corrections
from subscriptions import promo_codes
from subscriptions.models import Plan, PromoCode
from subscriptions.promo_codes import BadPromoCode
from tests.story import day, roubles, totals
from tests.support.b2b import on_invoice


@pytest.fixture(autouse=True)
def _refusals_in_english():
    translation.activate("en")


def test_an_amount_comes_off_the_plan_then_its_add_ons_and_never_off_usage(story):
    story.metered_plan("api", 1000)
    story.add_on("disk", 300)
    PromoCode.objects.create(code="BIG", amount=roubles(5000), currency="RUB", periods=2)
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("api", "card", add_ons={"disk": 1}, promo_code=" big ")
    anna.use(40)
    story.run_to("04-02")
    assert totals(anna) == [0, 40, 1300]


def test_a_code_outlasts_grace_and_suspension_and_counts_only_periods_that_are_billed(story):
    PromoCode.objects.create(code="HALF", percent=50, periods=2)
    anna = story.subscriber("link")
    anna.do(concessions.use_promo_code, "half")
    story.run_to("04-10")
    assert anna.status == "suspended"
    anna.pay()
    anna.save_card("ok")
    anna.do(concessions.set_collection, "card")
    story.run_to("06-11")
    assert totals(anna) == [500, 500, 1000]
    with pytest.raises(BadPromoCode, match="already"):
        anna.do(concessions.use_promo_code, "HALF")


def test_a_percent_for_good_follows_to_a_year_but_not_to_a_plan_that_it_is_not_for(story):
    yearly, other = (
        story.plan("yearly", 10_000, interval="year"),
        story.plan("other", 20_000, interval="year"),
    )
    PromoCode.objects.create(code="EVER", percent=10).plans.set([Plan.objects.get(code="pro"), yearly])
    PromoCode.objects.create(code="MORE", percent=20)
    anna = story.subscriber("card", card=["ok"])
    anna.do(concessions.use_promo_code, "ever")
    with pytest.raises(BadPromoCode, match="one at a time"):
        anna.do(concessions.use_promo_code, "more")
    story.run_to("03-02")
    kept, lost = anna.do(changes.quote, plan=yearly), anna.do(changes.quote, plan=other)
    assert (kept.next_renewal_amount, kept.losses) == (roubles(9000), [])
    assert (lost.next_renewal_amount, len(lost.losses)) == (roubles(20_000), 1)


def test_who_may_not_use_a_code(story):
    PromoCode.objects.create(code="NEW", percent=10, new_customers_only=True)
    PromoCode.objects.create(code="OLD", percent=10, expires_on=day("01-31"))
    PromoCode.objects.create(code="USD", amount=100, currency="USD")
    anna = story.subscriber("link")
    for code, why in [("NEW", "new customers"), ("OLD", "expired"), ("USD", "not for"), ("NONE", "no such")]:
        with pytest.raises(BadPromoCode, match=why):
            anna.do(concessions.use_promo_code, code)


def test_guessing_stops_even_a_right_code(story, monkeypatch):
    monkeypatch.setattr(promo_codes, "_this_hour", lambda: 1)
    PromoCode.objects.create(code="REAL", percent=10)
    anna = story.subscriber("link")
    for guess in range(promo_codes.WRONG_GUESSES_AN_HOUR):
        with pytest.raises(BadPromoCode):
            anna.do(concessions.use_promo_code, f"GUESS{guess}")
    with pytest.raises(promo_codes.TooManyGuesses):
        anna.do(concessions.use_promo_code, "REAL")


def test_the_limit_holds_in_a_race_and_a_lapsed_sign_up_gives_its_use_back(story):
    PromoCode.objects.create(code="ONE", percent=10, max_uses=1)
    rivals = [story.customer() for _ in range(4)]

    def sign_up(who):
        try:
            return bool(who.subscribe("pro", "link", promo_code="one"))
        except BadPromoCode:
            return False
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(sign_up, rivals)) == 1
    story.run_to("02-10")
    assert promo_codes.uses("ONE") == 0
    rivals[0].subscribe("pro", "link", promo_code="one")
    assert totals(rivals[0]) == [900]


def test_a_move_to_a_year_takes_up_a_code_that_is_waiting_and_does_not_revive_one_that_was_ended(story):
    yearly = story.plan("yearly", 10_000, interval="year")
    PromoCode.objects.create(code="EVER", percent=10)
    anna = story.subscriber("link")

    def this_year_and_the_next():
        quote = anna.do(changes.quote, plan=yearly)
        return quote.lines[-1].amount / 100, quote.next_renewal_amount / 100

    anna.do(concessions.use_promo_code, "ever")
    assert this_year_and_the_next() == (9000, 9000)
    anna.do(concessions.end_discount, reason="misused")
    assert this_year_and_the_next() == (10_000, 10_000)


def test_a_move_that_is_undone_or_voided_gives_back_its_code_and_the_discount_that_it_replaced(story):
    plans = [*Plan.objects.order_by("price"), story.plan("max", 2000)]
    start, _pro, big = plans
    for plan in plans:
        PromoCode.objects.create(code=plan.code.upper(), percent=20, periods=1).plans.add(plan)
    anna, boris = story.subscriber("card", card=["ok"]), story.subscriber("link")
    anna.do(concessions.use_promo_code, "pro")
    for one, plan in ((anna, start), (boris, big)):
        one.do(changes.change, plan=plan)
        one.do(concessions.use_promo_code, plan.code, moving_to=plan)
    anna.do(changes.undo)
    on_invoice(boris, corrections.void, boris.invoices[0], "A mistake")
    story.run_to("03-01")
    assert (totals(anna), promo_codes.uses("START"), promo_codes.uses("MAX")) == ([800], 0, 0)


def test_a_move_that_a_cancellation_forestalls_gives_back_its_code(story):
    start = Plan.objects.get(code="start")
    PromoCode.objects.create(code="LESS", percent=20, periods=1).plans.add(start)
    leaving = [story.subscriber("card", card=["ok"]) for _ in range(3)]
    for one in leaving:
        one.do(changes.change, plan=start)
        one.do(concessions.use_promo_code, "less", moving_to=start)
    at_once, at_its_end, after_the_move = leaving
    at_once.do(cancellation.cancel_now)
    at_its_end.do(cancellation.cancel)
    story.run_to("03-01")
    after_the_move.do(cancellation.cancel_now)
    assert [use.customer_id for use in promo_codes.all_uses()] == [after_the_move.id]


def test_in_arrears_a_code_for_the_plan_to_come_starts_with_that_plan(story):
    start = Plan.objects.get(code="start")
    PromoCode.objects.create(code="LESS", percent=20, periods=1).plans.add(start)
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(changes.change, plan=start)
    firm.do(concessions.use_promo_code, "less", moving_to=start)
    story.run_to("03-01")
    firm.pay()
    story.run_to("04-01")
    assert totals(firm) == [1000, 400]


def test_in_arrears_a_code_for_the_plan_just_taken_is_for_a_whole_period(story):
    dearer = story.plan("max", 2000)
    PromoCode.objects.create(code="MORE", percent=50, periods=1).plans.add(dearer)
    firms = {plan: story.subscriber("postpaid", paid_until="02-01") for plan in (dearer, None)}
    story.run_to("02-22")
    for moving_to, firm in firms.items():
        firm.do(changes.change, plan=dearer)
        firm.do(concessions.use_promo_code, "more", moving_to=moving_to)
    story.run_to("03-01")
    for firm in firms.values():
        firm.pay()
    story.run_to("04-01")
    assert [totals(firm) for firm in firms.values()] == [[750 + 500, 1000]] * 2


def test_a_trial_whose_first_charge_is_never_paid_gives_its_code_back(story):
    story.plan("tried", 1000, trial_days=2)
    PromoCode.objects.create(code="HALF", percent=50, periods=1)
    anna, boris = story.customer(), story.customer()
    for one, outcome in ((anna, "insufficient_funds"), (boris, "ok")):
        one.save_card(outcome)
        one.subscribe("tried", "card", promo_code="HALF")
    story.run_to("02-04")
    anna.do(cancellation.cancel)
    boris.do(cancellation.cancel_now)
    assert [use.customer_id for use in promo_codes.all_uses()] == [boris.id]
