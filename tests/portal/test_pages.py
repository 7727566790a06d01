import re
from datetime import timedelta

import pytest
from django.urls import reverse

from billing import cancellation, signup
from core import clock
from customers.links import portal_url
from payments.models import Attempt
from portal import urls
from portal.links import checkout_url
from sandbox import gateway
from subscriptions.models import Plan, Subscription
from tests.story import day, everything_stored
from tests.support.fakes import IN_DOUBT


def checkout_of(subscriber, code="pro"):
    return checkout_url(subscriber.id, Plan.objects.get(code=code), 1, clock.now())


def finish_at_gateway(client, response, outcome="ok"):
    page = gateway.complete_page(response.url.rpartition("/")[2], outcome)
    return client.get(page.order["return_url"])


def debtor(story, collection="link", **options):
    subscriber = story.subscriber(collection, paid_until="02-01", **options)
    story.tick()
    return subscriber


def routes(patterns=urls.urlpatterns, inherited=()):
    for pattern in patterns:
        arguments = (*inherited, *pattern.pattern.converters)
        if hasattr(pattern, "url_patterns"):
            yield from routes(pattern.url_patterns, arguments)
        else:
            yield pattern.name, arguments


def test_no_get_changes_anything(story, signed_in):
    anna = debtor(story, "card", card=["insufficient_funds"])
    client, before = signed_in(anna), everything_stored()
    known = {"token": anna.invoices[0].token, "subscription_id": anna.subscription.id}
    for name, arguments in routes():
        if set(arguments) <= set(known):
            address = reverse(f"portal:{name}", kwargs={key: known[key] for key in arguments})
            assert client.get(address).status_code in (200, 302, 404), address
    assert client.get(checkout_of(anna, "start")).status_code == 200
    assert everything_stored() == before


def test_one_customers_links_and_portal_reach_nothing_of_anothers(story, signed_in):
    anna, boris = (
        debtor(story, "card", card=["insufficient_funds"], name=name) for name in ("Anna", "Boris")
    )
    theirs = {
        "subscription_id": boris.subscription.id,
        "invoice_id": boris.invoices[0].id,
        "attempt_id": boris.customer.attempts.get().id,
    }
    client, before, tried = signed_in(anna), everything_stored(), 0
    for name, arguments in routes():
        token = checkout_of(anna).rpartition("/")[2] if "checkout" in name else anna.invoices[0].token
        if set(arguments) & set(theirs):
            address = reverse(f"portal:{name}", kwargs={key: theirs.get(key, token) for key in arguments})
            assert {client.get(address).status_code, client.post(address).status_code} == {404}, address
            tried += 1
    assert tried > 10
    assert everything_stored() == before
    assert "Boris" not in client.get("/portal/").text


def test_a_payment_or_checkout_link_does_not_open_the_portal(story, client):
    anna = debtor(story)
    assert "/portal/" not in client.get(anna.invoices[0].pay_url).text.replace("/static/portal/", "")
    for token in (anna.invoices[0].token, checkout_of(anna).rpartition("/")[2]):
        assert client.get(f"/portal/enter/{token}").status_code == 404
    assert client.get("/portal/").url == "/portal/sign-in"


def test_a_paid_or_void_invoice_says_so_and_takes_no_money(story, client):
    paid, gone = debtor(story), debtor(story)
    paid.pay()
    gone.do(cancellation.cancel)
    assert "This invoice is paid" in client.post(paid.invoices[0].pay_url).text
    assert "This invoice is void" in client.post(gone.invoices[0].pay_url).text
    assert not Attempt.objects.exists()


def test_a_part_paid_invoice_asks_for_its_balance_and_keeps_no_card_unless_the_box_is_ticked(story, client):
    anna = debtor(story)
    anna.pay(600)
    address = anna.invoices[0].pay_url
    first, second = client.post(address), client.post(address)
    assert first.url == second.url
    assert "RUB\N{NBSP}400.00" in finish_at_gateway(client, first).text
    assert (anna.status, anna.customer.cards.count(), anna.subscription.collection) == ("active", 0, "link")


