"""CPU and queries for a paid card renewal, beside django-plans, and for a dunning step. The gateway is instant."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from django.test import override_settings

from benchmarks import copies, population
from benchmarks.lab import ROOT, Cost, Lab, report, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock, token
from billing.engine import tick
from core.workdays import DAY
from notifications import feed
from subscriptions.models import Status, Subscription

COUNT = 2000
# It renews one at a time, so fewer give the same cost each.
PEER_COUNT = 400
ROUNDS = 3
_ORIGINALS = 100
_PEER = ROOT / "benchmarks" / "peer"


def run(lab: Lab) -> None:
    peer_python = _install_peer(lab.folder / "peer")
    count = prepare(lab, "due", lab.size(COUNT))
    peer_count = lab.size(PEER_COUNT)
    # In turns, so that a busy minute on the machine falls on both.
    rounds = [(_renew(lab, count), _renew_in_peer(lab, peer_python, peer_count)) for _ in range(ROUNDS)]
    ours, theirs = zip(*rounds, strict=True)
    report(f"Dozhim, {count} renewals", _describe(ours, count))
    report(f"django-plans, {peer_count} renewals", _describe(theirs, peer_count))
    ratios = sorted((peer.cpu / peer_count) / (own.cpu / count) for own, peer in rounds)
    figure = f"{median(ratios):.1f} times less ({ratios[0]:.1f} to {ratios[-1]:.1f})"
    report("CPU against django-plans", figure, "at least 20", median(ratios) >= 20)
    _report_queries("Queries per renewal", max(cost.queries for cost in ours) / count)
    _dun(lab)


def prepare(lab: Lab, name: str, count: int, card: str = token()) -> int:
    """Make a database in which about `count` card renewals are due. Returns how many."""
    lab.create(name)
    population.card_payers(_ORIGINALS, card)
    copies.multiply(max(count // _ORIGINALS, 1))
    return Subscription.objects.count()


def work() -> Counter[str]:
    """All that is due, but for sending letters and the periodic jobs."""
    with override_settings(BILLING_CHORES={}):
        done = tick.run(messages=False)
    feed.place_all_events()
    return done


def _renew(lab: Lab, count: int) -> Cost:
    lab.create("renewing", like="due")
    with lab.measuring() as cost:
        work()
    require(Subscription.objects.filter(paid_until__gt=RENEWAL_DAY).count() == count, "not all were renewed")
    return cost


def _renew_in_peer(lab: Lab, python: Path, count: int) -> Cost:
    lab.create("peer", like="template0")
    # Isolated, so that it sees nothing of this project.
    command = [str(python), "-I", str(_PEER / "driver.py"), str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        require(driver.stdout and driver.stdout.readline() == "ready\n", "django-plans did not start")
        with lab.measuring() as cost:
            answer = json.loads(driver.communicate("go\n")[0])
    require(answer["renewed"] == count, "django-plans did not renew all")
    cost.python_cpu, cost.queries = answer["python_cpu"], answer["queries"]
    return cost


def _install_peer(folder: Path) -> Path:
    python, uv = folder / "bin" / "python", shutil.which("uv")
    subprocess.run([sys.executable, "-m", "venv", *(["--without-pip"] if uv else []), folder], check=True)
    install = [uv, "pip", "install", "--python", str(python)] if uv else [str(python), "-m", "pip", "install"]
    subprocess.run([*install, "--quiet", "-r", _PEER / "requirements.txt"], check=True)
    return python


def _dun(lab: Lab) -> None:
    """A step is one debtor's day. The dearest kind has a charge, its decline, and a notice."""
    count = prepare(lab, "dunning", lab.size(COUNT), token(empty_from=RENEWAL_DAY))
    days = []
    for day in range(4):
        set_clock(RENEWAL_DAY + day * DAY)
        with lab.measuring() as cost:
            done = work()
        require(done["attempt.declined"] == count, f"not all were charged on day {day}")
        days.append(cost)
    require(Subscription.objects.filter(status=Status.PAST_DUE).count() == count, "not all are past due")
    report(f"Dozhim, days 0 to 3 of {count} debtors", _describe(days, count))
    _report_queries("Queries per dunning step, on the worst day", max(cost.queries for cost in days) / count)


def _report_queries(measure: str, each: float) -> None:
    report(measure, f"{each:.3f}", "at most 0.2", each <= 0.2)


def _describe(costs: Sequence[Cost], count: int) -> str:
    cost = sorted(costs, key=lambda cost: cost.cpu)[len(costs) // 2]
    return (
        f"{cost.cpu / count * 1000:.2f} ms of CPU each ({cost.python_cpu / count * 1000:.2f} in Python, "
        f"{cost.database_cpu / count * 1000:.2f} in PostgreSQL), {cost.queries / count:.2f} queries each, "
        f"{count / cost.seconds:.0f} a second"
    )
