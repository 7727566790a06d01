import secrets
import types

import pytest
from django.test import Client

from billing_project import limits


@pytest.fixture
def three_a_minute(db, settings, monkeypatch):
    settings.BILLING_REQUESTS_A_MINUTE = dict.fromkeys(settings.BILLING_REQUESTS_A_MINUTE, 3)
    now = types.SimpleNamespace(seconds=secrets.randbelow(10**9) * 60 + 20)
    monkeypatch.setattr(limits, "time", types.SimpleNamespace(time=lambda: now.seconds))
    return now


@pytest.mark.parametrize("address", ["/pay/nothing", "/admin/login/", "/api/v1/plans", "/callbacks/sandbox"])
def test_one_address_is_refused_past_its_limit_until_the_next_minute(three_a_minute, address):
    client = Client(headers={"accept-language": "en"})
    assert 429 not in [client.get(address).status_code for _ in range(3)]
    refusal = client.get(address, headers={"x-forwarded-for": "127.0.0.9"})
    assert (refusal.status_code, refusal["Retry-After"]) == (429, "40")
    assert "Over 3 requests a minute" in refusal.text
    assert Client(REMOTE_ADDR="127.0.0.2").get(address).status_code != 429
    three_a_minute.seconds += 40
    assert client.get(address).status_code != 429


def test_the_api_refuses_in_its_own_format_and_apart_from_pages(three_a_minute, client):
    assert [client.get("/api/v1/plans") for _ in range(4)][-1].json()["code"] == "too_many_requests"
    assert client.get("/portal/sign-in").status_code == 200


def test_a_script_name_from_the_request_does_not_choose_the_limit(three_a_minute, client, settings):
    settings.BILLING_REQUESTS_A_MINUTE["api"] = 0
    assert [client.get("/admin/login/", SCRIPT_NAME="/api") for _ in range(4)][-1].status_code == 429


def test_a_path_with_no_slash_is_not_found(db, client):
    assert client.get("/", SCRIPT_NAME="/adm", PATH_INFO="in").status_code == 404


def test_pages_open_with_redis_dead(three_a_minute, client, settings):
    settings.CELERY_BROKER_URL = "redis+socket:///dev/null/unused"
    assert {client.get("/portal/sign-in").status_code for _ in range(5)} == {200}


def test_only_staff_may_send_more_than_a_form(story, client, boss):
    large = {"email": "x" * limits.PAGE_BYTES}
    for address in ("/portal/sign-in", "/pay/nothing", "/admin/login/"):
        refusal = client.post(address, large, headers={"accept-language": "en"})
        assert (refusal.status_code, "over 64 KiB" in refusal.text) == (413, True)
    assert boss.post("/admin/", large).status_code == 200
    assert boss.post("/admin/", CONTENT_LENGTH=str(limits.UPLOAD_BYTES + 1)).status_code == 413
