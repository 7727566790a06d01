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


def test_the_example_sells_an_add_on_and_usage_with_a_code_and_loads_again_unchanged(story, catalogue):
    run("load_catalogue", EXAMPLES / "catalogue.toml")
    assert run("load_catalogue", EXAMPLES / "catalogue.toml") == "Everything is as the file says.\n"
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("solo", "card", paid_until="02-03", add_ons={"more-projects": 1}, promo_code="welcome")
    anna.use(110_000, meter="api-calls")
    story.run_to("02-03")
    assert [line.amount / 100 for line in anna.invoices[0].lines.order_by("pk")] == [792, 232, 4700]
    text = """
        plans.solo.usage = [{ meter = "api-calls", included = 10000, tiers = [{ unit_price = 0.01 }] }]
        promo_codes.Welcome = { percent = "", amount = 99.50, plans = [] }
    """
    assert run(*catalogue(text)).splitlines() == [
        "plans.solo: changed usage.",
        "promo_codes.Welcome: changed percent, amount, plans.",
    ]
    text = """
        meters.api-calls.aggregation = "max"
        [plans]
        solo.usage = [{ meter = "api-calls", tiers = [{ unit_price = 1 }] }]
        more-projects.kind = "base"
        start.usage = [{ meter = "nothing", tiers = [{ unit_price = 1 }] }]
        pro.usage = [{ meter = "api-calls", tiers = [{ up_to = 5, unit_price = 1 }] }]
        [promo_codes]
        both = { percent = 5, amount = 5 }
        extra = { percent = 5, plans = ["more-projects"] }
        dollars = { amount = 5, currency = "USD", plans = ["solo"] }
        twice.percent = 5
        TWICE.percent = 6
    """
    assert [error.split(":")[0] for error in refused(*catalogue(text)).splitlines()[:-1]] == [
        "promo_codes.TWICE",
        "meters.api-calls.aggregation",
        "plans.solo.usage",
        "plans.more-projects.kind",
        "plans.start.usage",
        "plans.pro.usage",
        "promo_codes.both",
        "promo_codes.extra.plans",
        "promo_codes.dollars.plans",
    ]
