"""Add-ons, usage, promo codes, the balance and pausing in the portal."""

import pytest

from billing import balance, changes
from core import clock
from customers.models import Seller
from payments.methods import cards
from payments.models import Consent
from portal.links import checkout_url
from sandbox import gateway
from subscriptions.models import PromoCode
from tests.portal.browsing import Tab, agreed, by_a_letters_link, charged, portal_of
from tests.story import day, give_credit, roubles

SIGN_IN = "Confirm that it is you"


def arrive(story, when):
    story.jump_to(when)
    story.tick(whole_beat=False)


@pytest.fixture
def anna(story):
    story.metered_plan("api", 1000, included=100, can_pause=True)
    return story.subscriber("card", card=["ok"], plan="api")


def test_add_ons_are_added_today_and_lowered_from_the_next_period(story):
    story.add_on("disk", 280)
    story.add_on("vip", 100, is_public=False)
    story.add_on("secret", 1, is_public=False)
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("pro", "card", paid_until="03-01", add_ons={"vip": 1})
    story.jump_to("02-15")
    home = portal_of(anna)
    assert "Disk" not in home.press("Change plan or seats").words
    by_a_letters_link(anna).press("Add-ons").says(SIGN_IN)
    listed = home.press("Add-ons")
    assert "Secret" not in listed.words
    listed.press("Change “Vip”", quantity="2").says("write to support")

    preview = listed.press("Add “Disk”", quantity="2").says("To pay today RUB 280.00")
    with anna.acting() as account:
        balance.give_credit(account, roubles(30), "Sorry")
    preview = preview.press("Confirm").says("figures have changed", "To pay today RUB 250.00")
    preview.press("Confirm").says("This invoice is paid")

    removal = home.press("Add-ons").press("Remove “Vip”").says("takes effect on 1 March 2027")
    removal.press("Confirm").says("On 1 March 2027 the add-on “Vip” is removed")
    lowering = home.press("Add-ons").press("Change “Disk”", quantity="1")
    lowering.says("“Vip” is removed", "Next payment RUB 1,280.00").press("Confirm").says("“Disk” becomes 1")
    keeping = home.press("Add-ons").press("Change “Vip”").says("called off", "Next payment RUB 1,380.00")
    assert "is removed" not in keeping.press("Confirm").says("“Disk” becomes 1").words
    arrive(story, "03-01")
    assert charged(anna) == [250, 1380]


def test_a_promo_code_is_previewed_and_then_shown(story):
    PromoCode.objects.create(code="HALF", percent=50, periods=1)
    anna = story.subscriber("card", card=["ok"])
    form = portal_of(anna).press("Enter a promo code")
    assert form.press("See what", code="nope").says("no such promo code").status == 400
    preview = form.press("See what", code=" half ")
    preview.says("from 1 March 2027 RUB 500.00 a month Price from 1 April 2027 RUB 1,000.00 a month")
    preview.press("Use the code").says("The discount ends on 1 April 2027", "we will charge RUB 500.00")
    assert preview.press("Use the code").says("used on this account already").status == 400


def test_usage_its_cap_and_its_last_invoice(story, anna):
    anna.use(400)
    home = portal_of(anna).says("charge RUB 1,300.00", "counts RUB 300.00 for usage so far")
    by_a_letters_link(anna).press("Usage so far").press("Set a cap").says(SIGN_IN)
    form = home.press("Usage so far: RUB").says("400 used, 100 included; 300 ×").press("Set a cap")
    assert form.press("Save", cap="1e9").status == 400
    form.press("Save", cap="100").says("usage above RUB 100.00", "300.00 run up in this period stays owed")
    usage = form.press("Save", cap="350,50").says("usage above RUB 350.50 is not billed")
    assert "stays owed" not in usage.words
    anna.use(100)
    usage.press("Change the cap").says("Another RUB 49.50 was used above the cap")

    question = home.press("Cancel the subscription").says("last invoice. So far that is RUB 350.50")
    assert "charged again" not in question.words
    question.press("Cancel the subscription").says("Usage until then gets a last invoice")
    anna.save_card("insufficient_funds", "ok")
    arrive(story, "03-01")
    portal_of(anna).says("It ended on 1 March 2027", "RUB 350.50 for usage is due")
    page = Tab(anna.invoices[0].pay_url).says(
        "500 used, 100 included", "over the spending cap", "renews nothing"
    )
    page.press("Pay with MIR").says("Payment received")
    assert (charged(anna), anna.status) == ([350.5], "cancelled")


