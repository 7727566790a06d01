"""A customer keeps their choices, their language and a way on. What is said in each state is in the gallery."""

from billing import cancellation, corrections
from core import clock
from portal.links import checkout_url
from subscriptions.models import Plan, PromoCode
from tests.portal.browsing import Tab, agreed, by_a_letters_link, charged, letters_to, link_sent_to, portal_of
from tests.story import moment, work_until
from tests.support import b2b

ANNA = "c1@example.com"


def checkout(subscriber, code="pro"):
    return Tab(checkout_url(subscriber.id, Plan.objects.get(code=code), 1, clock.now()))


def is_ticked(tab):
    return "checked" in tab.text


def test_a_decline_keeps_the_tick_for_whoever_made_it(story):
    anna = story.customer()
    declined = checkout(anna).press("Pay RUB", consent="on").finish_at_gateway("insufficient_funds")
    again = declined.press("Back to the invoice")
    assert (is_ticked(again), is_ticked(Tab(anna.invoices[0].pay_url))) == (True, False)
    again.press("Pay by card").finish_at_gateway().says("is saved for later payments")

    at_gateway = portal_of(anna).press("Replace the card").press("Go to", consent="on")
    assert is_ticked(at_gateway.finish_at_gateway("insufficient_funds").press("Try again"))

    story.plan("trial", 500, trial_days=7)
    story.add_on("disk", 100)
    PromoCode.objects.create(code="HALF", percent=50)
    boris = story.customer()
    page = checkout(boris, "trial").press("Recalculate", add_on_disk="2", promo_code="half")
    declined = page.press("Start the", consent="on").finish_at_gateway("insufficient_funds")
    declined.press("Try again").press("Start the").finish_at_gateway().says("we will charge RUB 350.00")
    assert agreed(boris).amount == 35_000


def test_a_new_card_that_is_declined_says_so_and_a_daily_limit_is_called_one(story):
    anna = story.subscriber("card", card=["card_expired"], paid_until="02-01")
    story.tick(whole_beat=False)
    story.jump_to("02-02")
    at_gateway = portal_of(anna).press("Replace the card").press("Go to", consent="on")
    result = at_gateway.finish_at_gateway(later=["insufficient_funds"]).says("The new card was declined")
    assert 'class="good"' not in result.text
    page = result.press("Pay RUB")
    for _ in range(3):
        page.press("Pay with MIR").says("The card was declined")
    for shown in (page.press("Pay with MIR"), Tab(page.address)):
        shown.says("Try again tomorrow")
        assert ("cannot be charged" in shown.words, shown.offers("Pay with MIR")) == (False, False)


def test_back_keeps_what_was_typed_and_a_result_is_said_once(story):
    anna = story.subscriber("card", card=["ok"])
    preview = (
        portal_of(anna).press("Change plan").press("See what", plan="start", quantity="7", next_period="on")
    )
    preview = preview.press("Back").press("See what").says("“Start”, seats: 7", "takes effect on 1 March")
    home = preview.press("Confirm").says("The change is confirmed")
    assert "is confirmed" not in Tab(home.address, home.browser).words
    home.press("Undo the change").says("The change is called off")


def test_the_language_of_checkout_and_of_the_switch_is_that_of_letters(story):
    anna = story.customer()
    page = checkout(anna).press("Русский")
    assert anna.customer.language == "en"
    page.press("Оплатить 1").finish_at_gateway().says("Оплата получена")
    story.tick(whole_beat=False)
    assert letters_to(ANNA)[-1].subject.startswith("Оплата получена")
    assert anna.invoices[0].language == "ru"

    stranger = Tab(anna.invoices[0].pay_url).press("English")
    Tab(anna.invoices[0].pay_url, stranger.browser).says("This invoice is paid")
    assert anna.customer.language == "ru"

    home = portal_of(anna).press("English").says("Subscription and billing")
    assert anna.customer.language == "en"
    Tab("/portal/?lang=en", home.browser)
    home.press("Change the details").press("Save", language="ru").says(
        "Реквизиты сохранены", "Подписка и оплата"
    )
    led_to = Tab("/portal/?lang=en", home.browser).press("Русский", then="//localhost/elsewhere")
    assert led_to.address == f"/portal/?customer={anna.id.hex}"


def test_a_cancelled_customer_subscribes_again_with_the_same_seats(story):
    story.plan("secret", 1, is_public=False)
    anna = story.subscriber("link", paid_until="02-01", quantity=3)
    anna.do(cancellation.cancel)
    story.tick(whole_beat=False)
    Tab(link_sent_to(ANNA)).press("Subscribe again").says("Confirm that it is you")
    plans = portal_of(anna).press("Subscribe again")
    assert (plans.offers("Start"), plans.offers("Secret")) == (True, False)
    paid = plans.press("“Pro”, seats: 3").press("Pay RUB").finish_at_gateway()
    assert not paid.press("Manage the subscription").says("Active").offers("Subscribe again")
    assert charged(anna) == [3000]
    Tab(plans.address, by_a_letters_link(anna).browser).says("Confirm that it is you")


def test_a_company_that_first_chose_a_card_pays_by_transfer_and_is_waited_for(story):
    firm = b2b.company(story, None)
    checkout(firm).press("Pay RUB").finish_at_gateway("insufficient_funds")
    old = firm.invoices[0]
    b2b.on_invoice(firm, corrections.reissue, old, "New address")
    story.jump_to("02-05")
    page = Tab(old.pay_url).press("Open invoice").says("40702810200000000001")
    page.press("We have paid").press("Send").says("We will wait until 11 February")
    work_until(moment("02-10"))
    assert firm.status == "pending"
    b2b.upload("02-09", "02-09", b2b.credit("02-09", 1000, f"Оплата по счёту № {firm.invoices[-1].number}"))
    story.tick(whole_beat=False)
    assert (firm.status, firm.tasks) == ("active", [])
