"""Ten times the renewals due at once: the time, and the worker's memory. The gateway is instant."""

from benchmarks import renewals, workers
from benchmarks.lab import Lab, report, report_growth

COUNT = 100_000
MOST_MEGABYTES = 300
# What still counts as flat.
MOST_GROWTH = 1.1


def run(lab: Lab) -> None:
    few = renewals.prepare(lab, "few", lab.size(COUNT) // 10)
    many = renewals.prepare(lab, "many", lab.size(COUNT))
    before, large, after = (workers.renew(lab, name) for name in ("few", "many", "few"))
    report_growth(f"{many} due against {few}", before.cost, large.cost, after.cost)
    megabytes = before.peak_megabytes
    report(
        "The worker's peak memory",
        f"{large.peak_megabytes:.0f} MB against {megabytes:.0f} MB",
        f"within 10%, and under {MOST_MEGABYTES} MB",
        large.peak_megabytes < min(megabytes * MOST_GROWTH, MOST_MEGABYTES),
    )
