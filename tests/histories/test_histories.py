from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.histories.machine import History


def search(config, histories):
    """Shrinking is left out: it would replay a slow history hundreds of times."""

    @seed(config.getoption("hypothesis_seed") or 0)
    def begin():
        return History()

    limits = settings(
        max_examples=histories,
        stateful_step_count=30,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(begin, settings=limits)


def test_random_histories_keep_the_promises(pytestconfig):
    search(pytestconfig, pytestconfig.getoption("histories") or 8)
