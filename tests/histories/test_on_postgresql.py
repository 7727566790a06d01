import pytest

from tests.histories.bugs import BUGS
from tests.histories.machine import History
from tests.histories.search import search
from tests.histories.steering import steer
from tests.support.variants import examples, is_long, long_except

pytestmark = pytest.mark.usefixtures("watched_world")


def play(script):
    history = History()
    history.begin([(("card", "three-strikes"), "pro", ["insufficient_funds"], "all")])
    script(history)
    history.check()


def test_random_histories_keep_the_promises_and_bill_the_right_amounts(seeds, tally_of):
    tally = tally_of(History)
    search(History, steer, seeds(examples(1, long=18)), tally)
    assert tally.requests.total()


@pytest.mark.parametrize("door", long_except(["admin", "api", "portal"], "portal"))
def test_each_way_in_sells_and_pauses_as_the_reference_says(door):
    """A few random histories seldom get as far as a pause."""
    history = History()
    history.begin([(("card", None), "pro", ["ok"], "all")])
    history.changes_add_on(0, 0, "disk", 2, door=door)
    history.time_passes(1)
    history.uses_promo_code(0, 0, "SIX", door=door)
    history.reports_usage(0, [("a", "calls", "250", 0), ("b", "storage", "120", 5), ("a", "calls", "9", 0)])
    for cap in (2_000, None):
        history.sets_cap(0, 0, cap, door=door)
    history.tops_up(0, 20_000, 1, door=door)
    history.pauses(0, 0, 5, door=door)
    history.ends_pause(0, door=door)
    for days in (5, 20):
        history.pauses(0, 0, days, door=door)
    history.time_passes(24)
    history.check()
    history.ends_pause(0, door=door)
    history.time_passes(1)
    history.check()
    asked = "set-add-on use-promo-code set-cap lift-cap top-up pause-subscription call-off-pause move-pause end-pause"
    assert all(history.accepted[f"{door} {slug}".removeprefix("admin ")] for slug in asked.split())


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_breaks_a_history_that_is_sound_without_it(name, monkeypatch):
    bug = BUGS[name]
    if is_long():
        play(bug.shown_by)
    bug.put_in(monkeypatch)
    with pytest.raises(AssertionError, match=bug.complaint):
        play(bug.shown_by)


@pytest.mark.long_run
@pytest.mark.parametrize("name", BUGS)
def test_the_search_finds_a_bug_unaided(name, monkeypatch, pytestconfig, seeds):
    """With `--histories` it starts from the first history. Otherwise it skips those known to miss the bug."""
    bug = BUGS[name]
    bug.put_in(monkeypatch)
    tried = seeds(0) if pytestconfig.getoption("histories") else range(bug.first_found_in, 200)
    with pytest.raises(AssertionError, match=bug.complaint) as failure:
        search(History, steer, tried)
    print(name, failure.value.__notes__[0].splitlines()[0])


def test_a_warning_that_waits_for_its_retry_is_not_tucked_into_a_reminder():
    history = History()
    history.begin([(("link", None), "weekly", ["ok"], "all")])
    history.time_passes(98)
    history.mail_is_down(3)
    history.subscribes(0, "pro", "card", paid_days=2, policy="three-strikes")
    history.time_passes(2)
    assert history.world.mail[-1].subject.startswith("Final notice")
    assert "Pro" in history.world.mail[-1].body