def test_a_card_pays_for_usage_and_one_offs_only_once_the_customer_agrees(story):
    api, anna = story.metered_plan("api", 1000), story.subscriber("card")
    with anna.acting() as account:
        cards.save(account, gateway.NAME, gateway.issue_card(["ok"]), None)
    by_a_letters_link(anna).says("no record that you agreed").press("Read the terms").says(SIGN_IN)
    form = portal_of(anna).press("Read the terms")
    assert (form.press("Agree").status, Consent.objects.count()) == (400, 0)
    home = form.press("Agree", consent="on")
    assert (agreed(anna).meters, home.offers("Read the terms"), home.offers("one-off")) == ([], False, False)

    anna.do(changes.change, plan=api)
    form = portal_of(anna).says("does not pay for usage").press("Read the terms")
    form.says("From 1 March 2027, charge it for the usage of “Api”").press("Agree", consent="on")
    assert (agreed(anna).meters, agreed(anna).covers_one_offs) == (["calls"], False)

    Seller.objects.update(asks_consent_to_one_offs=True)
    portal_of(anna).press("one-off purchases").press("Agree", consent="on")
    assert (agreed(anna).meters, agreed(anna).covers_one_offs) == (["calls"], True)


@pytest.mark.parametrize(("in_the_portal", "charges"), [(True, [1500]), (False, [1000])])
def test_higher_rates_on_the_same_meter_need_a_consent_of_their_own(story, anna, in_the_portal, charges):
    dear = story.metered_plan("dear", 1000, tiers=[(None, "5")])
    with anna.acting() as account:
        first = Consent(source="page", given_at=account.now, wording="At first.", rates=["calls 100 =1.00"])
        cards.current(account).consent_id = account.add(first).id
    if in_the_portal:
        preview = portal_of(anna).press("Change plan").press("See what it costs", plan=dear.code)
        preview.says("Calls: RUB 5.00", "By confirming, you agree").press("Confirm")
        assert all(
            words in agreed(anna).wording for words in ("At first.", "127.0.0.1", "5.00", "By confirming")
        )
    else:
        anna.do(changes.change, plan=dear)
    assert portal_of(anna).offers("Read the terms") != in_the_portal
    anna.use(130)
    arrive(story, "03-01")
    anna.use(100)
    arrive(story, "04-01")
    assert charged(anna) == [1030, *charges]
    assert [one.total for one in anna.invoices if one.is_open] == ([] if in_the_portal else [roubles(500)])
    assert (first.covers_usage(["calls 200 500=1.00 =0.50"]), first.covers_usage(["calls 99 =1.00"])) == (
        True,
        False,
    )


def test_a_top_up_is_no_debt_and_takes_the_saved_card_only_after_a_sign_in(story, anna):
    with anna.acting() as account:
        balance.give_credit(account, roubles(100), "Angry customer")
    form = by_a_letters_link(anna).press("Top up")
    assert {form.press("Top up", amount=typed).status for typed in ("0", "-5", "1,500", "9" * 30)} == {400}
    page = form.press("Top up", amount="1 500").says("you owe nothing", "Sign in to pay with the saved card")
    assert ("Due" in page.words, page.offers("Cancel")) == (False, False)
    Tab(page.address, page.browser, {"retry": "1"}).says(SIGN_IN)
    assert charged(anna) == []

    done = Tab(page.address, portal_of(anna).browser).press("Pay with MIR").says("Balance topped up")
    ledger = done.press("See your balance").says("RUB 1,600.00", "Top-up +RUB 1,500.00", "+RUB 100.00")
    assert ("Angry" in ledger.words, charged(anna)) == (False, [1500])
    portal_of(anna).says("It renews on 1 March 2027, with nothing to pay that day")
    Tab(page.address).says("was added to your balance")


