from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.histories.bugs import BUGS
from tests.histories.machine import History
from tests.support.variants import examples

QUICK = examples(3, long=8)


def search(config, on_begin=lambda: None):
    """Shrinking is left out: it would replay a slow history hundreds of times."""

    @seed(config.getoption("hypothesis_seed") or 0)
    def begin():
        on_begin()
        return History()

    limits = settings(
        max_examples=config.getoption("histories") or QUICK,
        stateful_step_count=30,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(begin, settings=limits)


def play(script):
    history = History()
    history.begin([(("card", "three-strikes"), "pro", ["insufficient_funds"])])
    script(history)
    history.promises_are_kept()


def test_random_histories_keep_the_promises(pytestconfig):
    search(pytestconfig)


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_breaks_a_history_that_is_sound_without_it(name, monkeypatch):
    play(BUGS[name].shown_by)
    BUGS[name].put_in(monkeypatch)
    with pytest.raises(AssertionError, match=BUGS[name].complaint):
        play(BUGS[name].shown_by)


@pytest.mark.parametrize("name", BUGS)
def test_the_long_search_finds_a_bug_unaided(name, monkeypatch, pytestconfig):
    if not pytestconfig.getoption("histories"):
        pytest.skip("give --histories")
    BUGS[name].put_in(monkeypatch)
    begun = count()
    with pytest.raises(AssertionError, match=BUGS[name].complaint):
        search(pytestconfig, begun.__next__)
    # A failing history is played once more, to print its steps.
    print(f"{name}: found in history {next(begun) - 1}")
