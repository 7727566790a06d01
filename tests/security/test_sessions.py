import pytest
from django.contrib.auth.models import User
from django.test import Client

from tests.support.commands import run


def is_in(browser):
    return browser.get("/admin/").status_code == 200


@pytest.mark.parametrize(
    ("shut", "reopen"), [({"is_active": ""}, {"is_active": "on"}), ({"roles": []}, {"roles": ["manager"]})]
)
def test_a_colleague_who_was_shut_out_and_let_back_must_log_in_again(boss, staff, shut, reopen):
    olga = staff("manager")
    boss.do("edit-user", olga.user, first_name="Olga")
    assert is_in(olga)
    for change in (shut, reopen):
        assert boss.do("edit-user", olga.user, **change).status_code == 302
    assert (is_in(olga), is_in(boss)) == (False, True)
    olga.force_login(User.objects.get(pk=olga.user.pk))
    assert is_in(olga)


@pytest.mark.parametrize("right", ["is_active", "is_staff", "is_superuser"])
def test_sessions_end_also_when_a_right_is_taken_away_outside_the_admin(staff, right):
    root = staff("superuser")
    assert is_in(root)
    User.objects.update(**{right: False})
    User.objects.update(**{right: True})
    assert not is_in(root)


def test_resetting_the_login_protection_logs_out_the_lost_phone(boss, staff):
    olga, pavel = staff("manager"), staff("accountant")
    boss.do("reset-login", olga.user)
    assert (is_in(olga), is_in(pavel)) == (False, True)
    run("reset_login", pavel.user.username)
    assert (is_in(pavel), is_in(boss)) == (False, True)


def test_a_cookie_that_was_logged_out_is_dead(boss):
    copied = Client()
    copied.cookies["sessionid"] = boss.cookies["sessionid"].value
    assert is_in(copied)
    boss.post("/admin/logout/")
    assert not is_in(copied)
