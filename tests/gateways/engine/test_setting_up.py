import pytest
from cryptography.fernet import Fernet
from django.core.management.base import CommandError

from payments.apps import check_gateways
from payments.models import GatewayState
from tests.support.commands import refused, run

# Nothing listens there, and the system check calls nobody.
GOOD = {
    "class": "payments.gateways.yookassa.YooKassa",
    "shop_id": "1",
    "secret_key": "very-secret",
    "base_url": "http://127.0.0.1:9",
    "live": False,
}


def test_an_operator_checks_the_connection_by_button_and_by_command(till, boss, settings):
    page = boss.read("/admin/gateways/")
    assert f"http://testserver/callbacks/{till.name}" in page
    assert "Not run yet" in page
    assert boss.do("check-gateway", gateway=till.name).status_code == 302
    assert f"{till.name}: OK." in run("check_gateways")

    settings.BILLING_GATEWAYS = {till.name: till.options(**{till.fake.secret_option: "sk_live_spoilt1"})}
    boss.do("check-gateway", gateway=till.name)
    assert f"{till.name}: The check failed" in boss.read("/admin/gateways/")
    with pytest.raises(CommandError, match=till.name):
        run("check_gateways")
    error = GatewayState.objects.get().check_error
    assert error
    assert "spoilt" not in error + boss.read("/admin/gateways/")
    assert "No gateway is called 'other'" in refused("check_gateways", "other")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("shop", GOOD | {"secret": "very-secret"}, "There is no option `secret`."),
        ("shop", GOOD | {"shopid": "1"}, "There is no option `shopid`."),
        ("shop", {"class": GOOD["class"]}, "It needs `shop_id` and `secret_key`."),
        ("shop", GOOD | {"class": "payments.gateways.yukassa.YooKassa"}, "is not a gateway adapter"),
        ("shop", GOOD | {"live": "false"}, "must be true or false"),
        ("shop", GOOD | {"limits": {"concurrent_calls": 0}}, "1 or more"),
        ("shop", GOOD | {"limits": {"calls": 1}}, "There is no option `calls`."),
        ("shop", GOOD | {"receipts": {"tax": "usn"}}, "There is no option `tax`."),
        ("shop", GOOD | {"receipts": {}}, "It needs `tax_system`."),
        ("shop", GOOD | {"timeout": "very-secret"}, "could not convert"),
        ("shop", "very-secret", "must be an object"),
        ("my shop/1", GOOD, "Its name must be"),
    ],
)
def test_bad_options_fail_the_system_check_and_no_secret_is_repeated(settings, name, options, message):
    settings.BILLING_GATEWAYS = {"good": GOOD, name: options}
    [problem] = check_gateways()
    assert (problem.id, name in problem.msg, "very-secret" in problem.msg) == ("payments.E001", True, False)
    assert message in problem.msg


def test_a_gateway_in_the_other_mode_than_the_installation_is_warned_about(settings):
    settings.BILLING_GATEWAYS = {"test": GOOD, "live": GOOD | {"live": True, "receipts": False}}
    assert [problem.id for problem in check_gateways()] == ["payments.W001"]
    settings.SANDBOX = False
    assert [problem.id for problem in check_gateways()] == ["payments.W002"]


def test_a_live_russian_gateway_must_say_who_issues_receipts(settings):
    settings.SANDBOX, live = False, GOOD | {"live": True}
    said = {"own": live | {"receipts": False}, "here": live | {"receipts": {"tax_system": "osn"}}}
    settings.BILLING_GATEWAYS = {"silent": live, **said}
    assert [(problem.id, "silent" in problem.msg) for problem in check_gateways()] == [
        ("payments.E002", True)
    ]


def test_after_the_key_is_rotated_cards_are_charged_without_the_old_one(open_till, story, settings):
    till = open_till("stripe")
    till.subscriber()
    old, new = settings.BILLING_ENCRYPTION_KEYS[0], Fernet.generate_key().decode()
    settings.BILLING_ENCRYPTION_KEYS = [new]
    assert "unreadable 1" in refused("rotate_encryption_key")
    settings.BILLING_ENCRYPTION_KEYS = [new, old]
    assert "payments.Card.encrypted_token: rotated 1," in run("rotate_encryption_key")
    assert "payments.Card.encrypted_token: rotated 0, up to date 1," in run("rotate_encryption_key")
    settings.BILLING_ENCRYPTION_KEYS = [new]
    story.jump_to("03-01")
    story.tick()
    assert till.agreed_charges() == 1