def test_a_pause_is_planned_moved_called_off_and_ended_early(story, anna):
    letter = by_a_letters_link(anna)
    form = letter.press("Cancel the subscription").press("Pause it instead")
    form.press("Continue", until="2027-07-01").says("can end from 2 March 2027 to 30 May 2027")
    letter = form.press("Continue", until="2027-04-10").says("on that day we will charge RUB 1,000.00")
    letter = letter.press("Confirm the pause").says("You keep access until 1 March 2027")
    letter.press("Move the end").press("Continue", until="2027-03-05").says(SIGN_IN)
    letter.press("Call off the pause").says(SIGN_IN)
    letter.press("Cancel the subscription").says("The planned pause is called off")

    home = (
        portal_of(anna).press("Call off the pause").says("On 1 March 2027 we will charge").press("Call off")
    )
    assert anna.subscription.paused_until is None
    home.press("Pause the subscription").press("Continue").press("Confirm the pause")
    anna.use(150)
    anna.save_card("insufficient_funds", "ok")
    arrive(story, "03-01")
    home = portal_of(anna).says("paused until 31 March 2027", "RUB 50.00 for usage is due")
    home.press("Pay RUB").says("does not end the pause", "resumes on 31 March 2027").press("Pay with MIR")
    home.press("Way of paying").says("once it resumes on 31 March 2027")
    home.press("Cancel the subscription").says("It ends at once")
    home.press("Move the end").press("Continue", until="2027-04-20").press("Confirm the pause")
    change = home.press("Change plan").press("See what it costs", quantity="2")
    change.says("applies when the subscription resumes", "RUB 2,000.00, 20 April 2027").press("Confirm")

    story.jump_to("03-10")
    preview = portal_of(anna).press("Resume now").says("through 9 April 2027", "To pay today RUB 2,000.00")
    preview.press("Resume now")
    story.tick(whole_beat=False)
    assert (charged(anna), anna.status, anna.subscription.paid_until) == ([50, 2000], "active", day("04-10"))


def test_usage_before_a_pause_takes_its_part_of_the_balance_in_what_is_promised(story, anna):
    with anna.acting() as account:
        balance.give_credit(account, roubles(300), "Sorry")
    anna.use(200)
    preview = portal_of(anna).press("Pause the subscription").press("Continue", until="2027-03-10")
    preview.says("we will charge RUB 800.00 to your card. Another RUB 200.00 comes from your balance")
    preview.press("Confirm the pause")
    arrive(story, "03-01")
    arrive(story, "03-10")
    assert charged(anna) == [800]


@pytest.mark.parametrize(("when", "used", "last"), [("03-02", 120, 320), ("03-10", 0, 300)])
@pytest.mark.first_case_stands_in
def test_cancelling_names_the_usage_that_the_withdrawn_renewal_leaves_to_bill(story, anna, when, used, last):
    anna.use(400)
    anna.save_card("insufficient_funds")
    story.run_to(when)
    anna.use(used)
    question = portal_of(anna).press("Cancel the subscription")
    question.says("is withdrawn", f"last invoice. So far that is RUB {last}.00")
    assert "charged again" not in question.words
    question.press("Cancel the subscription")
    assert [one.total for one in anna.invoices if one.is_open] == [roubles(last)]


def test_usage_that_comes_while_a_preview_is_read_does_not_stop_its_confirmation(story, anna):
    def confirm(preview, button):
        anna.use(1)
        assert "figures have changed" not in preview.press(button).words

    give_credit(anna, 900)
    anna.use(150)
    home = portal_of(anna)
    confirm(home.press("Pause").press("Continue"), "Confirm")
    confirm(portal_of(anna).press("Call off").says("RUB 51.00 for usage so far"), "Call off")
    assert anna.subscription.pauses_on is None

    dear = story.metered_plan("dear", 2000, tiers=[(None, "2")])
    preview = Tab(checkout_url(anna.id, dear, 1, clock.now())).press("Replace").says("RUB 252.00 more")
    confirm(preview, "Confirm")
    assert len(anna.invoices) == 1
