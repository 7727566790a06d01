"""How much of a slow gateway's capacity is used, by one worker and by two."""

from benchmarks import renewals, workers
from benchmarks.lab import Lab, report

COUNT = 2000
CALL_SECONDS = 0.3
CALLS = 30
CALLS_EACH = 16
SHIPPED_PROCESSES = 8


def run(lab: Lab) -> None:
    renewals.prepare(lab, "due", lab.size(COUNT))
    rate, possible = _rate(lab, count=1, processes=SHIPPED_PROCESSES, calls_each=CALLS), CALLS / CALL_SECONDS
    figure = f"{rate:.0f} renewals a second of {possible:.0f} possible"
    report(f"{CALLS} calls at once", figure, "at least 80%", rate >= 0.8 * possible)

    one, two = (_rate(lab, count=count, processes=1, calls_each=CALLS_EACH) for count in (1, 2))
    figure = f"{two:.0f} a second against {one:.0f}: {two / one:.2f} times"
    report(f"Two workers against one, {CALLS_EACH} calls each", figure, "at least 1.6", two / one >= 1.6)


def _rate(lab: Lab, *, count: int, processes: int, calls_each: int) -> float:
    return workers.renew(
        lab,
        "due",
        workers=count,
        processes=processes,
        BENCHMARK_CALL_SECONDS=CALL_SECONDS,
        BENCHMARK_CALLS=count * calls_each,
        BILLING_CALLS_PER_PROCESS=calls_each,
    ).rate
