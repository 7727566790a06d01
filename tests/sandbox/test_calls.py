import pytest

from api import keys
from subscriptions.models import Status


@pytest.fixture
def call(story, client):
    headers = {"Authorization": f"Bearer {keys.issue('test')[1]}"}

    def send(method, path, body=None, prefix="/api/v1/sandbox"):
        return getattr(client, method)(prefix + path, body, content_type="application/json", headers=headers)

    return send


@pytest.mark.parametrize("prefix", ["/api/v1/sandbox", "/sandbox"])
def test_every_call_needs_the_key_at_both_addresses(call, client, prefix):
    reading = call("get", "/clock", prefix=prefix).json()
    assert reading == {"now": "2027-02-01T12:00:00+03:00", "follows_real_time": False}
    for method, path in (
        ("get", "/clock"),
        ("post", "/clock"),
        ("put", "/customers/c1/card"),
        ("get", "/charges"),
    ):
        assert getattr(client, method)(prefix + path).status_code == 401


def test_an_instant_with_no_offset_is_the_sellers_and_a_bare_date_is_noon(call):
    for given, meant in {
        "2027-03-01T07:30:00Z": "2027-03-01T10:30:00+03:00",
        "2027-03-02T09:59": "2027-03-02T09:59:00+03:00",
        "2027-03-03": "2027-03-03T12:00:00+03:00",
    }.items():
        assert call("post", "/clock", {"to": given}).json()["now"] == meant


def test_a_bad_move_is_refused_and_the_clock_stays(call, story):
    story.subscriber("link")
    for body, code in (
        ({"to": "tomorrow"}, "invalid_request"),
        ({"to": 20270301}, "invalid_request"),
        ({"to": "2027-03-01", "run": "perhaps"}, "invalid_request"),
        ({"to": "0001-01-01T00:00:00+14:00"}, "bad_clock_move"),
        ({"to": "9999-12-31"}, "bad_clock_move"),
        ({"to": "2027-01-31"}, "bad_clock_move"),
    ):
        refusal = call("post", "/clock", body)
        assert (refusal.status_code, refusal.json()["code"]) == (422, code)
    assert call("get", "/clock").json()["now"] == "2027-02-01T12:00:00+03:00"


def test_a_jump_runs_nothing(call, story):
    subscriber = story.subscriber("link")
    call("post", "/clock", {"to": "2027-03-05", "run": False})
    assert subscriber.invoices == []


def test_a_test_card_answers_in_turn_and_the_gateways_books_come_in_pages(call, story):
    subscriber, other = story.subscriber("card"), story.subscriber("card", card=["ok"])
    assert call("put", "/customers/c1/card", {"outcomes": ["insufficient_funds", "ok"]}).status_code == 200
    call("post", "/clock", {"to": "2027-03-03"})

    assert (subscriber.status, other.status) == (Status.ACTIVE, Status.ACTIVE)
    own = call("get", "/charges?customer=c1").json()
    assert [(charge["at"], charge["amount"], charge["succeeded"]) for charge in own["items"]] == [
        ("2027-03-01T10:00:00+03:00", "1000.00", False),
        ("2027-03-02T10:00:00+03:00", "1000.00", True),
    ]
    first = call("get", "/charges?limit=2").json()
    assert {charge["customer"] for charge in first["items"]} == {"c1", "c2"}
    assert call("get", f"/charges?after={first['next']}").json() == {"items": own["items"][1:], "next": None}


def test_unknown_outcomes_and_customers_are_refused(call, story):
    subscriber = story.customer()
    assert "lost_reply" in call("put", "/customers/c1/card", {"outcomes": ["OK!"]}).json()["message"]
    assert call("put", "/customers/c1/card", {"outcomes": []}).status_code == 422
    assert call("put", "/customers/nobody/card", {"outcomes": ["ok"]}).status_code == 404
    assert call("get", "/charges?customer=nobody").json()["items"] == []
    assert not subscriber.customer.cards.exists()
