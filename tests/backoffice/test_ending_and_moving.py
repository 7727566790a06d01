"""Guards on the forms that end a subscription and move a plan's price."""

from backoffice.site import ACTIONS
from subscriptions.models import Plan, Terms
from tests.story import give_credit, roubles
from tests.support.refunds import refunds_of


def test_only_those_who_keep_the_books_can_refund_by_ending_a_subscription(story, staff):
    anna, manager = story.subscriber("card", card=["ok"], paid_until="02-01"), staff("manager")
    story.tick()
    manager.do("cancel-now", anna.subscription, unused_days="refund")
    assert (anna.status, refunds_of(anna)) == ("active", [])
    manager.do("cancel-now", anna.subscription, unused_days="credit")
    assert (anna.status, anna.credit) == ("cancelled", 1000)


def test_days_that_given_credit_alone_paid_for_can_go_back_to_the_balance(story, boss):
    anna = story.customer()
    give_credit(anna, 1000)
    anna.subscribe("pro", "link")
    story.jump_to("02-15")
    page = boss.read(ACTIONS["cancel-now"][0].url(anna.subscription))
    assert "500.00 was given credit" in page
    assert "Refund them" not in page
    boss.do("cancel-now", anna.subscription, unused_days="credit")
    assert (anna.status, anna.customer.given_credit, anna.credit) == ("cancelled", roubles(500), 0)


def test_cancelling_at_the_end_of_the_period_never_ends_a_subscription_at_once(story, boss):
    anna = story.subscriber("link", paid_until="02-01")
    boss.send("cancel", anna.subscription)
    assert (anna.status, anna.subscription.cancel_on) == ("active", None)


def test_a_new_subscription_takes_no_price_in_another_currency(story, boss):
    anna, pro = story.customer(), Plan.objects.get(code="pro")
    assert "price" in boss.do("subscribe", anna.customer, plan=pro.pk, price="$10").context["form"].errors
    boss.do("subscribe", anna.customer, plan=pro.pk, price="900 ₽")
    assert anna.subscription.price == roubles(900)


def test_keeping_an_add_on_promises_no_renewal_of_a_cancelled_subscription(story, boss):
    disk, anna = story.add_on("disk", 280), story.customer()
    anna.subscribe("pro", "link", paid_until="03-01", add_ons={"disk": 2})
    boss.do("set-add-on", anna.subscription, add_on=disk.pk, quantity=0)
    boss.do("cancel", anna.subscription)
    assert (
        "cancellation stands" in boss.send("set-add-on", anna.subscription, add_on=disk.pk, quantity=2).text
    )


def test_a_price_move_with_a_mistyped_year_is_refused(story, boss):
    story.subscriber("link")
    asked = {"price": "1200", "from_date": "9999-12-31", "reason": "costs"}
    page = boss.do("move-subscribers", Plan.objects.get(code="pro"), **asked)
    assert "more than twenty years" in page.text
    assert not Terms.objects.filter(kind=Terms.Kind.PRICE).exists()
