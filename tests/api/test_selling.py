"""Plans, add-ons, promo codes, pauses, the balance and one-off invoices, as the product asks for them."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from billing import corrections, signup
from core import clock
from dunning import policies
from portal.links import read_checkout_token
from subscriptions.models import Plan
from tests.story import day
from tests.support.b2b import on_invoice

NEW = {"customer": "c1", "plan": "pro", "collection": "card"}
METER = {"code": "calls", "name": "Calls", "aggregation": "sum"}


def queries(api, path):
    with CaptureQueriesContext(connection) as captured:
        api.get(path)
    return len(captured)


def totals(api, query=""):
    return [invoice["total"] for invoice in api.items(f"/invoices{query}")]


def test_a_plan_can_be_edited_except_in_what_its_holders_agreed_to(api, story):
    def tariff(price):
        return [{"meter": "calls", "tiers": [{"up_to": None, "unit_price": price}]}]

    def faults(body):
        return list(api.call("PATCH", "/plans/api", body, 422)["fields"])

    meter = api.create("/meters", METER)
    assert api.items("/meters") == [meter] == [{**METER, "unit": ""}]
    assert api.refusal("POST", "/meters", METER) == "409 meter_exists"
    tiers = [{"up_to": 200, "unit_price": 0.000025}, {"up_to": None, "unit_price": "1"}]
    usage = [{"meter": "calls", "included": "100.50", "tiers": tiers}]
    plan = {"code": "api", "name": "API", "price": 10, "interval": "year", "group": "tiers", "usage": usage}
    assert api.create("/plans", plan)["usage"] == [
        {
            "meter": "calls",
            "included": "100.5",
            "tiers": [{"up_to": "200", "unit_price": "0.000025"}, {"up_to": None, "unit_price": "1.00"}],
        }
    ]
    api.call("PATCH", "/plans/api", {"interval": "month", "usage": tariff(2)})
    assert api.refusal("PATCH", "/plans/api", {"code": "pro"}) == "409 plan_exists"
    assert faults({"usage": tariff("0.0000001")}) == ["usage.0.tiers.0.unit_price"]
    assert faults({"usage": [{**usage[0], "meter": "disk"}]}) == ["usage"]
    assert faults({"price": None}) == ["price"]

    story.subscriber("link", plan="api")
    assert faults({"interval": "year", "name": "Lost", "usage": tariff(3)}) == ["interval", "usage"]
    edited = api.call(
        "PATCH", "/plans/api", {"price": "20", "group": None, "usage": tariff(1), "features": {"a": 1}}
    )
    assert api.get("/plans/api") == edited
    assert (edited["name"], edited["price"], edited["group"]) == ("API", "20.00", None)
    assert api.items("/subscriptions")[0]["price"] == "10.00"
    assert api.get("/customers/c1/access")["features"] == {"a": 1}


def test_add_ons_and_a_code_from_sign_up_to_the_renewal(api, story):
    story.add_on("disk", 280)
    story.customer().save_card("ok")
    api.create("/promo-codes", {"code": "Spring", "amount": 100, "periods": 1, "plans": ["pro"]})
    disk = [{"plan": "disk", "quantity": 2}]
    assert api.refusal("POST", "/subscriptions", {**NEW, "promo_code": "fall"}) == "422 bad_promo_code"
    assert api.refusal("POST", "/subscriptions", {**NEW, "add_ons": disk * 2}) == "422 invalid_request"
    created = api.create("/subscriptions", {**NEW, "add_ons": disk, "promo_code": "spring"})
    assert created["add_ons"] == [{"plan": "disk", "quantity": 2, "price": "280.00"}]
    assert created["discount"] == {"promo_code": "SPRING", "percent": None, "amount": "100.00"}
    path = f"/subscriptions/{created['id']}"
    story.run_to("02-15")

    def set_disk(quantity, **more):
        return api.call("PUT", f"{path}/add-ons/disk", {"quantity": quantity, **more})

    preview = set_disk(3, preview=True)
    assert (preview["total"], totals(api)) == ("140.00", ["1460.00"])
    assert set_disk(3)["change_awaiting_payment"]["add_ons"][0]["quantity"] == 3
    assert set_disk(2)["change_awaiting_payment"] is None
    assert set_disk(3)["invoice"]["total"] == "140.00"
    story.tick()

    api.post(f"{path}/change", {"plan": "start"})
    assert set_disk(0)["planned_change"]["add_ons"] == []
    preview = set_disk(3, preview=True)
    assert (preview["next_renewal_amount"], preview["planned_change"]["add_ons"]) == ("1340.00", [])
    kept = set_disk(3)["planned_change"]
    assert (kept["plan"], kept["add_ons"][0]["quantity"]) == ("start", 3)
    assert api.refusal("PUT", f"{path}/add-ons/disk", {"quantity": 3}) == "409 nothing_changes"
    assert api.refusal("PUT", f"{path}/add-ons/pro", {"quantity": 0}) == "422 bad_terms"

    api.create("/promo-codes", {"code": "HALF", "percent": "50"})
    assert api.post(f"{path}/promo-code", {"code": "half"})["discount"]["percent"] == 50
    story.run_to("03-01")
    assert totals(api, "?status=paid") == ["1460.00", "140.00", "670.00"]
    assert [
        (one["code"], one["currency"], one["uses"], one["cost"]) for one in api.items("/promo-codes")
    ] == [
        ("SPRING", "RUB", 1, [{"currency": "RUB", "amount": "100.00"}]),
        ("HALF", None, 1, [{"currency": "RUB", "amount": "670.00"}]),
    ]
    (renewal,) = api.items("/invoices?from=2027-03-01&to=2027-03-01")
    assert (renewal["subscription"], [line["amount"] for line in renewal["lines"]]) == (
        created["id"],
        ["250.00", "420.00"],
    )
    assert totals(api, "?to=2027-02-14") == ["1460.00"]
    for resource in ("invoices", "promo-codes"):
        assert queries(api, f"/{resource}") == queries(api, f"/{resource}?limit=1")


def test_keeping_an_add_on_after_its_lowering_was_paid_for_bills_the_difference(api, story):
    story.add_on("disk", 280)
    firm = story.customer(kind="company")
    path = f"/subscriptions/{firm.subscribe('pro', 'transfer', paid_until='02-05', add_ons={'disk': 2}).id}"
    api.call("PUT", f"{path}/add-ons/disk", {"quantity": 1})
    story.tick()
    firm.pay(1280)
    preview = api.call("PUT", f"{path}/add-ons/disk", {"quantity": 2, "preview": True})
    kept = api.call("PUT", f"{path}/add-ons/disk", {"quantity": 2})
    assert (preview["total"], kept["invoice"]["total"], kept["planned_change"]) == ("280.00", "280.00", None)


def test_a_checkout_link_carries_only_what_can_be_bought(api, story):
    story.add_on("disk", 280)
    story.plan("abroad", 10, currency="USD")
    story.customer()
    path = "/customers/c1/checkout"
    assert api.create("/promo-codes", {"code": "usd", "amount": 1, "plans": ["abroad"]})["currency"] == "USD"
    assert api.refusal("POST", "/promo-codes", {"code": "any", "amount": 1}) == "422 invalid_request"
    api.create("/promo-codes", {"code": "ten", "percent": 10})
    assert api.refusal("POST", "/promo-codes", {"code": "TEN", "percent": 5}) == "409 promo_code_exists"
    body = {
        "plan": "pro",
        "add_ons": [{"plan": "disk"}],
        "promo_code": "ten",
        "return_url": "http://app/я?a=1",
    }

    offer = read_checkout_token(api.post(path, body)["url"].rpartition("/")[2], clock.now())
    assert offer.add_ons == {Plan.objects.get(code="disk").id: 1}
    assert (offer.promo_code, offer.return_url) == ("TEN", "http://app/%D1%8F?a=1")
    for change, refusal in [
        ({"plan": "disk"}, "422 bad_terms"),
        ({"add_ons": [{"plan": "start"}]}, "422 bad_terms"),
        ({"add_ons": [{"plan": "gold"}]}, "422 unknown_plan"),
        ({"promo_code": "usd"}, "422 bad_promo_code"),
        ({"return_url": "javascript:alert(1)"}, "422 invalid_request"),
        ({"return_url": "//app/back"}, "422 invalid_request"),
        ({"return_url": "http://app/" + "я" * 200}, "422 invalid_request"),
    ]:
        assert api.refusal("POST", path, body | change) == refusal, change
    api.call("PATCH", "/promo-codes/ten", {"expires_on": "2027-01-31"})
    assert api.refusal("POST", path, body) == "422 bad_promo_code"

    # The count begins again on the hour, which may strike meanwhile.
    guesses = [api.send("POST", path, {**body, "promo_code": "guess"}) for _ in range(21)]
    assert any(guess.status_code == 429 and int(guess["Retry-After"]) > 0 for guess in guesses)


def test_a_pause_is_planned_listed_and_ended_early(api, story):
    anna, _other = story.subscriber("card", card=["ok"], paid_until="02-03"), story.subscriber("link")
    path = f"/subscriptions/{anna.subscription.id}/pause"
    assert api.refusal("POST", path, {"until": "2027-03-01"}) == "409 cannot_pause"
    api.call("PATCH", "/plans/pro", {"can_pause": True})
    assert api.refusal("POST", path, {"until": "2027-12-01"}) == "422 bad_pause"
    planned = api.post(path, {"until": "2027-03-01"})
    assert (planned["status"], planned["pauses_on"], planned["planned_change"]) == (
        "active",
        "2027-02-03",
        None,
    )
    story.run_to("02-05")
    (paused,) = api.items("/subscriptions?status=paused")
    assert (paused["customer"], paused["access"], paused["paused_until"]) == ("c1", "none", "2027-03-01")
    assert queries(api, "/subscriptions") == queries(api, "/subscriptions?limit=1")
    assert api.call("DELETE", path)["status"] == "active"
    assert api.refusal("DELETE", path) == "409 not_paused"
    story.tick()
    assert anna.charges == ["02-05 ok"]


def test_the_balance_pays_one_off_invoices_and_its_ledger_adds_up(api, story):
    anna = story.customer()

    def sale(collection, amount):
        lines = [{"description": "Setup", "amount": amount, "vat": 22}, {"description": "Tip", "amount": "8"}]
        return {"customer": "c1", "collection": collection, "lines": lines}

    top_up = api.create("/customers/c1/top-ups", {"amount": "500"})
    assert top_up["pay_url"] == anna.invoices[0].pay_url
    assert api.refusal("POST", "/invoices", sale("balance", 122)) == "409 insufficient_balance"
    anna.pay()
    assert api.create("/customers/c1/credit", {"amount": 100, "reason": "Sorry"})["credit"] == "600.00"
    sold = api.create("/invoices", sale("balance", 122))
    assert (sold["status"], sold["total"], sold["vat"], sold["subscription"]) == (
        "paid",
        "130.00",
        "22.00",
        None,
    )
    assert [(line["vat_rate"], line["vat"]) for line in sold["lines"]] == [("22", "22.00"), ("none", "0.00")]
    assert api.get(f"/invoices/{sold['number']}") == sold

    first = api.get("/customers/c1/balance?limit=3")
    ledger = first["items"] + api.items(f"/customers/c1/balance?after={first['next']}")
    assert (first["credit"], first["available"]) == ("470.00", "470.00")
    assert [(one["kind"], one["amount"]) for one in ledger] == [
        ("top_up", "500.00"),
        ("credit", "100.00"),
        ("spent", "-100.00"),
        ("spent", "-30.00"),
    ]

    anna.save_card("ok")
    assert api.create("/invoices", sale("card", 562))["balance"] == "100.00"
    story.tick()
    assert [charge["amount"] for charge in api.items("/sandbox/charges")] == ["100.00"]
    assert api.refusal("POST", "/customers/c1/credit", {"amount": 0, "reason": "None"}) == "422 bad_amount"


def test_a_checkout_link_is_made_again_with_the_code_of_an_unpaid_sign_up(api, story):
    anna, body = story.customer(), {"plan": "pro", "promo_code": "once"}
    api.create("/promo-codes", {"code": "once", "percent": 10, "max_uses": 1})
    anna.subscribe("pro", "link", promo_code="once")
    api.post("/customers/c1/checkout", body)
    assert api.get("/promo-codes/once")["uses"] == 1
    assert anna.pay().amount == 90000
    assert api.refusal("POST", "/customers/c1/checkout", body) == "422 bad_promo_code"


def test_a_new_fallback_plan_reaches_those_who_are_suspended(api, story):
    anna = story.customer()
    with anna.acting() as account:
        plan = Plan.objects.get(code="pro")
        signup.adopt(account, plan, paid_until=day("01-20"), status="suspended", collection="link")
        policies.assign(account, policies.by_code("three-strikes"))
    story.tick()
    api.create("/plans", {"code": "free", "name": "Free", "price": 0, "interval": "month"})
    story.tick(whole_beat=False)
    assert api.get("/customers/c1/access")["effective_plan"] == "free"
    api.call("PATCH", "/plans/free", {"code": "basic"})
    story.tick(whole_beat=False)
    assert api.get("/customers/c1/access")["effective_plan"] is None


def test_the_link_beside_a_closing_day_pays_the_debt_that_access_rests_on(api, story):
    anna = story.subscriber("link", paid_until="02-10")
    lines = [{"description": "Report", "amount": 100}]
    one_off = api.post("/invoices", {"customer": "c1", "collection": "link", "lines": lines}, status=201)
    story.jump_to("02-10")
    story.run_to("02-11")
    access = api.get("/customers/c1/access")
    assert access["grace_ends_on"]
    assert access["pay_url"] == anna.invoices[1].pay_url
    anna.pay(invoice=anna.invoices[1])
    assert api.get("/customers/c1/access")["pay_url"] == one_off["pay_url"]


def test_an_invoice_that_was_written_off_is_listed_as_void(api, story):
    anna, lines = story.customer(), [{"description": "Report", "amount": 100}]
    api.post("/invoices", {"customer": "c1", "collection": "link", "lines": lines}, status=201)
    on_invoice(anna, corrections.write_off, anna.invoices[0], "hopeless")
    assert [one["written_off"] for one in api.items("/invoices?status=void")] == ["100.00"]


def test_a_top_up_is_not_given_again_with_details_that_were_corrected(api, story):
    story.customer()
    first = api.post("/customers/c1/top-ups", {"amount": 500}, status=201)
    api.call("PATCH", "/customers/c1", {"name": "Anna Petrova"})
    second = api.post("/customers/c1/top-ups", {"amount": 500}, status=201)
    assert first["number"] != second["number"]
    assert api.post("/customers/c1/top-ups", {"amount": 500}, status=201) == second


def test_a_checkout_link_is_refused_for_a_plan_in_another_currency(api, story):
    story.plan("abroad", 10, currency="USD")
    anna = story.customer()
    api.post("/customers/c1/checkout", {"plan": "abroad"})
    anna.subscribe("pro", "link")
    assert api.refusal("POST", "/customers/c1/checkout", {"plan": "abroad"}).endswith(" wrong_currency")
