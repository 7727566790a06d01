"""Ten times the renewals due at once: the time, and the worker's memory. The gateway is instant."""

from benchmarks import renewals, workers
from benchmarks.lab import Lab, report, report_ratio

COUNT = 100_000
MOST_MEGABYTES = 300
# What still counts as flat.
MOST_GROWTH = 1.1


def run(lab: Lab) -> None:
    few = renewals.prepare(lab, "few", lab.size(COUNT) // 10)
    many = renewals.prepare(lab, "many", lab.size(COUNT))
    # The short run goes before and after, so that a change in the machine's load falls on both sides.
    before, large, after = (workers.renew(lab, name) for name in ("few", "many", "few"))
    seconds, megabytes = (before.seconds + after.seconds) / 2, before.peak_megabytes
    figures = f"{large.seconds:.0f} s against {seconds:.1f} s"
    report_ratio(f"{many} due against {few}", figures, large.seconds / seconds, at_most=11)
    report(
        "The worker's peak memory",
        f"{large.peak_megabytes:.0f} MB against {megabytes:.0f} MB",
        f"within 10%, and under {MOST_MEGABYTES} MB",
        large.peak_megabytes < min(megabytes * MOST_GROWTH, MOST_MEGABYTES),
    )
