import pytest

from tests.histories.bugs import BUGS
from tests.histories.machine import History
from tests.histories.search import search
from tests.support.variants import examples

pytestmark = pytest.mark.usefixtures("watched_world")


def play(script):
    history = History()
    history.begin([(("card", "three-strikes"), "pro", ["insufficient_funds"])])
    script(history)
    history.check()


def test_random_histories_keep_the_promises_and_bill_the_right_amounts(seeds):
    histories = search(History, History, seeds(examples(3, long=8)))
    assert sum(history.accepted.total() for history in histories)


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_breaks_a_history_that_is_sound_without_it(name, monkeypatch):
    play(BUGS[name].shown_by)
    BUGS[name].put_in(monkeypatch)
    with pytest.raises(AssertionError, match=BUGS[name].complaint):
        play(BUGS[name].shown_by)


@pytest.mark.parametrize("name", BUGS)
def test_the_long_search_finds_a_bug_unaided(name, monkeypatch, pytestconfig, seeds):
    if not pytestconfig.getoption("histories"):
        pytest.skip("give --histories")
    BUGS[name].put_in(monkeypatch)
    with pytest.raises(AssertionError, match=BUGS[name].complaint) as failure:
        list(search(History, History, seeds(0)))
    print(name, failure.value.__notes__[0].splitlines()[0])
