"""What staff do to invoices, customers and subscriptions."""

import re
from concurrent.futures import ThreadPoolExecutor

from django.db import connection
from django.test import Client

from backoffice.display import list_url, url_of
from backoffice.site import ACTIONS
from billing import signup
from core import clock
from core.models import Controls
from customers.models import Customer, StaffTask
from dunning import brakes
from payments.models import Card, Payment
from subscriptions.models import Plan, Subscription
from tests.story import day


def test_a_payment_is_confirmed_in_parts_and_reversed(debtor, staff):
    manager, invoice = staff("manager"), debtor.invoices[0]
    manager.do("confirm-payment", invoice, amount="400,50", reference="17")
    assert (debtor.invoices[0].balance, debtor.status) == (59950, "past_due")
    manager.do("confirm-payment", invoice, reference="18")
    assert debtor.status == "active"
    last = Payment.objects.latest("pk")
    assert (last.amount, last.booked_by) == (59950, "staff:manager")
    assert manager.send("reverse-payment", last, reason="Typo").status_code == 403
    staff("accountant").do("reverse-payment", last, reason="Typo")
    assert debtor.invoices[0].balance == 59950


def test_a_refusal_or_a_bad_amount_shows_on_the_form(debtor, boss):
    invoice = debtor.invoices[0]
    assert (
        "in the future" in boss.do("confirm-payment", invoice, reference="1", received_on="2028-01-01").text
    )
    for amount in ("1,000", "0", "-5", "ten", "1.005", "5 $"):
        assert (
            "amount"
            in boss.do("confirm-payment", invoice, reference="1", amount=amount).context["form"].errors
        )
    assert not Payment.objects.exists()


def test_an_action_that_is_no_longer_offered_does_nothing(debtor, boss):
    debtor.pay()
    boss.send("confirm-payment", debtor.invoices[0], amount="1000", reference="2", received_on="2027-03-05")
    assert Payment.objects.count() == 1


def test_two_clicks_at_once_give_free_days_once(story, boss):
    subscriber = story.subscriber("link")
    url = ACTIONS["give-free-days"][0].url(subscriber.subscription)

    def click(_):
        browser = Client()
        browser.cookies.update(boss.cookies)
        status = browser.post(url, {"once": "same", "days": 5, "reason": "Outage"}).status_code
        connection.close()
        return status

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(click, range(2))) == [302, 302]
    assert subscriber.subscription.paid_until == day("03-06")
    boss.do("give-free-days", subscriber.subscription, days=5, reason="Outage")
    assert subscriber.subscription.paid_until == day("03-11")


def test_an_action_leads_back_only_to_this_site(debtor, boss):
    url = ACTIONS["refuse-charges"][0].url(debtor.customer)
    assert boss.post(f"{url}?next=//elsewhere.invalid/").url == url_of(debtor.customer)
    assert boss.post(f"{url}?next=/admin/status/").url == "/admin/status/"


def test_editing_a_customer_keeps_what_the_engine_owns(debtor, boss):
    Customer.objects.update(carried=70)
    boss.do(
        "edit-customer",
        debtor.customer,
        name="АО Ель",
        currency="USD",
        credit_limit="5 000",
        manager=boss.user.pk,
    )
    customer = debtor.customer
    assert (customer.name, customer.currency, customer.credit_limit) == ("АО Ель", "RUB", 500000)
    assert (customer.carried, customer.next_action_at, customer.manager) == (70, clock.now(), boss.user)


def test_a_customer_is_added_subscribed_cancelled_and_resumed(story, staff):
    manager = staff("manager")
    manager.do("add-customer", name="New", external_id="n1", email="new@example.com")
    assert "external_id" in manager.do("add-customer", external_id="n1").context["form"].errors
    plan = Plan.objects.get(code="pro").pk
    manager.do("subscribe", Customer.objects.get(), plan=plan, paid_until="2027-03-01")
    assert "already has" in manager.do("subscribe", Customer.objects.get(), plan=plan).text
    current = Subscription.objects.get
    manager.do("cancel", current())
    assert (current().status, current().cancel_on) == ("active", day("03-01"))
    manager.do("resume", current())
    assert current().cancel_on is None
    manager.do("cancel-now", current())
    assert (current().status, current().status_reason) == ("cancelled", "staff")


def test_a_refusal_of_charges_removes_the_card(story, boss):
    subscriber = story.subscriber("card", card=["ok"])
    boss.do("refuse-charges", subscriber.customer)
    assert not Card.objects.get().is_chargeable


