import pytest
from django.core.management import call_command

from api import keys
from api.models import ApiKey
from api.urls import api as definition
from tests.story import everything_stored
from tests.support.api import Api


def every_call():
    for path, operations in definition.get_openapi_schema(path_prefix="/")["paths"].items():
        for method in operations:
            yield method.upper(), path.replace("{", "").replace("}", "")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic eDp5", "Bearer ключ"])
def test_no_call_answers_without_a_valid_key(api, header):
    refusals = {api.refusal(*call, headers={"Authorization": header}) for call in every_call()}
    assert refusals == {"401 unauthorized"}


def test_a_read_only_key_reads_and_never_writes(reader):
    assert len(reader.items("/plans")) == 2
    assert {reader.refusal(*call) for call in every_call() if call[0] != "GET"} == {"403 read_only_key"}


def test_a_revoked_key_stops_at_once(api):
    api.get("/plans")
    keys.revoke(ApiKey.objects.get())
    assert api.refusal("GET", "/plans") == "401 unauthorized"


def test_the_command_prints_a_secret_that_is_not_stored(db, capsys):
    call_command("create_api_key", "site", "--read-only")
    secret = capsys.readouterr().out.strip()
    assert Api(secret).items("/plans") == []
    assert ApiKey.objects.get(name="site").read_only
    assert secret not in str(everything_stored())
