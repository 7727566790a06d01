import pytest
from django.forms import ValidationError

from backoffice.display import list_url
from backoffice.sections.catalogue.features import as_lines, read
from backoffice.site import ACTIONS
from subscriptions.models import Plan, Subscription


def test_features_are_typed_one_to_a_line():
    assert read("export\r\n\r\n reports:read ") == ["export", "reports:read"]
    typed = "export\nseats = 10 000\ndisk: 1,5\nsso = нет\nsupport = by phone\ncode = 007"
    wanted = {"export": True, "seats": 10000, "disk": 1.5, "sso": False, "support": "by phone", "code": "007"}
    assert read(typed) == wanted


@pytest.mark.parametrize("typed", ["a, b", "a =", "= 1", "a\na = 2", "{broken", "a = [NaN]", '["\\u0000"]'])
def test_what_cannot_be_read_is_refused(typed):
    with pytest.raises(ValidationError):
        read(typed)


@pytest.mark.parametrize(
    "stored",
    [["a = b"], ["a", "a"], {"a": True}, {"a": "yes", "b": "10", "c": None, "d": {"e": [1]}, "f": 1e30}],
)
def test_what_the_api_stored_survives_an_edit(stored):
    assert read(as_lines(stored)) == stored


def test_the_form_saves_them_and_lists_of_plans_name_the_interval(story, boss):
    plan = story.plan("year", 9000, name="Pro", interval="year", features={"seats": 3})
    boss.do("edit-plan", plan, features="export")
    assert Plan.objects.get(code="year").features == {"export": True}
    story.subscriber("link")
    for page in (list_url(Subscription), ACTIONS["add-promo-code"][0].url()):
        assert "9,000.00 / year" in boss.read(page)
