"""A whole card renewal beside django-plans: reminder, invoice, charge, callback, receipt and webhooks."""

import json
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path
from statistics import median

from benchmarks import population, profiles, workers
from benchmarks.lab import ROOT, Cost, Lab, report, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock
from core.workdays import DAY
from notifications.models import Event
from notifications.webhooks import endpoints
from payments.models import ReceivedCallback
from subscriptions.models import Subscription

COUNT = 2000
# It renews one at a time, so fewer give the same cost each.
PEER_COUNT = 200
MONTHS = 3
_PEER = ROOT / "benchmarks" / "peer"


def run(lab: Lab) -> None:
    peer_python, peer_count = _install_peer(lab.folder / "peer"), lab.size(PEER_COUNT)
    count = population.card_payers(lab, "renewals", lab.size(COUNT), reminded=False)
    endpoints.add(f"{lab.product_url}/0")
    ours, theirs = [], []
    with workers.started(lab, callbacks=True) as shift:
        # In turns, so that a busy minute on the machine falls on both.
        for month in range(MONTHS):
            ours.append(_renew(lab, shift, RENEWAL_DAY.replace(month=RENEWAL_DAY.month + month), count))
            theirs.append(_renew_in_peer(lab, peer_python, peer_count))
            report(f"Month {month + 1}, Dozhim, {count} renewals", ours[-1].each(count))
            report(f"Month {month + 1}, django-plans, {peer_count} renewals", theirs[-1].each(peer_count))
        if lab.profile:
            with profiles.taken(lab, "renewals", *shift.pids):
                _renew(lab, shift, RENEWAL_DAY.replace(month=RENEWAL_DAY.month + MONTHS), count)
    ratios = [(peer.cpu / peer_count) / (own.cpu / count) for own, peer in zip(ours, theirs, strict=True)]
    figure = f"{median(ratios):.1f} times less (by month: {', '.join(f'{ratio:.1f}' for ratio in ratios)})"
    report("CPU against django-plans", figure, "at least 5", median(ratios) >= 5)
    queries = median(cost.queries for cost in ours) / count
    report("Queries for a renewal", f"{queries:.2f}", "at most 3", queries <= 3)


def _renew(lab: Lab, shift: workers.Shift, day: date, count: int) -> Cost:
    lab.heard_outside()
    events, callbacks = Event.objects.count(), ReceivedCallback.objects.count() + count
    set_clock(day - 3 * DAY)
    reminding = shift.work()
    set_clock(day)
    renewing = shift.work(lambda due: not due.gateways and ReceivedCallback.objects.count() == callbacks)
    heard = lab.heard_outside()
    require(Subscription.objects.filter(paid_until__gt=day).count() == count, "not all were renewed")
    require(not ReceivedCallback.objects.exclude(state="applied").exists(), "not all callbacks were read")
    require(
        (heard["letters"], heard["events"]) == (2 * count, Event.objects.count() - events),
        f"outside got {heard}",
    )
    return reminding + renewing


def _renew_in_peer(lab: Lab, python: Path, count: int) -> Cost:
    lab.observer.execute("DROP DATABASE IF EXISTS peer WITH (FORCE)")
    lab.observer.execute("CREATE DATABASE peer TEMPLATE template0")
    # Isolated, so that it sees nothing of this project.
    command = [str(python), "-I", str(_PEER / "driver.py"), f"{lab.server_url}/peer", str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        require(driver.stdout and driver.stdout.readline() == "ready\n", "django-plans did not start")
        lab.heard_outside()
        with lab.measuring() as cost:
            answer = json.loads(driver.communicate("go\n")[0])
    require(answer["renewed"] == count, "django-plans did not renew all")
    require((letters := lab.heard_outside()["letters"]) == 3 * count, f"django-plans sent {letters} letters")
    cost.python_cpu, cost.queries = answer["python_cpu"], answer["queries"]
    return cost


def _install_peer(folder: Path) -> Path:
    python, uv = folder / "bin" / "python", shutil.which("uv")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", *(["--without-pip"] if uv else []), folder], check=True)
    install = [uv, "pip", "install", "--python", str(python)] if uv else [str(python), "-m", "pip", "install"]
    subprocess.run([*install, "--quiet", "-r", _PEER / "requirements.txt"], check=True)
    return python