def test_no_page_is_opened_while_a_charge_is_in_doubt(story, client):
    anna = debtor(story, "card", card=["lost_reply"])
    response = client.post(anna.invoices[0].pay_url)
    assert (response.status_code, "already being processed" in response.text) == (409, True)


def test_names_stay_text_and_the_language_can_be_switched(story, client, signed_in):
    Plan.objects.filter(code="pro").update(name="<b>Pro</b>")
    anna = debtor(story, name='"><script>alert(1)</script>')
    for page in (client.get(anna.invoices[0].pay_url), signed_in(anna).get("/portal/")):
        assert not re.search("<script>|<b>", page.text)
        assert "&lt;script&gt;" in page.text
    client.get(anna.invoices[0].pay_url + "?lang=ru")
    assert "Оплатить картой" in client.get(anna.invoices[0].pay_url).text


def test_signed_in_cancelling_from_the_payment_page_takes_one_confirmation_but_not_for_a_transfer(
    story, signed_in
):
    anna, firm = debtor(story), debtor(story, "transfer")
    for subscriber in (anna, firm):
        signed_in(subscriber).post(subscriber.invoices[0].pay_url + "/cancel", follow=True)
    assert (anna.status, firm.status, firm.subscription.cancel_on) == ("cancelled", "active", None)


def test_a_company_can_ask_for_time_once_and_download_its_invoice(story, client):
    firm = debtor(story, "transfer", kind="company")
    address = firm.invoices[0].pay_url
    assert client.get(f"{address}/pdf").content.startswith(b"%PDF")
    assert "within the next seven days" in client.post(f"{address}/promise", {"day": "2027-03-01"}).text
    assert (
        "wait until 5 February 2027"
        in client.post(f"{address}/promise", {"day": "2027-02-05"}, follow=True).text
    )
    client.post(f"{address}/paid", {"note": "order 5"})
    assert firm.tasks == ["hold.promised"]


def test_a_reload_or_second_tab_makes_no_second_subscription(story, client):
    anna = story.customer()
    address = checkout_of(anna)
    first = client.post(address, {"consent": "on"})
    assert client.post(address, {"consent": "on"}).url == anna.invoices[0].pay_url
    finish_at_gateway(client, first)
    assert "You are subscribed" in client.post(address).text
    assert (Subscription.objects.count(), len(anna.invoices), anna.subscription.collection) == (1, 1, "card")


def test_a_past_due_customer_at_checkout_is_sent_to_the_open_invoice(story, client):
    anna = debtor(story)
    assert client.post(checkout_of(anna)).url == anna.invoices[0].pay_url


def test_a_company_can_check_out_by_transfer(story, client):
    firm = story.customer(kind="company")
    page = client.post(checkout_of(firm), {"other": "1"}, follow=True)
    assert (firm.subscription.collection, "40702810200000000001" in page.text) == ("transfer", True)


@pytest.mark.parametrize(("outcome", "started"), [("ok", 1), ("insufficient_funds", 0)])
def test_a_trial_that_needs_a_card_starts_only_once_the_card_is_verified(story, client, outcome, started):
    story.plan("trial", 500, trial_days=14, trial_needs_card=True)
    anna = story.customer()
    assert client.post(checkout_of(anna, "trial")).status_code == 400
    response = client.post(checkout_of(anna, "trial"), {"consent": "on"})
    assert not Subscription.objects.exists()
    finish_at_gateway(client, response, outcome)
    assert (Subscription.objects.filter(status="trialing", collection="card").count(), anna.charges) == (
        started,
        [],
    )


def test_a_trial_without_a_card_starts_at_once(story, client):
    story.plan("trial", 500, trial_days=14)
    anna = story.customer()
    assert "is running" in client.post(checkout_of(anna, "trial"), follow=True).text
    assert anna.subscription.trial_ends_on == day("02-15")


