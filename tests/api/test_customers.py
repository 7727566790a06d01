from urllib.parse import quote

import pytest

from api.urls import api as definition
from core import clock
from customers import links
from notifications import portal_link
from portal.links import read_checkout_token

ANNA = {"id": "u1", "name": "Анна", "email": "anna@example.com"}
SELLER = {"name": "ООО «Ромашка»", "inn": "1234567894"}
ACCOUNT = {"number": "40702810200000000001", "bik": "044525225"}


def test_the_seller_is_replaced_with_accounts_in_the_order_given(api):
    accounts = [{"number": "40702810900000000777"}, ACCOUNT]
    api.call("PUT", "/seller", {**SELLER, "director": "Иванов", "bank_accounts": []})
    api.call("PUT", "/seller", {**SELLER, "bank_accounts": accounts})
    seller = api.get("/seller")
    assert (seller["name"], seller["kpp"], seller["director"]) == (SELLER["name"], "", "Иванов")
    assert [one["number"] for one in seller["bank_accounts"]] == [one["number"] for one in accounts]
    assert seller["warnings"] == []


def test_a_wrong_check_digit_in_an_account_is_saved_with_a_warning(api):
    mistyped = {**ACCOUNT, "number": "40702810300000000001"}
    seller = api.call("PUT", "/seller", {**SELLER, "bank_accounts": [mistyped]})
    assert [warning["field"] for warning in seller["warnings"]] == ["bank_accounts.0.number"]
    assert api.get("/seller")["bank_accounts"][0]["number"] == mistyped["number"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"inn": "1234567890"}, "inn"),
        ({"kpp": "12"}, "kpp"),
        ({"bank_accounts": [{"number": "407"}]}, "bank_accounts.0.number"),
        ({"bank_accounts": [{**ACCOUNT, "bik": "4452"}]}, "bank_accounts.0.bik"),
        ({"bank_accounts": [ACCOUNT, ACCOUNT]}, "bank_accounts.1.number"),
    ],
)
def test_malformed_seller_details_are_refused_and_change_nothing(api, change, field):
    before = api.get("/seller")
    error = api.call("PUT", "/seller", {**SELLER, "bank_accounts": [], **change}, 422)
    assert list(error["fields"]) == [field]
    assert api.get("/seller") == before


def test_a_plan_is_created_once_and_listed_last(api):
    body = {"code": "team", "name": "Team", "price": 1990.1, "interval": "year", "features": {"disk": 1.5}}
    plan = api.create("/plans", body)
    assert (plan["price"], plan["vat"], plan["currency"]) == ("1990.10", "none", "RUB")
    assert plan["features"] == {"disk": 1.5}
    assert api.items("/plans")[-1] == api.get("/plans/team") == plan
    assert api.refusal("POST", "/plans", body) == "409 plan_exists"


@pytest.mark.parametrize(
    "external_id", [42, "клиент 7", "org/17.user", "a@b.c", "50%?#", "access", "v1.json"]
)
def test_any_id_of_the_product_works_in_an_address(api, external_id):
    api.create("/customers", {**ANNA, "id": external_id})
    api.create("/subscriptions", {"customer": external_id, "plan": "pro", "collection": "postpaid"})
    escaped = quote(str(external_id), safe="")
    assert api.get(f"/customers/{escaped}")["id"] == str(external_id)
    assert api.get(f"/customers/{escaped}/access")["access"] == "full"
    assert api.items(f"/customers/{escaped}/timeline")
    assert len(api.items(f"/subscriptions?customer={escaped}")) == 1


@pytest.mark.parametrize("external_id", ["", " ", "..", "a/../b", "a/", "u1/access", "x" * 101, True, 1.5])
def test_an_id_that_no_address_could_name_is_refused(api, external_id):
    assert list(api.post("/customers", {**ANNA, "id": external_id}, status=422)["fields"]) == ["id"]


def test_no_id_may_end_in_a_sub_address(api):
    paths = definition.get_openapi_schema(path_prefix="/")["paths"]
    taken = [path.replace("/customers/{id}", "u1") for path in paths if path.startswith("/customers/{id}/")]
    assert "u1/access" in taken
    for external_id in (*taken, "u1/usage"):
        assert list(api.post("/customers", {**ANNA, "id": external_id}, status=422)["fields"]) == ["id"]


def test_simultaneous_creations_make_one_customer(api, in_thread):
    calls = [in_thread(lambda: api.send("POST", "/customers", ANNA)) for _ in range(4)]
    assert sorted(call.result().status_code for call in calls) == [201, 409, 409, 409]


