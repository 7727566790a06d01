"""What staff see of add-ons, usage, promo codes, the balance and pauses, and what their forms refuse."""

import html
import re

import pytest
from django.core.exceptions import ValidationError
from django.utils.html import strip_tags

from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from billing import balance, changes, usage
from customers.models import Customer
from dunning.models import Policy
from subscriptions.models import Meter, Plan, PromoCode, Subscription
from tests.story import roubles


def words(page):
    return " ".join(html.unescape(strip_tags(page.replace("><", "> <"))).split()).replace("RUB ", "RUB")


def offered(person, row):
    return set(re.findall(r'href="/admin/do/([\w-]+)/', person.read(url_of(row))))


def errors(answer):
    return " ".join(text for texts in answer.context["form"].errors.values() for text in texts)


def test_rates_are_typed_as_a_table_and_can_only_fall_once_the_plan_is_held(story, boss):
    meter, pro = Meter.objects.create(code="calls", name="Calls"), Plan.objects.get(code="pro")
    typed = {
        "meter": "calls",
        "included": "1 000",
        "up_to_0": "5000",
        "unit_price_0": "0,5",
        "unit_price_1": "0",
    }
    assert "no comma" in errors(boss.do("set-usage-rates", pro, **typed | {"included": "1,000"}))
    assert "only the last has no end" in errors(
        boss.do("set-usage-rates", pro, **typed | {"up_to_1": "9000"})
    )
    assert "5,000 RUB2,000.00" in words(boss.send("set-usage-rates", pro, **typed).text)
    boss.do("set-usage-rates", pro, **typed)
    story.subscriber("link")
    form = boss.get(ACTIONS["set-usage-rates"][0].url(pro), {"meter": "calls"}).context["form"]
    assert [form[name].value() for name in typed] == ["calls", "1000", "5000", "0.50", "0.00"]
    assert "can only get cheaper" in errors(boss.do("set-usage-rates", pro, **typed | {"included": "999"}))
    boss.do("set-usage-rates", pro, **typed | {"included": "2000"})
    boss.do("edit-plan", pro, kind="add_on", group="main", can_pause=True)
    boss.do("edit-meter", meter, name="Requests", code="other", aggregation="max")
    pro.refresh_from_db()
    assert (pro.kind, pro.group, pro.can_pause, pro.tariffs["calls"].included) == ("base", "main", True, 2000)
    assert Meter.objects.values_list("name", "code", "aggregation").get() == ("Requests", "calls", "sum")
    assert "remove-usage-rates" not in offered(boss, pro)
    assert "remove-meter" not in offered(boss, meter)


def test_an_add_on_is_never_offered_as_a_plan(story, boss):
    anna, disk = story.subscriber("link"), story.add_on("disk", 280)
    for slug, target in (("subscribe", anna.customer), ("change-plan", anna.subscription)):
        assert disk not in boss.get(ACTIONS[slug][0].url(target)).context["form"].fields["plan"].queryset
    assert offered(boss, disk).isdisjoint({"move-subscribers", "plan-policy"})
    assert [
        "move-subscribers" in offered(boss, Plan.objects.get(code=code)) for code in ("pro", "start")
    ] == [True, False]
    rules = Policy.objects.get(code="business").versions.get()
    rules.fallback_plan_code = "disk"
    with pytest.raises(ValidationError, match="This is an add-on"):
        rules.clean()


def test_a_used_code_shows_what_it_cost_keeps_its_name_and_can_only_be_ended(story, boss):
    assert (
        errors(boss.do("add-promo-code", code="x", percent=5, amount="5"))
        == "Give either a percent or an amount."
    )
    assert "already over" in errors(boss.do("add-promo-code", code="x", percent=5, expires_on="2027-01-31"))
    boss.do("add-promo-code", code="friend", amount="150", max_uses=5)
    assert "already exists" in errors(boss.do("add-promo-code", code="Friend", percent=5))
    story.add_on("disk", 280)
    anna, promo, pro = story.customer(), PromoCode.objects.get(), Plan.objects.get(code="pro")
    terms = {"plan": pro.pk, "add_on_disk": 2, "promo_code": "friend"}
    assert "not both" in errors(
        boss.do("subscribe", anna.customer, **terms, discount_percent=5, discount_periods=1)
    )
    boss.do("subscribe", anna.customer, **terms)
    assert anna.pay().amount == roubles(1410)
    page = words(boss.read(url_of(anna.subscription)))
    for wanted in (
        "Disk 2 RUB280.00 RUB560.00",
        "Discount RUB150.00 Promo code FRIEND Lasts for good",
    ):
        assert wanted in page
    disk = Plan.objects.get(code="disk")
    for quantity, is_leaving in ((0, True), (2, False)):
        boss.do("set-add-on", anna.subscription, add_on=disk.pk, quantity=quantity)
        assert ("will be removed" in boss.read(url_of(anna.subscription))) == is_leaving
    assert "Pro + Disk × 2" in boss.read(f"{list_url(Subscription)}?add_on=disk")
    assert "1 of 5 RUB150.00" in words(boss.read(list_url(PromoCode)))
    boss.do("edit-promo-code", promo, code="other", amount="10")
    assert offered(boss, promo) == {"edit-promo-code", "end-promo-code"}
    boss.do("end-promo-code", promo)
    assert "has expired" in errors(boss.do("subscribe", story.customer().customer, **terms))
    assert "costs RUB1,410.00" in words(boss.read(url_of(anna.subscription)))


