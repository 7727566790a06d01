import pytest
from django.utils import translation

from billing import access, cancellation, changes, concessions
from invoices.models import Invoice
from payments import manual
from payments.models import Payment
from subscriptions import opening
from subscriptions.models import Plan
from tests.story import day, roubles


def amounts(invoice):
    return [line.amount / 100 for line in invoice.lines.order_by("pk")]


@pytest.fixture
def disk(story):
    return story.add_on("disk", 280, features={"gb": 10})


def test_an_add_on_is_added_like_an_upgrade_renews_with_its_base_and_is_lowered_from_the_next_period(
    story, disk
):
    anna = story.subscriber("card", card=["ok"])
    story.run_to("02-15")
    quote, _invoice = anna.do(changes.change, add_ons={disk: 2})
    assert (quote.total, quote.next_renewal_amount) == (roubles(280), roubles(1560))
    story.run_to("02-22")
    assert anna.subscription.add_ons == [{"plan": "disk", "quantity": 2, "price": roubles(280)}]
    anna.do(changes.change, add_ons={disk: 3})
    story.run_to("03-02")
    assert [amounts(one) for one in anna.invoices] == [[280], [-140, 210], [1000, 840]]
    assert anna.do(changes.change, add_ons={disk: 0})[0].effective_date == day("04-01")
    assert access.entitlement(anna.external_id).features == {"export": True, "gb": 30}
    story.run_to("04-02")
    assert amounts(anna.invoices[-1]) == [1000]
    assert anna.charges == ["02-15 ok", "02-22 ok", "03-01 ok", "04-01 ok"]
    assert access.entitlement(anna.external_id).features == ["export"]


def test_a_move_to_a_year_hands_in_the_add_on_too_and_scales_its_price(story, disk):
    anna = story.customer()
    anna.subscribe("pro", "transfer", paid_until="03-01", add_ons={"disk": 1})
    story.run_to("02-15")
    _quote, invoice = anna.do(changes.change, plan=story.plan("yearly", 10_000, interval="year"))
    assert amounts(Invoice.objects.get(pk=invoice.pk)) == [-500, -140, 10_000, 3360]


def test_in_grace_it_is_chased_with_its_base_and_on_return_buys_the_same_days(story, disk):
    anna = story.customer()
    anna.save_card("insufficient_funds")
    anna.subscribe("pro", "card", paid_until="03-01", add_ons={"disk": 1})
    story.run_to("03-03")
    with pytest.raises(changes.PayFirst):
        anna.do(changes.change, add_ons={disk: 2})
    story.run_to("03-20")
    assert (anna.status, [one.total for one in anna.invoices]) == ("suspended", [roubles(1280)])
    assert access.entitlement(anna.external_id).features == {}
    anna.pay()
    assert anna.subscription.paid_until == day("04-20")
    quote = anna.do(changes.quote, add_ons={disk: 2})
    assert [line.amount for line in quote.lines] == [roubles(-280), roubles(560)]


def test_it_ends_with_its_base_and_its_unused_days_are_credited_too(story, disk):
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("pro", "card", paid_until="02-01", add_ons={"disk": 1})
    story.run_to("02-15")
    anna.do(cancellation.cancel_now, "credit")
    story.run_to("03-02")
    assert (anna.credit, anna.charges) == (640, ["02-01 ok"])


def test_an_unpaid_renewal_is_replaced_when_an_add_on_is_planned_and_a_discount_covers_both(story, disk):
    firm = story.subscriber("transfer")
    story.run_to("02-20")
    firm.do(changes.change, add_ons={disk: 1}, next_period=True)
    firm.do(changes.change, quantity=2, next_period=True)
    firm.do(concessions.give_discount, percent=50, periods=1, reason="loyal")
    assert [amounts(one) for one in firm.invoices if one.is_open] == [[1000, 140]]


def test_an_add_on_is_no_base_plan_and_a_group_allows_one_plan(story, disk):
    translation.activate("en")
    Plan.objects.filter(code__in=["start", "pro"]).update(group="tiers")
    anna = story.subscriber("link")
    with pytest.raises(opening.BadTerms, match="add-on"):
        anna.subscribe("disk", "link")
    with pytest.raises(opening.BadTerms, match="add-on"):
        anna.do(changes.change, plan=disk)
    with pytest.raises(opening.AlreadySubscribed, match="group"):
        anna.subscribe("start", "link")
    anna.do(changes.change, plan=Plan.objects.get(code="start"))


def test_a_late_payment_buys_its_period_with_an_add_on_that_another_invoice_paid_for(story, disk):
    anna = story.subscriber("link", paid_until="02-01")
    story.tick()
    payment = anna.pay()
    anna.do(changes.change, add_ons={disk: 1})
    anna.pay()
    with anna.acting() as account:
        manual.reverse(account, account.get(Payment, payment.id), "not hers")
    story.run_to("02-15")
    assert anna.status == "suspended"
    anna.pay()
    assert anna.subscription.paid_until == day("03-15")
    assert anna.do(changes.quote, quantity=2).total == roubles(1000)
