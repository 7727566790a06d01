"""Real Celery workers that renew all that is due. They send no letters."""

import os
import re
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import redis
from django.conf import settings

from benchmarks.lab import ROOT, Cost, Lab, cpu_of, execute, family, require
from benchmarks.population import RENEWAL_DAY
from billing_project.celery import app
from billing_project.local.processes import Child
from billing_project.local.up import CELERY
from core import clock
from core.nudges import Queue, nudge
from customers.models import Customer
from subscriptions.models import Subscription

_QUEUES = [Queue.CUSTOMERS, Queue.GATEWAYS]
_OPTIONS = [f"--queues={','.join(_QUEUES)}", "--without-gossip", "--without-mingle"]
_POLL_SECONDS = 0.1
# Asked for their earliest moment, these are read off an index however many rows are due.
_WORK_LEFT = """
    SELECT (SELECT min(next_action_at) FROM customers_customer) <= %s
        OR (SELECT min(due_at) FROM payments_attempt WHERE gateway = 'benchmark') IS NOT NULL
"""


@dataclass(frozen=True)
class Shift:
    renewed: int
    cost: Cost
    peak_megabytes: float  # of the largest process

    @property
    def rate(self) -> float:
        return self.renewed / self.cost.seconds


def renew(lab: Lab, like: str, *, workers: int = 1, processes: int = 1, **environment: object) -> Shift:
    """On a copy of the database `like`. The time runs from the first beat until nothing is due."""
    lab.create("working", like=like)
    with redis.Redis.from_url(settings.CELERY_BROKER_URL) as broker:
        broker.flushdb()
    with ExitStack() as stack:
        nodes = [f"worker-{n}@localhost" for n in range(workers)]
        children = [stack.enter_context(_start(lab, node, processes, environment)) for node in nodes]
        for node, child in zip(nodes, children, strict=True):
            child.wait_until(partial(_answers, node))
        cpu_to_start = sum(cpu_of(child.process.pid) for child in children)
        with lab.measuring() as cost:
            _beat_until_done(children)
        cost.python_cpu = sum(cpu_of(child.process.pid) for child in children) - cpu_to_start
        peak = max(_peak_megabytes(pid) for child in children for pid in family(child.process.pid))
    require(not Subscription.objects.filter(paid_until__lte=RENEWAL_DAY).exists(), "not all were renewed")
    return Shift(Subscription.objects.count(), cost, peak)


def _start(lab: Lab, node: str, processes: int, environment: dict[str, object]) -> Child:
    command = [sys.executable, "-m", *CELERY, "worker", f"--hostname={node}", *_OPTIONS]
    command.append(f"--concurrency={processes}")
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return Child("A worker", command, lab.folder / f"{node}.log", cwd=ROOT, env=variables)


def _answers(node: str) -> bool:
    return bool(app.control.ping([node], timeout=0.5))


def _beat_until_done(children: list[Child]) -> None:
    next_beat = time.monotonic()
    while execute(_WORK_LEFT, [clock.now()])[0][0]:
        if time.monotonic() >= next_beat:
            next_beat += settings.CELERY_BEAT_SCHEDULE["tick"]["schedule"]
            require(all(child.running for child in children), "a worker died")
            require(not Customer.objects.filter(parked_count__gt=0).exists(), "customers were parked")
            for queue in _QUEUES:
                nudge(queue)
        time.sleep(_POLL_SECONDS)


def _peak_megabytes(pid: int) -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024