def test_a_patch_changes_only_what_it_names_and_null_clears(api):
    api.create("/customers", {**ANNA, "inn": "1234567894", "address": "Москва"})
    changed = api.call("PATCH", "/customers/u1", {"address": None, "extra_emails": ["buh@example.com"]})
    assert changed == api.get("/customers/u1")
    assert (changed["inn"], changed["address"], changed["credit"]) == ("1234567894", "", "0.00")
    assert changed["extra_emails"] == ["buh@example.com"]
    assert api.items("/customers/u1/timeline")[-1]["actor"] == "api:product"
    for bad in ({"name": None}, {"extra_emails": ["buh"]}, {"id": "u2"}, {"credit": "5.00"}):
        assert api.refusal("PATCH", "/customers/u1", bad) == "422 invalid_request"
    assert api.get("/customers/u1") == changed


def test_the_currency_is_fixed_once_there_is_a_subscription_or_credit(api, story):
    story.customer("new")
    story.subscriber("link", external_id="old")
    assert api.call("PATCH", "/customers/new", {"currency": "USD"})["currency"] == "USD"
    assert api.refusal("PATCH", "/customers/old", {"currency": "USD"}) == "409 currency_in_use"
    api.create("/customers/new/credit", {"amount": "10.00", "reason": "Welcome"})
    assert api.refusal("PATCH", "/customers/new", {"currency": "EUR"}) == "409 currency_in_use"


def test_the_access_call_takes_two_queries_with_the_key_check(api, story, django_assert_num_queries):
    subscriber = story.subscriber("link")
    subscriber.subscribe("start", "link", paid_until="04-01")
    story.run_to("03-02")
    with django_assert_num_queries(2):
        access = api.get("/customers/c1/access")
    assert access == {
        "access": "full",
        "effective_plan": "pro",
        "features": ["export"],
        "grace_ends_on": "2027-03-08",
        "pay_url": subscriber.invoices[0].pay_url,
    }


def test_a_removed_card_is_not_charged(api, story):
    subscriber = story.subscriber("card", card=["ok"])
    assert api.get("/customers/c1")["card"]["chargeable"]
    assert api.call("DELETE", "/customers/c1/card")["card"] is None
    story.run_to("03-01")
    assert subscriber.charges == []


def test_portal_and_checkout_links_name_their_customer(api, story):
    subscriber = story.customer()
    portal = api.post("/customers/c1/portal")
    assert portal["expires_at"] == "2027-02-01T12:30:00+03:00"
    grant = links.read_token(portal["url"].rpartition("/")[2])
    assert (grant.customer_id, grant.full, grant.has_expired(clock.now())) == (subscriber.id, True, False)
    checkout = api.post("/customers/c1/checkout", {"plan": "pro", "quantity": 3})
    offer = read_checkout_token(checkout["url"].rpartition("/")[2], clock.now())
    assert (offer.customer_id, offer.quantity) == (subscriber.id, 3)


def test_a_read_only_key_cannot_take_a_portal_link_from_a_letter(api, reader, story):
    with story.customer().acting() as account:
        portal_link.request(account)
    story.tick()
    (full,), (masked,) = api.items("/customers/c1/messages"), reader.items("/customers/c1/messages")
    token = full["text"].partition("/portal/enter/")[2].split()[0]
    assert not links.read_token(token).has_expired(clock.now())
    assert token not in masked["text"]


def test_the_timeline_tells_what_happened_and_what_is_planned(api, story):
    story.subscriber("link")
    story.run_to("03-02")
    timeline = api.items("/customers/c1/timeline")
    assert [item["at"] for item in timeline] == sorted(item["at"] for item in timeline)
    assert timeline[0] == {
        "at": "2027-02-01T12:00:00+03:00",
        "kind": "subscription.created",
        "reason": "Subscribed to “Pro”: Active (created).",
        "actor": "test",
        "planned": False,
    }
    planned = [(item["at"][:10], item["reason"]) for item in timeline if item["planned"]]
    assert ("2027-03-08", "“Pro”: Suspended (non-payment).") in planned
    assert [letter["kind"] for letter in api.items("/customers/c1/messages")] == ["upcoming", "overdue"]

    paged, cursor = [], ""
    while cursor is not None:
        page = api.get(f"/customers/c1/timeline?limit=2&after={cursor}")
        paged, cursor = paged + page["items"], page["next"]
    assert paged == timeline


def test_lists_come_a_hundred_at_a_time_in_a_fixed_number_of_queries(
    api, story, django_assert_max_num_queries
):
    for number in range(101):
        story.customer(str(number))
    with django_assert_max_num_queries(5):
        first = api.get("/customers")
    assert [customer["id"] for customer in first["items"]] == [str(number) for number in range(100)]
    for name in ("after", "cursor"):
        second = api.get(f"/customers?{name}={first['next']}")
        assert ([customer["id"] for customer in second["items"]], second["next"]) == (["100"], None)