def test_an_expired_link_offers_a_new_one_by_email(story, client):
    anna = story.subscriber("link")
    old = portal_url(anna.id, clock.now() - timedelta(hours=1))
    assert "has expired" in client.get(old).text
    assert client.get("/portal/").status_code == 302
    client.post(old)
    story.tick()
    assert (
        "Subscription and billing"
        in client.get(re.search(r"http\S+", anna.messages[0].text)[0], follow=True).text
    )


def test_the_email_form_tells_nobody_who_is_a_customer_and_cannot_flood_one(story, client):
    anna = story.customer()
    assert client.post("/portal/sign-in", {"email": "nobody@example.com"}).text == (
        client.post("/portal/sign-in", {"email": "C1@Example.com"}).text
    )
    for minute in range(1, 10):
        story.jump_to(f"02-01 12:0{minute}")
        client.post("/portal/sign-in", {"email": "c1@example.com"})
    assert anna.customer.messages.count() == 5


def test_a_change_whose_price_moved_is_shown_again_instead_of_made(story, signed_in):
    anna = story.subscriber("link")
    client, address = signed_in(anna), reverse("portal:change", args=[anna.subscription.id])
    wish = {"plan": "pro", "quantity": 2}
    seen = re.search('name="seen" value="(.*?)"', client.post(address, wish).text)[1]
    story.jump_to("02-02")
    assert "figures have changed" in client.post(address, {**wish, "seen": seen}).text
    assert anna.invoices == []


def test_a_plan_that_is_not_public_cannot_be_chosen(story, signed_in):
    story.plan("secret", 1, is_public=False)
    anna = story.subscriber("link")
    response = signed_in(anna).post(
        reverse("portal:change", args=[anna.subscription.id]), {"plan": "secret", "quantity": 1}
    )
    assert (response.status_code, "Secret" in response.text) == (400, False)


def test_switching_to_a_card_needs_consent_and_the_card_can_be_removed_when_suspended(story, signed_in):
    anna = story.subscriber("link", policy="three-strikes", paid_until="02-01")
    client, address = signed_in(anna), reverse("portal:method", args=[anna.subscription.id])
    assert client.post(address, {"collection": "card"}).status_code == 400
    response = client.post(address, {"collection": "card", "consent": "on"})
    gateway.complete_page(response.url.rpartition("/")[2], "ok", later_outcomes=["insufficient_funds"])
    story.run_to("02-04")
    client.post("/portal/card/remove")
    assert (anna.status, anna.customer.cards.get().encrypted_token) == ("suspended", "")


def test_billing_details_are_validated_and_saved(story, signed_in):
    anna = story.subscriber("link")
    details = {"name": "ООО «Новое»", "email": "new@example.com", "language": "en"}
    assert "check digit" in signed_in(anna).post("/portal/details", {**details, "inn": "1234567890"}).text
    signed_in(anna).post("/portal/details", {**details, "inn": "1234567894"})
    assert (anna.customer.name, anna.customer.inn) == ("ООО «Новое»", "1234567894")


def test_a_subscription_imported_as_suspended_can_get_an_invoice_to_return(story, signed_in):
    anna = story.customer()
    with anna.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, collection="link", paid_until=day("01-10"), status="suspended")
    page = signed_in(anna).post(reverse("portal:return", args=[anna.subscription.id]), follow=True)
    assert anna.invoices[0].pay_url in page.text


def test_a_retry_after_paying_on_a_page_takes_nothing_while_the_gateway_is_silent(story, client, monkeypatch):
    anna = debtor(story, "card", card=["insufficient_funds", "ok"])
    address = anna.invoices[0].pay_url
    gateway.complete_page(client.post(address).url.rpartition("/")[2], "lost_reply")
    with monkeypatch.context() as patch:
        patch.setattr(gateway.SandboxGateway, "resolve_page", lambda *arguments, close: IN_DOUBT)
        answer = client.post(address, {"retry": "1"}, follow=True)
    assert "already being processed" in answer.text

    story.run_to("02-02")
    assert anna.charges == ["02-01 insufficient_funds", "02-01 ok"]
    assert (anna.status, anna.credit, anna.tasks) == ("active", 0, [])
