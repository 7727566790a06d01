import base64
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.core.management import call_command
from django.db.models import F
from django.test import Client
from django_otp.oath import totp
from django_otp.plugins.otp_totp.models import TOTPDevice

from tests.support.factories import UserFactory

PASSWORD = "long enough to pass"


@pytest.fixture
def anna(db):
    return UserFactory(username="anna", is_superuser=True, password=PASSWORD)


def log_in(password=PASSWORD, address="127.0.0.1"):
    client = Client(REMOTE_ADDR=address, headers={"accept-language": "en"})
    return client, client.post("/admin/login/", {"username": "anna", "password": password}, follow=True)


def enter_code(client, key, drift=0, onward="/admin/"):
    return client.post(f"/admin/second-step/?next={onward}", {"code": f"{totp(key, drift=drift):06}"})


def enrol():
    client, _page = log_in()
    key = base64.b32decode(client.get("/admin/second-step/").context["secret"])
    assert enter_code(client, key, onward="//elsewhere.example/").url == "/admin/"
    return key


def test_five_wrong_passwords_lock_that_address_out_for_a_while(anna):
    for _ in range(5):
        log_in("wrong")
    client, refusal = log_in()
    assert (refusal.status_code, "Too many failed logins" in refusal.text) == (429, True)
    assert client.get("/admin/").status_code == 302
    assert log_in(address="127.0.0.2")[0].get("/admin/").status_code == 200
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert log_in()[0].get("/admin/").status_code == 200


def test_where_a_code_is_required_nothing_opens_before_an_app_is_set_up(anna, settings):
    settings.BILLING_REQUIRE_TOTP = True
    client, page = log_in()
    assert "Scan this" in page.text
    for address in ("/admin/", "/admin/customers/customer/", "/admin/password_change/"):
        assert client.post(address).url.startswith("/admin/second-step/")
    assert enter_code(client, base64.b32decode(page.context["secret"])).url == "/admin/"
    assert client.get("/admin/").status_code == 200


def test_once_set_up_the_code_is_always_asked_for_and_the_key_is_never_shown_again(anna):
    key = enrol()
    client, page = log_in()
    assert (page.request["PATH_INFO"], "Scan this" in page.text) == ("/admin/second-step/", False)
    assert enter_code(client, key, drift=1).status_code == 302
    assert client.get("/admin/").status_code == 200


def test_a_code_works_once_and_guesses_are_slowed(anna):
    key = enrol()
    client, _page = log_in()
    assert "already used" in enter_code(client, key, drift=-1).text
    TOTPDevice.objects.update(throttling_failure_count=10)
    assert "Too many wrong codes" in enter_code(client, key, drift=1).text
    assert client.get("/admin/").status_code == 302


def test_a_lost_phone_is_put_right_by_the_operator_and_not_by_a_lesser_administrator(anna, boss):
    enrol()
    assert boss.do("reset-login", anna).status_code == 403
    assert log_in()[0].get("/admin/").status_code == 302
    call_command("reset_login", "anna")
    assert log_in()[0].get("/admin/").status_code == 200


def test_a_script_name_from_the_request_neither_skips_the_code_nor_moves_the_site(anna):
    enrol()
    client, _page = log_in()
    answer = client.get("/admin/customers/customer/", SCRIPT_NAME="/x")
    assert answer.status_code == 302
    assert answer.url == "/admin/second-step/?next=%2Fadmin%2Fcustomers%2Fcustomer%2F"