def test_a_plan_change_is_made_only_as_previewed(story, boss):
    subscriber = story.subscriber("transfer", plan="start")
    wanted = {"plan": Plan.objects.get(code="pro").pk, "quantity": 1}
    story.run_to("03-01")
    subscriber.pay()
    preview = boss.send("change-plan", subscriber.subscription, **wanted)
    assert "-RUB\N{NBSP}500.00" in preview.text
    assert "Go ahead" in preview.text
    assert "Show the result first" in boss.read(preview.request["PATH_INFO"])
    story.jump_to("03-02")
    later = boss.send("change-plan", subscriber.subscription, **wanted, seen=preview.context["seen"])
    assert subscriber.subscription.plan.code == "start"
    assert "RUB\N{NBSP}483.87" in later.text
    boss.send("change-plan", subscriber.subscription, **wanted, seen=later.context["seen"])
    assert (subscriber.subscription.plan.code, subscriber.invoices[-1].total) == ("pro", 48387)


def test_terms_are_changed_with_reasons(story, staff):
    manager, subscriber = staff("manager"), story.subscriber("link")
    manager.do("change-plan", subscriber.subscription, plan=Plan.objects.get(code="start").pk)
    manager.do("undo-change", subscriber.subscription)
    manager.do("set-collection", subscriber.subscription, collection="transfer")
    assert "reason" in manager.do("set-price", subscriber.subscription, price="800").context["form"].errors
    manager.do("set-price", subscriber.subscription, price="800", reason="Loyal")
    manager.do("give-discount", subscriber.subscription, percent=25, periods=2, reason="Sorry")
    story.run_to("02-20")
    assert [(invoice.total, invoice.by_transfer) for invoice in subscriber.invoices] == [(60000, True)]


def test_a_brakes_task_leads_to_its_action_and_cannot_be_closed(story, boss):
    billed, forgiven = story.subscriber("link"), story.subscriber("link")
    story.jump_to("05-10")
    story.tick()
    for task in StaffTask.objects.all():
        boss.send("close-task", task)
    assert billed.tasks == forgiven.tasks == [brakes.LATE_RENEWAL]
    assert ACTIONS["bill-missed"][0].url(billed.subscription) in boss.read(list_url(StaffTask))
    boss.do("bill-missed", billed.subscription)
    boss.do("skip-missed", forgiven.subscription)
    story.tick()
    assert billed.tasks == forgiven.tasks == []
    assert [one.invoices[0].period_start for one in (billed, forgiven)] == [day("03-01"), day("05-01")]


def test_an_ordinary_task_is_closed(debtor, boss):
    task = StaffTask.objects.create(customer=debtor.customer, kind="call", about="x", opened_at=clock.now())
    boss.do("close-task", task)
    assert StaffTask.objects.get().closed_by == "staff:administrator"


def test_the_suspension_brake_and_the_pause_are_worked_from_the_status_page(story, boss):
    data = {"count": 60, "live": 90}
    StaffTask.objects.create(
        kind=brakes.MASS_SUSPENSION, data=data, blocks_billing=True, opened_at=clock.now()
    )
    assert "/do/allow-suspensions/" in boss.read("/admin/status/")
    boss.do("allow-suspensions")
    assert Controls.load().mass_suspension_allowed_on == day("02-01")
    boss.do("pause", reason="Audit")
    assert Controls.load().paused
    boss.do("unpause")
    assert not Controls.load().paused


def test_imported_subscriptions_are_released_singly_selected_or_all(story, boss, staff):
    for status in ("suspended", "active", "active"):
        with story.customer().acting() as account:
            terms = {"collection": "link", "paid_until": day("03-01"), "status": status}
            signup.adopt(account, Plan.objects.get(code="pro"), awaiting_release=True, **terms)
    first, second, _third = Subscription.objects.order_by("pk")
    waiting = Subscription.objects.filter(awaiting_release=True)
    selection = {"action": "release_selected", "_selected_action": second.pk, "index": 0}
    staff("manager").post(list_url(Subscription), selection)
    boss.do("release", first)
    assert waiting.count() == 2
    boss.post(list_url(Subscription), selection)
    assert waiting.count() == 1
    boss.do("release-all")
    assert waiting.count() == 0
    assert boss.do("invoice-to-return", first).url == url_of(first.customer.invoices.get())


def test_usage_that_comes_today_does_not_stop_a_change_of_plan(story, boss):
    anna, dear = story.subscriber("transfer"), story.metered_plan("dear", 2000)
    anna.use(5)
    preview = boss.send("change-plan", anna.subscription, plan=dear.pk, quantity=1)
    anna.use(1)
    boss.send("change-plan", anna.subscription, plan=dear.pk, quantity=1, seen=preview.context["seen"])
    assert (bool(re.search(r"\b5[.,]00", preview.context["preview"].note)), anna.subscription.plan) == (
        True,
        dear,
    )
