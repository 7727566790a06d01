"""How much of a slow gateway's capacity is used, while the receipts are being sent too."""

import time

from benchmarks import population, workers
from benchmarks.lab import Lab, report
from billing.engine.agenda import Agenda

COUNT = 4000
CALL_SECONDS = 0.3
CALLS = 30


def run(lab: Lab) -> None:
    count = population.card_payers(lab, "due", lab.size(COUNT))
    charging_at: list[float] = []

    def note_charges(due: Agenda) -> bool:
        if due.gateways or not charging_at:
            charging_at.append(time.perf_counter())
        return True

    with workers.started(lab, BENCHMARK_CALL_SECONDS=CALL_SECONDS, BENCHMARK_CALLS=CALLS) as shift:
        shift.work(note_charges)
    population.require_renewed()
    # The last charge was recorded before the look that followed.
    rate, possible = count / (charging_at[-1] + workers.POLL_SECONDS - charging_at[0]), CALLS / CALL_SECONDS
    figure = f"{rate:.1f} renewals a second of {possible:.0f} possible"
    report(f"{CALLS} calls at once", figure, "at least 90%", rate >= 0.9 * possible)
