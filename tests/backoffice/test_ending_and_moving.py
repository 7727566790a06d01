"""Guards on the forms that end a subscription and move a plan's price."""

from subscriptions.models import Plan, Terms
from tests.support.refunds import refunds_of


def test_only_those_who_keep_the_books_can_refund_by_ending_a_subscription(story, staff):
    anna, manager = story.subscriber("card", card=["ok"], paid_until="02-01"), staff("manager")
    story.tick()
    manager.do("cancel-now", anna.subscription, unused_days="refund")
    assert (anna.status, refunds_of(anna)) == ("active", [])
    manager.do("cancel-now", anna.subscription, unused_days="credit")
    assert (anna.status, anna.credit) == ("cancelled", 1000)


def test_a_price_move_with_a_mistyped_year_is_refused(story, boss):
    story.subscriber("link")
    asked = {"price": "1200", "from_date": "9999-12-31", "reason": "costs"}
    page = boss.do("move-subscribers", Plan.objects.get(code="pro"), **asked)
    assert "more than twenty years" in page.text
    assert not Terms.objects.filter(kind=Terms.Kind.PRICE).exists()