def test_usage_and_the_balance_are_shown_with_their_history(story, staff):
    story.metered_plan("api", 1000, included=100)
    anna, reader = story.subscriber("card", card=["ok"], plan="api"), staff("read-only")
    with anna.acting() as account:
        top_up = balance.top_up(account, roubles(5000))
    anna.pay(invoice=top_up)
    anna.do(usage.set_cap, roubles(50))
    for when, quantity in (("03-01", 130), ("04-01", 400)):
        anna.use(quantity)
        story.jump_to(when)
        story.tick()
    anna.use(120)
    with anna.acting() as account:
        balance.give_credit(account, roubles(300), "<b>Sorry</b>")
    page = words(reader.read(url_of(anna.subscription)))
    for wanted in (
        "Cost of usage RUB20.00 Spending cap RUB50.00",
        "1 Feb 2027 – 28 Feb 2027 Calls 130 100 RUB30.00 10002",
        "Calls 400 100 RUB50.00 RUB250.00 over the spending cap is not billed 10003",
    ):
        assert wanted in page
    page = words(reader.read(url_of(anna.customer)))
    for wanted in (
        "can be refunded RUB2,920.00 Given credit, spent first RUB300.00",
        "Usage not yet billed RUB20.00 Available RUB3,200.00",
        "Credit given <b>Sorry</b> — RUB300.00 RUB3,220.00",
        "Covers usage Yes Covers one-off charges Yes",
    ):
        assert wanted in page
    assert "RUB3,220.00" in words(reader.read(list_url(Customer)))
    assert offered(reader, anna.subscription) == set()


def test_ending_a_discount_replaces_the_unpaid_renewal_and_spares_what_is_paid(story, staff):
    PromoCode.objects.create(code="HALF", percent=50, periods=3)
    firm, manager = story.subscriber("transfer"), staff("manager")
    manager.do("use-promo-code", firm.subscription, code="half")
    assert "Periods left 3 Last day 31 May 2027" in words(manager.read(url_of(firm.subscription)))
    story.jump_to("02-19")
    story.tick()
    firm.pay()
    story.jump_to("03-22")
    story.tick()
    manager.do("end-discount", firm.subscription, reason="Not a partner")
    assert [(one.status, one.total / 100) for one in firm.invoices] == [
        ("paid", 500),
        ("void", 500),
        ("open", 1000),
    ]
    assert "end-discount" not in offered(manager, firm.subscription)
    assert "used on this account" in errors(manager.do("use-promo-code", firm.subscription, code="half"))


def test_a_discount_in_arrears_is_shown_as_a_planned_pause_or_interval_leaves_it(story, boss):
    Plan.objects.update(can_pause=True)
    resting, moving = (story.subscriber("postpaid", paid_until="02-01") for _ in range(2))
    for firm in (resting, moving):
        boss.do("give-discount", firm.subscription, percent=10, periods=3, reason="Loyal")
    boss.do("pause-subscription", resting.subscription, until="2027-03-20")
    boss.do("change-plan", moving.subscription, plan=story.plan("yearly", 9000, interval="year").pk)
    assert "Periods left 3 Last day 19 May 2027" in words(boss.read(url_of(resting.subscription)))
    assert "Periods left 1 Last day 28 Feb 2027" in words(boss.read(url_of(moving.subscription)))


def test_the_preview_of_credit_that_pays_an_upgrade_spends_no_more_than_is_given(story, boss):
    anna = story.subscriber("link")
    story.jump_to("02-25")
    anna.do(changes.change, quantity=2)
    story.run_to("02-26")
    once = boss.get(ACTIONS["give-credit"][0].url(anna.customer)).context["once"]
    page = words(boss.send("give-credit", anna.customer, once=once, amount="200", reason="Sorry").text)
    # Three days of the upgrade are left, and the rest goes to the renewal, which is issued anew.
    assert re.findall(r"Spent at once on invoice .*? RUB([\d,.]+)", page) == ["107.14", "92.86"]
