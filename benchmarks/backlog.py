"""Ten times the renewals due at once, receipts included: the time, and the worker's memory. The gateway is instant."""

from benchmarks import population, profiles, workers
from benchmarks.lab import Cost, Lab, report, report_growth, require

COUNT = 100_000
PROCESSES = 2
MOST_MEGABYTES = 300
# What still counts as flat.
MOST_GROWTH = 1.1


def run(lab: Lab) -> None:
    (few, before, small_peak), (many, large, peak), (_few, after, _peak) = (
        _renew(lab, lab.size(size)) for size in (COUNT // 10, COUNT, COUNT // 10)
    )
    report_growth(f"{many} due against {few}", large, before, after)
    report(
        "The worker's peak memory",
        f"{peak:.0f} MB against {small_peak:.0f} MB",
        f"within 10%, and under {MOST_MEGABYTES} MB",
        peak < min(small_peak * MOST_GROWTH, MOST_MEGABYTES),
    )


def _renew(lab: Lab, about: int) -> tuple[int, Cost, float]:
    count = population.card_payers(lab, "backlog", about)
    lab.heard_outside()
    with workers.started(lab, processes=PROCESSES) as shift, profiles.taken(lab, "backlog", *shift.pids):
        cost, megabytes = shift.work(), shift.peak_megabytes()
    population.require_renewed()
    require(lab.heard_outside()["letters"] == count, "not every receipt arrived once")
    report(f"{count} due", f"{cost.seconds:.1f} s, {cost.each(count)}")
    return count, cost, megabytes
