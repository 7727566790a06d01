import pytest

from api.models import StoredAnswer
from tests.support.refunds import credit_notes, refunds_of


def url(sale):
    return f"/payments/{sale.payment.id}/refunds"


def test_a_refund_is_done_by_the_time_the_call_answers(api, sandbox_sale):
    made = api.create(url(sandbox_sale), {"amount": "300.00"})
    assert (made["amount"], made["status"], made["method"]) == ("300.00", "succeeded", "gateway")
    assert [payment["refunded"] for payment in api.items("/payments?customer=c1")] == ["300.00"]
    assert (api.items(url(sandbox_sale)), sandbox_sale.books()) == ([made], (300, 300))
    api.create(url(sandbox_sale), {"amount": "700", "end_access": True})
    assert api.get("/customers/c1/access")["access"] == "none"


def test_a_key_refunds_once_even_if_its_answer_was_never_stored(api, sandbox_sale):
    key = {"Idempotency-Key": "k1"}
    first = api.create(url(sandbox_sale), {"amount": "300"}, headers=key)
    assert api.create(url(sandbox_sale), {"amount": "300"}, headers=key) == first
    StoredAnswer.objects.all().delete()
    assert api.create(url(sandbox_sale), {"amount": "300"}, headers=key) == first
    assert sandbox_sale.books() == (300, 300)


def test_simultaneous_calls_never_refund_more_than_the_payment(api, sandbox_sale, in_thread):
    calls = [in_thread(lambda: api.send("POST", url(sandbox_sale), {"amount": "600"})) for _ in range(4)]
    assert sorted(call.result().status_code for call in calls) == [201, 409, 409, 409]
    assert sandbox_sale.books() == (600, 600)


def test_a_refusal_and_a_missing_answer_are_told_apart(api, story, sandbox_sale):
    sandbox_sale.gateway.fail_next("refused", on="refund")
    assert api.refusal("POST", url(sandbox_sale), {"amount": "300"}) == "409 refund_failed"
    sandbox_sale.gateway.fail_next("lost_reply", on="refund")
    assert api.post(url(sandbox_sale), {"amount": "300"}, status=202)["status"] == "pending"
    assert api.refusal("POST", url(sandbox_sale), {"amount": "1"}) == "409 refund_under_way"
    story.run_to("03-01 12:05")
    assert [each["status"] for each in api.items(url(sandbox_sale))] == ["failed", "succeeded"]


def test_bad_requests_refund_nothing(api, reader, sandbox_sale):
    for body, answer in [
        ({"amount": "1000.01"}, "409 amount_too_large"),
        ({"amount": "0"}, "422 bad_refund"),
        ({"amount": "-5"}, "422 invalid_request"),
        ({"amount": "1.005"}, "422 invalid_request"),
        ({"amount": "1", "reason": "x" * 301}, "422 bad_refund"),
        ({}, "422 invalid_request"),
    ]:
        assert api.refusal("POST", url(sandbox_sale), body) == answer, body
    assert api.refusal("POST", "/payments/nothing/refunds", {"amount": "1"}) == "404 not_found"
    assert reader.refusal("POST", url(sandbox_sale), {"amount": "1"}) == "403 read_only_key"
    assert refunds_of(sandbox_sale.payer) == []


@pytest.mark.parametrize(("more", "tasks"), [({}, ["refund.to_transfer"]), ({"reference": "order 7"}, [])])
def test_money_that_came_by_transfer_is_booked_as_refunded_by_transfer(api, story, more, tasks):
    payer = story.subscriber("transfer", kind="company")
    story.run_to("02-20")
    payment = payer.pay()
    assert api.create(f"/payments/{payment.id}/refunds", {"amount": "250", **more})["method"] == "transfer"
    assert (api.get(f"/payments/{payment.id}")["refunded"], credit_notes(payer)) == ("250.00", ["250.00"])
    assert payer.tasks == tasks


def test_the_product_posts_usage_notes(api, story):
    story.customer("org/7")
    api.create("/customers/org/7/activity", {"text": "Signed in", "ip": "2001:DB8::1"})
    api.create("/customers/org/7/activity", {"text": "Exported", "at": "2027-01-20T10:00:00+03:00"})
    for bad in [
        {"text": ""},
        {"text": "x" * 501},
        {"text": "x", "ip": "nowhere"},
        {"text": "x", "at": "2027-01-20T10:00:00"},
        {"text": "x", "at": "2028-01-20T10:00:00Z"},
        {"text": "x", "at": 5},
    ]:
        assert api.refusal("POST", "/customers/org/7/activity", bad) == "422 invalid_request", bad
    notes = api.items("/customers/org/7/activity")
    assert [(note["text"], note["ip"]) for note in notes] == [("Exported", ""), ("Signed in", "2001:db8::1")]
