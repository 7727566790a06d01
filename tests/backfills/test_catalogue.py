import pytest

from dunning.models import PolicyVersion
from subscriptions.models import Plan
from tests.support.commands import EXAMPLES, refused, run


@pytest.fixture
def catalogue(story, tmp_path):
    def command_for(text, encoding="utf-8"):
        (path := tmp_path / "catalogue.toml").write_text(text, encoding)
        return "load_catalogue", path

    return command_for


def test_the_example_gives_plans_and_a_policy_that_dunning_follows(story):
    run("load_catalogue", EXAMPLES / "catalogue.toml")
    yearly = Plan.objects.get(code="team-yearly")
    assert (yearly.name, yearly.price, yearly.vat, yearly.interval) == ("Команда, год", 2390050, "22", "year")
    debtor = story.subscriber("link")
    story.run_to("03-15")
    assert debtor.letters[-2:] == ["03-12 final_warning", "03-15 suspended"]


def test_an_edit_changes_only_what_it_names(story, catalogue):
    subscriber = story.subscriber("link", external_id="a")
    text = '[plans.pro]\nprice = 1200\n[policies.consumer]\nsuspend_day = 9\n[customers]\na = "business"'
    assert run(*catalogue(text)).splitlines() == [
        "policies.consumer: version 2 published.",
        "plans.pro: changed price.",
        "customers.a: assigned the policy business.",
    ]
    old, new = PolicyVersion.objects.filter(policy__code="consumer").order_by("number")
    assert (old.suspend_day, new.suspend_day, new.notice_days) == (7, 9, old.notice_days)
    assert (Plan.objects.get(code="pro").features, subscriber.subscription.price) == (["export"], 100000)
    assert run(*catalogue(text)) == "Everything is as the file says.\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251"])
def test_a_file_saved_on_windows_reads_the_same(catalogue, encoding):
    run(*catalogue('[plans.pro]\r\nname = "Профессиональный"\r\n', encoding))
    assert Plan.objects.get(code="pro").name == "Профессиональный"


def test_every_error_is_listed_and_nothing_is_loaded(story, catalogue):
    story.subscriber("link")
    text = """
        [plans]
        fine = { name = "Fine", price = 1 }
        typo = { name = "T", prise = 1 }
        free = { name = "No price" }
        tiny = { name = "T", price = 0.001 }
        endless = { name = "E", price = nan }
        half = { name = "H", price = 1, trial_days = 1.5 }
        nul = { name = "a\\u0000b", price = 1 }
        dated = { name = "D", price = 1, features = { until = 2027-01-01 } }
        pro = { interval = "year" }
        start = { policy = "nobody" }
        [policies]
        silent = { name = "S", notice_days = [], suspend_day = 5 }
        [defaults]
        cards = "consumer"
        [customers]
        stranger = "consumer"
    """
    *errors, verdict = refused(*catalogue(text)).splitlines()
    assert [error.split(":")[0] for error in errors] == [
        "policies.silent.notice_days",
        "plans.typo.prise",
        "plans.free.price",
        "plans.tiny.price",
        "plans.endless.price",
        "plans.half.trial_days",
        "plans.nul.name",
        "plans.dated.features",
        "plans.pro.interval",
        "plans.start",
        "defaults.cards",
        "customers.stranger",
    ]
    assert "Is it price?" in errors[1]
    assert verdict == "Nothing was changed. Errors: 12."


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[plans.a\n", "line 1"),
        ("[plan.a]", "Is it plans?"),
        ("[[plans]]", "must be a table"),
        ("", "is empty"),
        ('[plans.pro]\ninterval = "YEAR"', "not one of day, week, month, year"),
    ],
)
def test_a_file_of_the_wrong_shape_is_refused_with_the_cause(catalogue, text, cause):
    assert cause in refused(*catalogue(text))
