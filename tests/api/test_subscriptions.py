import pytest

NEW = {"customer": "c1", "plan": "pro", "collection": "transfer"}


def test_a_new_subscription_is_pending_until_its_invoice_is_paid(api, story):
    story.customer()
    created = api.create("/subscriptions", {**NEW, "quantity": 2})
    (invoice,) = api.items("/invoices?customer=c1")
    assert (created["status"], created["access"], created["pay_url"]) == (
        "pending",
        "none",
        invoice["pay_url"],
    )
    assert (invoice["number"], invoice["status"], invoice["total"]) == ("10001", "open", "2000.00")

    api.create("/invoices/10001/payments", {"amount": "500.00", "reference": "order 1"})
    assert api.get("/invoices/10001")["balance"] == "1500.00"
    api.create("/invoices/10001/payments", {"amount": "1600", "reference": "order 2", "date": "2027-02-01"})

    paid = api.get(f"/subscriptions/{created['id']}")
    assert (paid["status"], paid["paid_until"], paid["pay_url"]) == ("active", "2027-03-01", None)
    assert api.items("/subscriptions?customer=c1") == [paid]
    assert [(p["amount"], p["refunded"]) for p in api.items("/payments?customer=c1")] == [
        ("500.00", "0.00"),
        ("1600.00", "0.00"),
    ]
    assert api.get("/customers/c1")["credit"] == "100.00"
    assert api.items("/invoices?status=open") == []


def test_the_policy_given_decides_the_day_access_closes(api, story):
    story.customer()
    body = {**NEW, "collection": "link", "policy": "three-strikes", "paid_until": "2027-02-02"}
    created = api.create("/subscriptions", body)
    story.run_to("02-02")
    late = api.get(f"/subscriptions/{created['id']}")
    assert (late["status"], late["status_reason"], late["grace_ends_on"]) == (
        "past_due",
        "dunning",
        "2027-02-04",
    )


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"customer": "nobody"}, "422 unknown_customer"),
        ({"plan": "gold"}, "422 unknown_plan"),
        ({"policy": "gentle"}, "422 unknown_policy"),
        ({"collection": "cash"}, "422 invalid_request"),
        ({"paid_until": "9999-12-31"}, "422 bad_terms"),
    ],
)
def test_a_refused_subscription_leaves_nothing_behind(api, story, change, refusal):
    story.customer()
    assert api.refusal("POST", "/subscriptions", NEW | change) == refusal
    assert api.items("/subscriptions") == api.items("/invoices") == api.items("/events") == []


def test_simultaneous_requests_make_one_subscription_and_one_payment(api, story, in_thread):
    story.customer()
    calls = [in_thread(lambda: api.send("POST", "/subscriptions", NEW)) for _ in range(3)]
    assert sorted(call.result().status_code for call in calls) == [201, 409, 409]
    transfer = {"amount": "1000.00", "reference": "order 1"}
    calls = [in_thread(lambda: api.send("POST", "/invoices/10001/payments", transfer)) for _ in range(3)]
    assert sorted(call.result().status_code for call in calls) == [200, 200, 201]
    assert len(api.items("/payments")) == 1


def test_a_filter_shows_only_that_customer(api, story):
    for _ in range(2):
        story.subscriber("transfer", paid_until=None).pay()
    for resource in ("subscriptions", "invoices", "payments"):
        assert [item["customer"] for item in api.items(f"/{resource}")] == ["c1", "c2"]
        assert [item["customer"] for item in api.items(f"/{resource}?customer=c2")] == ["c2"]
        assert api.items(f"/{resource}?customer=") == []
        assert api.refusal("GET", f"/{resource}?customer_id=c2") == "422 invalid_request"


def test_a_cancellation_can_be_undone_until_it_takes_effect(api, story):
    path = f"/subscriptions/{story.subscriber('link').subscription.id}"
    cancelled = api.post(f"{path}/cancel")
    assert (cancelled["status"], cancelled["cancel_on"]) == ("active", "2027-03-01")
    assert api.post(f"{path}/resume", {})["cancel_on"] is None
    assert api.refusal("POST", f"{path}/cancel", {"at_once": True}) == "422 invalid_request"
    api.post(f"{path}/cancel")
    story.run_to("03-01")
    assert api.refusal("POST", f"{path}/resume") == "409 subscription_cancelled"


def test_the_preview_of_an_upgrade_changes_nothing_and_equals_its_invoice(api, story):
    path = f"/subscriptions/{story.subscriber('card', plan='start', card=['ok']).subscription.id}"
    story.run_to("02-15")
    preview = api.post(f"{path}/change", {"plan": "pro", "preview": True})
    assert ([line["amount"] for line in preview["lines"]], preview["total"]) == (
        ["-250.00", "500.00"],
        "250.00",
    )
    assert api.items("/invoices") == []

    changed = api.post(f"{path}/change", {"plan": "pro"})
    assert (changed["lines"], changed["invoice"]["total"]) == (preview["lines"], "250.00")
    assert (changed["plan"], changed["change_awaiting_payment"]["plan"]) == ("start", "pro")
    story.tick()
    assert api.get(path)["plan"] == "pro"


def test_a_downgrade_waits_for_the_next_period_and_can_be_undone(api, story):
    path = f"/subscriptions/{story.subscriber('link').subscription.id}"
    changed = api.post(f"{path}/change", {"plan": "start", "when": "now"})
    assert (changed["when"], changed["plan"], changed["total"]) == ("next_period", "pro", "0.00")
    assert api.get(path)["planned_change"] == {
        "plan": "start",
        "quantity": 1,
        "price": "500.00",
        "add_ons": [],
        "effective_date": "2027-03-01",
    }
    assert api.call("DELETE", f"{path}/change")["planned_change"] is None
    assert api.refusal("DELETE", f"{path}/change") == "409 no_planned_change"
    assert api.post(f"{path}/change", {"quantity": 5, "when": "next_period"})["invoice"] is None
