"""Previews and pages say which planned changes still stand."""

from django.urls import reverse

from billing import cancellation, changes, concessions, pausing, prices
from core import clock
from dunning import brakes
from portal.links import checkout_url
from subscriptions.models import Plan, Subscription
from tests.portal.browsing import Tab, charged, portal_of
from tests.story import day, give_credit, totals


def test_adding_a_seat_says_that_the_downgrade_stays(story, signed_in):
    anna = story.subscriber("card", card=["ok"])
    client, change = signed_in(anna), reverse("portal:change", args=[anna.subscription.id])
    more_seats = {"plan": "pro", "quantity": 2}
    assert "stays as planned" not in client.post(change, more_seats).text

    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    assert "on 1 March 2027 stays as planned" in client.post(change, more_seats).text
    assert "stays as planned" not in client.post(change, {"plan": "start", "quantity": 2}).text


def test_a_price_that_was_called_off_is_not_a_change_to_come(story, boss):
    anna = story.subscriber("card", card=["ok"], plan="start")
    page = reverse("admin:subscriptions_subscription_change", args=[anna.subscription.id])
    for price, is_listed in ((550_000, True), (50_000, False)):
        move = prices.Move(Plan.objects.get(code="start"), price, clock.now().date())
        prices.move_subscribers(move, reason="Costs", now=clock.now(), actor="test")
        assert ("Changes to come" in boss.get(page).text) == is_listed


def test_another_change_says_that_it_drops_an_unpaid_upgrade(story, signed_in):
    anna = story.subscriber("link", plan="start")
    anna.do(changes.change, plan=Plan.objects.get(code="pro"))
    client, change = signed_in(anna), reverse("portal:change", args=[anna.subscription.id])
    assert "unpaid change to “Pro”" in client.post(change, {"plan": "start", "quantity": 2}).text
    assert "unpaid change" not in client.post(change, {"plan": "pro", "quantity": 1}).text


def preview(subscriber, **wanted):
    return portal_of(subscriber).press("Change plan").press("See what it costs", **wanted)


def test_an_upgrade_that_waited_for_release_is_not_charged_once_it_has_run_out(story):
    anna = story.subscriber("card", card=["ok"], plan="start", paid_until="02-03")
    Subscription.objects.update(awaiting_release=True)
    preview(anna, plan="pro").says("we may charge it automatically later").press("Confirm")
    story.jump_to("02-04")
    brakes.release_imported(None, now=clock.now(), actor="test")
    story.tick()
    assert (charged(anna), anna.subscription.plan.code, anna.invoices[0].status) == ([500], "start", "void")


def test_asking_again_for_a_declined_upgrade_promises_no_charge(story):
    anna = story.subscriber("card", card=["insufficient_funds"], plan="start")
    preview(anna, plan="pro").says("We will charge your card").press("Confirm")
    assert "charge" not in preview(anna, plan="pro").says("as soon as you pay").words


def test_whoever_decides_to_stay_is_shown_the_rise_that_they_were_spared(story):
    plan = story.plan("restful", 1000, can_pause=True)
    anna = story.subscriber("card", card=["ok"], plan="restful")
    anna.do(cancellation.cancel)
    move = prices.Move(plan, 120_000, clock.now().date())
    prices.move_subscribers(move, reason="Costs", now=clock.now(), actor="test")
    # By the second day, a week's notice no longer fits before the renewal. It does before the pause ends.
    for today, price in (("02-22", 1200), ("02-23", 1000)):
        story.jump_to(today)
        preview(anna, quantity=2).says(f"Next payment RUB {2 * price:,}.00, 1 March")
        pause = Tab(reverse("portal:pause", args=[anna.subscription.id]), portal_of(anna).browser)
        pause.press("Continue", until="2027-03-20").says("we will charge RUB 1,200.00")


def test_every_figure_counts_a_rise_from_the_day_that_its_letter_would_name(story):
    plan = story.plan("restful", 1000, can_pause=True)
    anna, boris = (story.subscriber("card", card=["ok"], plan="restful") for _ in range(2))
    for one in (anna, boris):
        one.do(cancellation.cancel)
        one.do(prices.agree_price, 120_000, reason="Costs")
    story.run_to("02-22")
    assert anna.do(changes.quote, quantity=2).next_renewal_amount == 240_000
    anna.do(pausing.pause, day("03-20"))
    portal_of(anna).says("we will charge RUB 1,200.00")
    story.run_to("02-23")
    assert "1,200.00" in next(one.text for one in anna.messages if one.kind == "pause_scheduled")
    boris.do(cancellation.resume)
    consent = portal_of(boris).press("Replace").words
    assert f"1,000.00 a month for “{plan.name}”, from 1 April 2027 RUB 1,200.00" in consent
    story.run_to("03-20")
    assert (charged(anna), charged(boris)) == ([1200], [1000])


def test_changes_that_are_planned_for_two_periods_each_have_their_day(story):
    anna = story.subscriber("link", paid_until="02-03", quantity=5)
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    story.tick()
    anna.pay()
    anna.do(changes.change, quantity=3)
    portal_of(anna).says(
        "On 3 February 2027 it changes to “Start” (seats: 5). On 3 March 2027 it changes to “Start” (seats: 3)."
    )


