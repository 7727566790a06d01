"""Dozhim as it is deployed, less beat and its periodic jobs: a real Celery worker, and gunicorn."""

import os
import re
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2
import redis
from django.conf import settings

from benchmarks.lab import ROOT, Cost, Lab, family, require
from billing.engine import agenda, chores, tick
from billing_project.celery import app
from billing_project.local.processes import LOOPBACK, Child
from billing_project.local.up import CELERY
from core.nudges import Queue, nudge
from customers.models import Customer

SHIPPED_PROCESSES = 8
_NODE = "worker@localhost"
POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Shift:
    lab: Lab
    children: list[Child]

    @property
    def pids(self) -> list[int]:
        return [child.process.pid for child in self.children]

    def work(self, is_done: Callable[[agenda.Agenda], bool] = lambda due: True) -> Cost:
        """From a beat until nothing is due, no charge is in flight, and `is_done`."""
        with self.lab.measuring(*self.pids) as cost:
            next_beat = time.monotonic()
            while not is_done(due := agenda.read()) or due.gateways or agenda.is_due(*due):
                if time.monotonic() >= next_beat:
                    next_beat += settings.BILLING_TICK_SECONDS
                    require(all(child.running for child in self.children), "a process died")
                    require(not Customer.objects.filter(parked_count__gt=0).exists(), "customers were parked")
                    # Of beat's periodic jobs, only the one without which billing would stop.
                    chores.run(tick.AFTER_SILENCE)
                    for queue in Queue:
                        nudge(queue)
                time.sleep(POLL_SECONDS)
        return cost

    def peak_megabytes(self) -> float:
        """Of the largest process."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for parent in self.pids for pid in family(parent))
        return max(int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) for status in statuses) / 1024


@contextmanager
def started(
    lab: Lab, *, processes: int = SHIPPED_PROCESSES, callbacks: bool = False, **environment: object
) -> Iterator[Shift]:
    with redis.Redis.from_url(settings.CELERY_BROKER_URL) as broker:
        broker.flushdb()
    with ExitStack() as stack:
        children = []
        if callbacks:
            web, environment["BENCHMARK_WEB_PORT"] = stack.enter_context(web_server(lab))
            children.append(web)
        command = [
            sys.executable,
            "-m",
            *CELERY,
            "worker",
            f"--hostname={_NODE}",
            f"--concurrency={processes}",
        ]
        command += [f"--queues={','.join(Queue)}", "--without-gossip", "--without-mingle"]
        variables = os.environ | {name: str(value) for name, value in environment.items()}
        worker = stack.enter_context(
            Child("The worker", command, lab.folder / "worker.log", cwd=ROOT, env=variables)
        )
        worker.wait_until(lambda: bool(app.control.ping([_NODE], timeout=0.5)))
        yield Shift(lab, [worker, *children])


@contextmanager
def web_server(lab: Lab) -> Iterator[tuple[Child, int]]:
    """Yields it with its port, once it has answered a request."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.set_inheritable(True)
        command = [
            str(Path(sys.executable).with_name("gunicorn")),
            "billing_project.wsgi",
            f"--bind=fd://{listener.fileno()}",
        ]
        command += ["--threads=8", "--no-control-socket", "--log-level=warning"]
        with Child("The web server", command, lab.folder / "web.log", cwd=ROOT) as server:
            port = listener.getsockname()[1]
            httpx2.get(
                f"http://{LOOPBACK}:{port}/health/live",
                headers={"Host": "testserver"},
                timeout=60,
                trust_env=False,
            )
            yield server, port
