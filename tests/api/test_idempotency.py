from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from api import idempotency
from api.models import StoredAnswer
from core import clock
from customers.models import Customer

ANNA = {"id": "u1", "name": "Анна", "email": "anna@example.com"}
KEY = {"Idempotency-Key": "signup-1"}


def test_a_repeat_gets_the_first_answer_even_after_things_have_changed(api):
    first = api.create("/customers", ANNA, headers=KEY)
    api.call("PATCH", "/customers/u1", {"name": "Аня"})
    repeat = api.send("POST", "/customers", dict(reversed(ANNA.items())), KEY)
    assert (repeat.status_code, repeat.json(), repeat["Idempotent-Replayed"]) == (201, first, "true")


def test_a_key_is_refused_with_another_body_or_address(api):
    api.create("/customers", ANNA, headers=KEY)
    assert api.refusal("POST", "/customers", {**ANNA, "id": "u2"}, KEY) == "409 idempotency_key_reused"
    assert api.refusal("POST", "/plans", ANNA, KEY) == "409 idempotency_key_reused"
    assert Customer.objects.count() == 1


def test_simultaneous_repeats_all_get_the_one_answer(api, story, in_thread):
    story.customer()
    body = {"customer": "c1", "plan": "pro", "collection": "link"}
    calls = [in_thread(lambda: api.create("/subscriptions", body, headers=KEY)) for _ in range(5)]
    assert [call.result() for call in calls] == api.items("/subscriptions") * 5


def test_a_request_that_dies_after_its_effect_leaves_nothing_and_can_be_repeated(api, monkeypatch):
    def lose_connection(**answer):
        assert Customer.objects.exists()
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    with monkeypatch.context() as patch:
        patch.setattr(StoredAnswer.objects, "create", lose_connection)
        with pytest.raises(OperationalError):
            api.send("POST", "/customers", ANNA, KEY)
    connection.close()
    assert not Customer.objects.exists()
    assert api.create("/customers", ANNA, headers=KEY)["id"] == "u1"


def test_a_refusal_by_the_rules_is_repeated_but_an_invalid_request_frees_its_key(api):
    assert api.refusal("POST", "/customers/u1/portal", None, {"Idempotency-Key": "2"}) == "404 not_found"
    assert api.refusal("POST", "/customers", {**ANNA, "email": "anna"}, KEY) == "422 invalid_request"
    api.create("/customers", ANNA, headers=KEY)
    assert api.refusal("POST", "/customers/u1/portal", None, {"Idempotency-Key": "2"}) == "404 not_found"


@pytest.mark.parametrize("key", ["", "k" * 256, "a\0b"])
def test_an_unusable_key_is_refused(api, key):
    assert api.refusal("POST", "/customers", ANNA, {"Idempotency-Key": key}) == "422 invalid_request"


def test_answers_are_forgotten_after_thirty_days(api):
    for age in (29, 31):
        api.create("/customers", {**ANNA, "id": age}, headers={"Idempotency-Key": str(age)})
        StoredAnswer.objects.filter(key=age).update(stored_at=timezone.now() - timedelta(days=age))
    assert idempotency.forget_old_answers(clock.now()) == 1
    assert StoredAnswer.objects.get().key == "29"
