"""Add-ons, promo codes, usage and plan groups at checkout. What the page says is what the gateway takes."""

import pytest

from billing import changes, pausing, prices, signup
from core import clock
from customers.models import Seller
from portal.links import checkout_url
from subscriptions import promo_codes
from subscriptions.models import Plan, PromoCode
from tests.portal.browsing import Tab, agreed, charged, portal_of
from tests.story import day, everything_stored, give_credit, roubles, totals

BACK = "https://app.example.com/thanks?order=7"


@pytest.fixture
def disk(story):
    PromoCode.objects.create(code="SPRING", percent=10, periods=2, max_uses=5)
    return story.add_on("disk", 200)


def checkout(subscriber, code="pro", **extras):
    return Tab(checkout_url(subscriber.id, Plan.objects.get(code=code), 1, clock.now(), **extras))


def live_plans(subscriber):
    return sorted(one.plan.code for one in subscriber.customer.subscriptions.all() if one.is_live)


def test_the_page_and_the_consent_name_everything_and_every_result_leads_back(story, disk):
    story.metered_plan("api", 1000, included=100)
    setup, anna = story.add_on("setup", 100, is_public=False), story.customer()
    give_credit(anna, 50)
    Seller.objects.update(asks_consent_to_one_offs=True)
    before = everything_stored()
    page = checkout(anna, "api", add_ons={disk: 2, setup: 1}, promo_code="spring", return_url=BACK).says(
        "Disk × 2 RUB 400.00 Setup RUB 100.00 Price RUB 1,500.00 a month",
        "From your balance -RUB 50.00 To pay today RUB 1,300.00",
        "Next payment RUB 1,350.00, 1 March 2027 Price from 1 April 2027 RUB 1,500.00 a month",
        "Calls: 100 included, then",
    )
    assert (everything_stored() == before, "add_on_setup" in page.text) == (True, False)

    declined = page.press("Pay RUB", consent="on").finish_at_gateway("insufficient_funds")
    again = declined.says("Return to the service").press("Back to the invoice")
    paid = again.press("card", consent="on").finish_at_gateway().says("Payment received")
    assert (f'href="{BACK}"' in paid.text, charged(anna)) == (True, [1300])
    consent = agreed(anna)
    assert (consent.meters, consent.covers_one_offs, consent.amount) == (["calls"], True, roubles(1350))
    for named in (
        "“Api + Disk × 2 + Setup” (10% off by promo code SPRING)",
        "once the discount ends",
        "one-off",
    ):
        assert named in consent.wording
    assert " ".join(consent.wording.split()) in page.words


def test_a_bad_code_or_an_unseen_total_stops_the_payment_but_not_the_purchase(story, disk):
    anna = story.customer()
    page = checkout(anna, promo_code="GONE").says("“GONE” was not applied", "Pay RUB 1,000.00")
    assert page.press("Pay RUB", promo_code="WRONG").says("no such promo code").status == 400
    assert page.press("Pay RUB", add_on_disk="-1").status == 400
    page = page.press("Pay RUB", add_on_disk="1", promo_code="spring").says("figures have changed")
    give_credit(anna, 80)
    page = page.says("Pay RUB 1,080.00").press("Pay RUB").says("figures have changed", "Pay RUB 1,000.00")
    assert live_plans(anna) == []
    page.press("Pay RUB", consent="on").finish_at_gateway()
    assert (charged(anna), agreed(anna).meters, agreed(anna).covers_one_offs) == ([1000], [], False)


def test_guessing_is_cut_short_and_the_plan_can_still_be_bought(story, disk, monkeypatch):
    monkeypatch.setattr(promo_codes, "WRONG_GUESSES_AN_HOUR", 2)
    monkeypatch.setattr(promo_codes, "_this_hour", lambda: 0)
    page = checkout(anna := story.customer())
    for guess in ("A", "B", "SPRING"):
        page = page.press("Recalculate", promo_code=guess)
    page.says("Too many wrong promo codes").press("Pay RUB").finish_at_gateway()
    assert charged(anna) == [1000]


def test_an_unpaid_sign_up_takes_other_choices_on_one_new_invoice(story, disk):
    PromoCode.objects.create(code="FLAT", amount=roubles(300), currency="RUB")
    anna = story.customer()
    checkout(anna, add_ons={disk: 2}, promo_code="SPRING").press("Pay RUB")
    page = checkout(anna).says("Pay RUB 900.00").press("Recalculate", add_on_disk="1", promo_code="flat")
    assert "once the discount ends" not in page.words
    page.says("Pay RUB 900.00").press("Pay RUB").finish_at_gateway()
    assert [(one.status, one.total / 100) for one in anna.invoices] == [("void", 1260), ("paid", 900)]
    assert (charged(anna), promo_codes.uses("SPRING"), anna.status) == ([900], 0, "active")