def test_in_arrears_a_change_names_its_price_and_no_payment(story):
    firm = story.subscriber("postpaid", paid_until="01-15")
    more, less = preview(firm, quantity=2), preview(firm, plan="start")
    more.says("Price from 1 February 2027 RUB 2,000.00 a month", "each at the price that held that day")
    less.says("Price from 15 February 2027 RUB 500.00 a month")
    assert not any(text in more.words + less.words for text in ("costs nothing", "Next payment"))


def test_a_preview_does_not_promise_the_balance_that_another_subscription_takes_first(story):
    anna = story.subscriber("card", card=["ok"], quantity=2)
    anna.subscribe("start", "card", paid_until="02-10")
    give_credit(anna, 700)
    preview(anna, quantity=1).says(
        "Next payment RUB 800.00, 1 March 2027, after RUB 200.00 from your balance"
    )
    link = checkout_url(anna.id, story.plan("tried", 300, trial_days=14), 1, clock.now())
    Tab(link).press("Add it").says("RUB 100.00, 15 February 2027, after RUB 200.00 from your balance")


def test_a_longer_period_says_what_it_puts_off(story):
    story.plan("weekly", 300, interval="week", can_pause=True)
    disk, anna = story.add_on("disk", 300), story.customer()
    anna.subscribe("weekly", "link", paid_until="02-08", add_ons={"disk": 1})
    anna.do(changes.change, add_ons={disk: 0})
    anna.do(pausing.pause, day("04-01"))
    Tab(checkout_url(anna.id, Plan.objects.get(code="pro"), 1, clock.now())).press("Replace").says(
        "On 1 March 2027 the add-on “Disk” is removed",
        "planned for 8 February 2027 is put off until 1 March 2027",
        "The planned pause begins later, on 1 March 2027",
    )


def test_in_arrears_a_discount_is_told_with_the_seats_that_are_held_now(story, boss):
    firm = story.subscriber("postpaid", paid_until="02-01")
    firm.do(concessions.give_discount, percent=10, periods=3, reason="Loyal")
    story.run_to("02-10")
    firm.do(changes.change, quantity=3)
    portal_of(firm).says("the price is now: RUB 2,700.00 a month. The discount ends on 1 May 2027")
    page = boss.get(reverse("admin:subscriptions_subscription_change", args=[firm.subscription.id]))
    assert "2,121.43" in page.text.partition("The period from 1 February 2027 costs")[2][:20]
    firm.do(concessions.end_discount, reason="By mistake")
    story.tick()
    assert "From 10 February 2027, “Pro” will cost you RUB\xa03,000.00" in firm.messages[-1].text


def test_a_preview_counts_the_balance_that_the_upgrade_it_replaces_has_taken(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"])
    give_credit(anna, 700)
    preview(anna, quantity=3).press("Confirm")
    preview(anna, quantity=3).says("To pay today RUB 1,300.00")
    preview(anna, quantity=2).says("To pay today RUB 300.00 Next payment RUB 2,000.00").press("Confirm")
    story.tick()
    assert charged(anna) == [300]


def test_a_preview_counts_the_balance_that_the_renewal_it_replaces_has_taken(story):
    anna = story.subscriber("link", paid_until="02-03")
    give_credit(anna, 700)
    story.tick()
    preview(anna, quantity=2).says("To pay today RUB 64.51 Next payment RUB 1,300.00, 3 February")
    preview(anna, plan="start").says("Next payment RUB 500.00 from your balance").press("Confirm")
    assert (anna.invoices[-1].total, anna.invoices[-1].status) == (50_000, "paid")


def test_a_reminder_counts_the_balance_that_an_unpaid_upgrade_gives_back(story):
    anna = story.subscriber("card", card=["insufficient_funds", "ok"], paid_until="02-05")
    give_credit(anna, 100)
    preview(anna, quantity=3).press("Confirm")
    story.run_to("02-05")
    assert "charge RUB\xa0900.00" in next(one.text for one in anna.messages if one.kind == "upcoming")
    assert charged(anna) == [900]


def test_the_usage_page_says_that_the_day_of_a_trials_first_payment_is_billed(story, signed_in):
    story.metered_plan("api", 1000, trial_days=7)
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("api", "card")
    for moment, is_said in (("02-07 23:00", False), ("02-08 08:00", True)):
        story.jump_to(moment)
        page = signed_in(anna).get(reverse("portal:usage", args=[anna.subscription.id])).text
        assert ("from the start of the day" in page) == is_said


def test_undoing_a_downgrade_that_was_paid_ahead_says_first_what_that_costs(story):
    firm = story.subscriber("transfer", paid_until="02-10")
    firm.do(changes.change, plan=Plan.objects.get(code="start"))
    story.tick()
    firm.pay()
    preview = portal_of(firm).press("Undo the change")
    assert totals(firm) == [500]
    preview.says("RUB 500.00 is due on 10 February 2027")
    give_credit(firm, 200)
    preview = preview.press("Undo the change").says("figures have changed", "RUB 300.00 is due")
    preview.press("Undo the change").says("RUB 300.00")
    assert totals(firm) == [500, 500]
