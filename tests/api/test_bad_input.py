import json
import re

import pytest

from tests.story import everything_stored

# As JSON text, since some of these have no Python value that would be written this way.
NEVER_VALID = [r'"a\u0000b"', r'"\ud800"', "NaN", "-Infinity", "1e99999999999999999999", "9" * 5000]
ODD = [
    *(
        "null",
        "true",
        "0",
        "-1",
        "1.005",
        "1e400",
        "1e-400",
        "0e999999",
        "9" * 30,
        "40000",
        "[]",
        "{}",
        "[null]",
    ),
    *('""', '" "', r'"a\nb"', '"NaN"', '"1.005"', '"١٢"', '"9999-12-31"', '"0001-01-01"', '"2027-02-30"'),
    *(f'"{"я" * 600}"', f'["{"я" * 600}"]', '{"a": 1e400}', '"http://["', '"%(x)s"', '[{"number": null}]'),
]
BODIES = {
    "PUT /seller": {"name": "A", "inn": "1234567894", "kpp": "", "email": "", "bank_accounts": []},
    "POST /plans": {
        **{"code": "x", "name": "X", "price": "1.00", "interval": "year", "interval_count": 1},
        **{"currency": "RUB", "vat": "22", "trial_days": 0, "features": []},
    },
    "POST /customers": {
        **{"id": "x", "name": "X", "email": "x@example.com", "kind": "person", "inn": ""},
        **{"language": "en", "currency": "RUB", "extra_emails": []},
    },
    "PATCH /customers/c1": {
        "name": "X",
        "kind": "person",
        "language": "en",
        "address": "",
        "extra_emails": [],
    },
    "POST /customers/c1/checkout": {"plan": "pro", "quantity": 1},
    "POST /subscriptions": {
        **{"customer": "c1", "plan": "start", "collection": "link", "policy": "consumer"},
        **{"quantity": 1, "paid_until": "2027-03-01"},
    },
    "POST /subscriptions/ID/change": {"plan": "start", "quantity": 2, "when": "now", "preview": True},
    "POST /invoices/10001/payments": {"amount": "1.00", "reference": "r", "date": "2027-02-01"},
    "POST /webhooks": {"url": "http://127.0.0.1/hooks", "event_types": []},
}


def with_field(body, name, text):
    return json.dumps({**body, name: "HERE"}).replace('"HERE"', text)


@pytest.mark.parametrize("call", BODIES)
def test_no_value_in_any_field_causes_a_server_error(api, story, call):
    subscription = story.subscriber("transfer", paid_until=None).subscription
    method, path = call.replace("ID", str(subscription.id)).split()
    body, before = BODIES[call], everything_stored()
    for name in body:
        for text in NEVER_VALID:
            assert api.refusal(method, path, with_field(body, name, text))[:3] in ("400", "422"), (name, text)
    assert api.refusal(method, path, {**body, "colour": "red"}) == "422 invalid_request"
    assert everything_stored() == before

    assert api.send(method, path, body).status_code in (200, 201)
    for name in body:
        for text in ODD:
            response = api.send(method, path, with_field(body, name, text))
            assert response.status_code in (200, 201) or response.json()["code"], (name, text)


@pytest.mark.parametrize(
    "price", ["1.005", '"1.005"', '"-1"', "-1", '"1e3"', '"1,50"', "true", "10000000000"]
)
def test_an_inexact_or_impossible_amount_is_refused(api, price):
    error = api.post("/plans", with_field(BODIES["POST /plans"], "price", price), status=422)
    assert list(error["fields"]) == ["price"]


@pytest.mark.parametrize("name", ["A\nB", "A\r\nBcc: x@example.com", "A\u2028B", "  ", "я" * 301])
def test_a_name_is_one_line_of_limited_length(api, name):
    assert list(
        api.post("/customers", {**BODIES["POST /customers"], "name": name}, status=422)["fields"]
    ) == ["name"]


@pytest.mark.parametrize(
    ("method", "path", "body", "refusal"),
    [
        ("GET", "/nowhere", None, "404 unknown_route"),
        ("POST", "", None, "404 unknown_route"),
        ("GET", "/", None, "404 unknown_route"),
        ("GET", "/plans/", None, "404 unknown_route"),
        ("GET", "/customers/a%0Ab", None, "404 unknown_route"),
        ("DELETE", "/plans", None, "405 method_not_allowed"),
        ("GET", "/customers/nobody/access", None, "404 not_found"),
        ("GET", "/subscriptions/17", None, "404 not_found"),
        ("GET", "/invoices/17", None, "404 not_found"),
        ("GET", "/customers/a%00b/access", None, "422 invalid_request"),
        ("GET", "/invoices?customer=%00", None, "422 invalid_request"),
        ("GET", "/invoices?" + "a=1&" * 2000, None, "422 invalid_request"),
        ("GET", "/invoices?limit=101", None, "422 invalid_request"),
        ("GET", "/invoices?after=x", None, "422 bad_cursor"),
        ("GET", "/invoices?after=" + "0" * 32, None, "422 bad_cursor"),
        ("GET", "/events?after=" + "9" * 30, None, "422 bad_cursor"),
        ("GET", "/events?after=-1", None, "422 bad_cursor"),
        ("POST", "/plans", "{", "400 malformed_json"),
        ("POST", "/plans", b'{"name": "\xff"}', "400 malformed_json"),
        ("POST", "/plans", "[" * 30_000, "400 malformed_json"),
        ("POST", "/plans", "[" * 50 + "]" * 50, "422 invalid_request"),
        ("POST", "/plans", "[]", "422 invalid_request"),
        ("POST", "/plans", "", "422 invalid_request"),
        ("POST", "/plans", r'{"\ud800": 1}', "422 invalid_request"),
        ("POST", "/plans", " " * 70_000, "413 body_too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_error_is_json_with_a_code(api, method, path, body, refusal):
    assert api.refusal(method, path, body, {"Idempotency-Key": "1"}) == refusal


@pytest.mark.parametrize(
    ("asked", "russian"), [("", False), ("de", False), ("ru-RU,en;q=0.8", True), ("en,ru", False)]
)
def test_messages_are_in_english_unless_russian_is_asked_for(api, asked, russian):
    error = api.get("/nowhere", status=404, headers={"Accept-Language": asked})
    assert bool(re.search("[а-я]", error["message"])) == russian


def test_the_openapi_page_loads_nothing_from_outside(db, client):
    assets = re.findall(r'(?:src|href)="([^"]+)"', client.get("/api/v1/docs").text)
    assert any(asset.endswith(".js") for asset in assets)
    for asset in assets:
        assert asset.startswith("/static/")
        response = client.get(asset)
        assert (response.status_code, bool(response.getvalue())) == (200, True)
    assert "/api/v1/customers/{id}/access" in client.get("/api/v1/openapi.json").json()["paths"]