def test_a_trial_with_a_card_keeps_its_add_ons_and_code(story, disk):
    story.metered_plan("api", 1000, trial_days=7, trial_needs_card=True)
    anna = story.customer()
    page = checkout(anna, "api", add_ons={disk: 1}, promo_code="SPRING", return_url=BACK)
    page.says("To pay today RUB 0.00 Next payment RUB 1,080.00, 8 February 2027", "during the trial is free")
    done = page.press("Start the free trial", consent="on").finish_at_gateway()
    assert BACK in done.says("Your trial has started", "we will charge RUB 1,080.00").text
    story.jump_to("02-08")
    story.tick(whole_beat=False)
    assert (charged(anna), agreed(anna).meters) == ([1080], ["calls"])


def test_a_free_plan_with_usage_asks_for_a_card_and_a_sum_too_small_to_charge_waits(story):
    story.metered_plan("payg", 0)
    anna, boris = story.customer(), story.customer()
    checkout(anna, "payg").press("Subscribe", consent="on").finish_at_gateway().says("Card saved")
    assert (anna.status, anna.subscription.collection, agreed(anna).meters) == ("active", "card", ["calls"])
    give_credit(boris, "999.50")
    checkout(boris).says("Next payment RUB 1,000.50").press("from the balance").says("You are subscribed")
    assert (boris.status, charged(boris)) == ("active", [])


def test_another_plan_of_the_group_is_a_change(story, disk):
    Plan.objects.filter(kind="base").update(group="tiers")
    PromoCode.objects.get().plans.add(story.plan("max", 2000, group="tiers"))
    story.plan("other", 300, group="another")
    anna = story.subscriber("card", card=["ok"])
    give_credit(anna, 100)
    page = checkout(anna, "max", add_ons={disk: 1}, promo_code="SPRING", return_url=BACK)
    page.says("which is now “Pro”", "To pay today RUB 1,100.00", "Next payment RUB 1,980.00, 1 March 2027")
    assert BACK in page.press("Confirm the change").says("This invoice is paid").text
    checkout(anna, "other").says("Subscribe to “Other”")
    story.jump_to("03-01")
    story.tick(whole_beat=False)
    assert (live_plans(anna), charged(anna)) == (["max"], [1100, 1980])
    checkout(anna, "start").press("Confirm the change").says("On 1 April 2027 it changes to “Start”")
    checkout(anna, "start").says("You are subscribed to “Max + Disk”")

    boris = story.subscriber("link", paid_until=None)
    checkout(boris, "start").says("your unpaid sign-up to “Pro”").press("Pay RUB").finish_at_gateway()
    assert (live_plans(boris), charged(boris)) == (["start"], [500])


def test_with_no_group_a_subscriber_is_asked_first(story, disk):
    anna, boris = (story.subscriber("link", plan="start") for _ in range(2))
    question = checkout(anna).says("Does “Pro” replace what you have?")
    Tab(question.address, fields={"consent": "on"}).says("Does “Pro” replace")
    preview = question.press("Replace “Start”").says("To pay today RUB 500.00")
    preview.press("Confirm the change").press("Pay by card").finish_at_gateway()
    checkout(boris).press("keep what I have").press("Pay RUB").finish_at_gateway()
    assert (live_plans(anna), live_plans(boris)) == (["pro"], ["pro", "start"])

    checkout(anna, add_ons={disk: 1}).press("Add the add-ons").says("“Pro + Disk”", "To pay today RUB 200.00")


def test_a_code_with_one_use_goes_with_an_unpaid_sign_up_to_another_plan(story, disk):
    Plan.objects.filter(kind="base").update(group="tiers")
    PromoCode.objects.update(max_uses=1)
    anna = story.customer()
    anna.subscribe("pro", "link", promo_code="SPRING")
    checkout(anna, "start").press("Pay RUB").finish_at_gateway()
    assert (charged(anna), promo_codes.uses("SPRING")) == ([450], 1)


def test_a_trial_that_ended_need_not_be_paid_for_to_take_another_plan_of_its_group(story):
    Plan.objects.update(group="tiers")
    Plan.objects.filter(code="pro").update(trial_days=3)
    anna = story.subscriber("link", paid_until=None)
    story.run_to("02-05")
    checkout(anna, "start").says("This ends “Pro”").press("Pay RUB").finish_at_gateway()
    assert (live_plans(anna), charged(anna), anna.invoices[0].status) == (["start"], [500], "void")


def test_a_trial_that_ended_gives_way_to_the_links_seats_or_code_and_has_not_spent_its_own(story, disk, api):
    Plan.objects.update(group="tiers")
    Plan.objects.filter(code="pro").update(trial_days=3)
    anna, boris, vera = (story.customer() for _ in range(3))
    anna.subscribe("pro", "link", quantity=10, promo_code="SPRING")
    boris.subscribe("pro", "link")
    vera.subscribe("pro", "link", promo_code="SPRING")
    story.run_to("02-05")
    assert vera.invoices[0].pay_url.endswith(checkout(vera, promo_code="SPRING").address)
    pages = checkout(anna), checkout(boris, promo_code="SPRING"), checkout(vera, "start", promo_code="SPRING")
    for page in pages:
        page.says("This ends “Pro”").press("Pay RUB").finish_at_gateway()
    story.tick()
    assert [charged(one) for one in (anna, boris, vera)] == [[900], [900], [450]]
    assert (live_plans(anna), anna.status, promo_codes.uses("SPRING")) == (["pro"], "active", 3)
    assert "02-05 cancelled" not in anna.letters
    assert api.items("/reports/leaving") == []


def test_a_move_that_is_never_paid_for_gives_back_the_code_for_its_plan(story):
    story.plan("small", 500, group="main")
    PromoCode.objects.create(code="BIG", percent=20, periods=1).plans.add(
        story.plan("big", 1000, group="main")
    )
    anna = story.subscriber("link", plan="small")
    checkout(anna, "big", promo_code="BIG").press("Confirm")
    assert promo_codes.uses("BIG") == 1
    portal_of(anna).press("Undo the change")
    checkout(anna, "big", promo_code="BIG").says("Next payment RUB 800.00").press("Confirm")
    story.run_to("02-08")
    assert promo_codes.uses("BIG") == 0
    assert "not applied" not in checkout(anna, "big", promo_code="BIG").words


def test_a_pause_or_another_change_gives_back_the_code_of_the_unpaid_move_that_it_drops(story):
    story.plan("small", 500, group="main", can_pause=True)
    big = story.plan("big", 1000, group="main")
    PromoCode.objects.create(code="BIG", percent=20, periods=1).plans.add(big)
    anna = story.subscriber("link", plan="small")
    checkout(anna, "big", promo_code="BIG").press("Confirm")
    anna.do(changes.change, plan=big, quantity=2)
    assert promo_codes.uses("BIG") == 1
    anna.do(changes.change, quantity=2)
    assert promo_codes.uses("BIG") == 0
    checkout(anna, "big", promo_code="BIG").press("Confirm")
    anna.do(pausing.pause, day("03-20"))
    assert promo_codes.uses("BIG") == 0


def test_one_imported_as_suspended_can_come_back_through_checkout(story):
    anna = story.customer()
    with anna.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, paid_until=day("01-10"), status="suspended", collection="link")
    anna.do(prices.agree_price, roubles(900), reason="Come back")
    story.run_to("02-11")
    page = checkout(anna).says("“Pro” is suspended", "RUB 900.00 a month")
    page.press("Get an invoice to return").press("Pay").finish_at_gateway()
    assert (anna.status, anna.subscription.paid_until, charged(anna)) == ("active", day("03-11"), [900])


def test_a_subscriber_is_offered_the_links_code_and_add_ons_before_an_invoice_without_them(story, disk):
    story.plan("team", 1000, trial_days=5)
    firm = story.subscriber("transfer", plan="team", paid_until=None, kind="company")
    story.tick(whole_beat=False)
    refused = checkout(firm, "team", promo_code="nope").says("“NOPE” was not applied. There is no such")
    refused.press("Continue without the code").says("RUB 1,000.00")
    checkout(firm, "team", add_ons={disk: 1}).press("Add the add-ons").press("Confirm the change")
    page = checkout(firm, "team", promo_code="spring").says("Your unpaid invoice is replaced")
    assert totals(firm) == [1200]
    page.press("Use the code").says("RUB 1,080.00")
    assert totals(firm) == [1080]

    anna = story.subscriber("card", card=["ok"])
    anna.do(changes.change, plan=Plan.objects.get(code="start"))
    checkout(anna, "start", promo_code="spring").press("Confirm the change").says("charge RUB 450.00")


def test_a_link_leads_to_the_upgrade_to_its_own_plan_and_its_code_does_not_void_that(story):
    dearer, anna = story.plan("max", 2000), story.subscriber("link")
    anna.do(changes.change, plan=dearer)
    checkout(anna).says("You are subscribed to “Pro”")
    story.run_to("02-27")
    PromoCode.objects.create(code="FREE", percent=100, periods=1)
    page = checkout(anna, "max", promo_code="FREE").press("Replace")
    page.says("Enter it in the portal once this change has taken effect").press("Confirm")
    assert "1 April" not in checkout(anna, "max").says("Change of subscription: “Max”").words


def test_a_link_never_lowers_an_add_on(story, disk):
    backups = story.add_on("backups", 300)
    story.plan("max", 2000)
    anna = story.customer()
    anna.subscribe("pro", "link", paid_until="03-01", add_ons={"disk": 5})
    more = checkout(anna, add_ons={disk: 1, backups: 1}).press("Add the add-ons")
    more.says("“Pro + Disk × 5 + Backups”", "To pay today RUB 300.00")
    dearer = checkout(anna, "max", add_ons={disk: 1}).press("Replace")
    dearer.says("“Max + Disk × 5”", "To pay today RUB 1,000.00")
