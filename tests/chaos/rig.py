"""The servers and processes of a run. It can break only these, each through the handle that started it."""

import json
import multiprocessing
import os
import random
import secrets
import signal
import threading
import time
from contextlib import ExitStack, suppress
from datetime import timedelta
from importlib import import_module
from itertools import count
from pathlib import Path

import httpx2
import psycopg
from cryptography.fernet import Fernet
from redis import Redis

from billing_project.local import servers
from billing_project.local.processes import LOOPBACK, LaunchError, free_port
from tests.chaos.disk import Disk
from tests.chaos.outside import MAIL
from tests.support.processes import clean_environment

POSTGRESQL, REDIS = "postgresql", "redis"
WORKERS, BEATS = ("worker-1", "worker-2"), ("beat-1", "beat-2")
LEASE_SECONDS, TICK_SECONDS, GATEWAY_SECONDS = 3, 3, 2
SHORTER_WAITS = {
    "core.aftermath.FOLLOW_UP_SHOWN_FOR": timedelta(seconds=2),
    "monitoring.pulse.TICK_PATIENCE": timedelta(seconds=2 * TICK_SECONDS),
    "notifications.webhooks.request.TIMEOUT_SECONDS": 2,
}
# The log is short, to leave the small disk to the tables, and no old part of it is kept ready for reuse.
TUNING = ("max_wal_size=48MB", "min_wal_size=32MB", "wal_recycle=off", "shared_buffers=64MB")
PROGRAMS = "tests.chaos.programs"


class Rig:
    def __init__(self, folder, world, *, megabytes):
        self.folder, self.world, self.password = folder, world, secrets.token_hex(16)
        self.webs = {gateway: f"web-{gateway}" for gateway in world.gateways}
        self.programs = (*self.webs.values(), *WORKERS, *BEATS)
        names = (POSTGRESQL, REDIS, MAIL, *self.webs.values())
        self.ports = dict(zip(names, _quiet_ports(len(names)), strict=True))
        self.servers, self.stacks, self.processes, self.frozen, self.urls = {}, {}, {}, {}, {}
        self.forks = multiprocessing.get_context("forkserver")
        self.forks.set_forkserver_preload([PROGRAMS])
        # A forked process's exit status can be read only once.
        self.lock, self.numbers = threading.RLock(), count(1)
        self.client = httpx2.Client(trust_env=False, timeout=60, headers={"Connection": "close"})
        self.disk, self.passed = Disk(folder / POSTGRESQL, megabytes), False
        world.mail.stop()
        world.start_mail_again(self.ports[MAIL])

    def __enter__(self):
        return self

    def __exit__(self, error_type, *error):
        for name in list(self.frozen):
            self.thaw(name)
        self.stop_programs()
        for name in (REDIS, POSTGRESQL):
            self._clear_away(name)
        self.disk.remove(keep_files=not self.passed and error_type is not KeyboardInterrupt)

    def environment(self):
        gateways = self.world.gateways.items()
        return clean_environment(
            DJANGO_SETTINGS_MODULE="tests.chaos.settings",
            DATABASE_URL=self.urls[POSTGRESQL],
            REDIS_URL=self.urls[REDIS],
            EMAIL_URL=f"smtp://{LOOPBACK}:{self.ports[MAIL]}",
            BILLING_HOME=str(self.folder),
            BILLING_MODE="sandbox",
            BILLING_URL=f"http://{LOOPBACK}:{self.ports[self.programs[0]]}",
            BILLING_SECRET_KEY=secrets.token_hex(32),
            BILLING_ENCRYPTION_KEYS=Fernet.generate_key().decode(),
            BILLING_GATEWAYS=json.dumps(
                {name: one.configuration(timeout=GATEWAY_SECONDS) for name, one in gateways}
            ),
            BILLING_LEASE_SECONDS=str(LEASE_SECONDS),
            BILLING_TICK_SECONDS=str(TICK_SECONDS),
            # Many small batches give more instants than a few large ones.
            BILLING_BATCH_SIZE="20",
            BILLING_MAIL_CONNECTIONS="2",
            # Everybody calls from one address, and YooKassa is known by the one that a proxy passes on.
            BILLING_PAGES_A_MINUTE="100000",
            BILLING_PROXIES="1",
            # Workers start hundreds of times, and checking each time would take much of the run.
            CELERY_SKIP_CHECKS="1",
            CHAOS_COMMITS_PORT=str(self.world.commits.port),
        )

    # The ways in.

    def request(self, gateway, method, path, **options):
        address = f"http://{LOOPBACK}:{self.ports[self.webs[gateway]]}{path}"
        return self.client.request(method, address, **options)

    def command(self, *arguments):
        """Returns whether it succeeded."""
        self._fork("command", name := f"command-{next(self.numbers)}", *arguments, log="commands")
        while self.is_running(name):
            time.sleep(0.05)
        with self.lock:
            return self.processes.pop(name).exitcode == 0

    # Starting and stopping.

    def start(self, name):
        if name in (POSTGRESQL, REDIS):
            self._start_server(name)
        elif name in WORKERS:
            self._fork("worker", name, name)
        elif name in BEATS:
            # A schedule that SIGKILL has cut short is of no use. The second beat fires less often, to save CPU.
            schedule = str(self.folder / f"schedule-{next(self.numbers)}")
            self._fork("beat", name, schedule, TICK_SECONDS * (1 if name == BEATS[0] else 4))
        elif name in self.programs:
            self._fork("web", name, self.ports[name], name.removeprefix("web-"))

    def stop_programs(self):
        for name in list(self.processes):
            self.kill(name)

    def is_running(self, name):
        with self.lock:
            if name in (POSTGRESQL, REDIS):
                return name in self.servers and self.servers[name].running
            return name in self.processes and self.processes[name].is_alive()

    def _start_server(self, name):
        self._clear_away(name)
        (self.folder / name).mkdir(mode=0o700, exist_ok=True)
        (self.folder / name / "port").write_text(str(self.ports[name]))
        options = {"tuning": TUNING} if name == POSTGRESQL else {}
        server = getattr(servers, name)(
            self.folder / name, self.folder / f"{name}.log", self.password, **options
        )
        self.stacks[name] = ExitStack()
        self.servers[name], self.urls[name] = self.stacks[name].enter_context(server)
        if f":{self.ports[name]}/" not in self.urls[name]:
            raise LaunchError(f"Another program took the port of {name}.")

    def _clear_away(self, name):
        if name == POSTGRESQL and name in self.servers:
            # A server that is shutting down must be left to finish, or its backends would outlive it.
            self.servers[name].ask_to_stop()
            self.servers[name].process.wait(120)
        self.stacks.pop(name, ExitStack()).close()

    def _fork(self, program, name, *arguments, log=""):
        while self.is_running(name):
            time.sleep(0.01)
        log = str(self.folder / f"{log or name}.log")
        with self.lock:
            process = self.forks.Process(target=_run, args=(program, name, log, *arguments))
            process.start()
            self.processes[name] = process

    # Breaking.

    def kill(self, name):
        """The program and all that it forked."""
        with self.lock:
            if self.is_running(name):
                try:
                    os.killpg(self._pid(name), signal.SIGKILL)
                except ProcessLookupError:
                    # It is too young to have a group.
                    _signal_all([self._pid(name)], signal.SIGKILL)

    def signal_postgresql(self, number):
        self.servers[POSTGRESQL].process.send_signal(number)

    def freeze(self, name):
        """Its sockets stay open and take what is sent to them, but nothing answers."""
        os.kill(self._pid(name), signal.SIGSTOP)
        self.frozen[name] = _family(self._pid(name))
        _signal_all(self.frozen[name], signal.SIGSTOP)

    def thaw(self, name):
        _signal_all(reversed(self.frozen.pop(name)), signal.SIGCONT)

    def empty_redis(self):
        with Redis.from_url(self.urls[REDIS]) as redis:
            redis.flushall()

    def sql(self, statement, *values):
        with psycopg.connect(self.urls[POSTGRESQL], autocommit=True, connect_timeout=60) as session:
            session.execute(statement, values or None)

    def caller_at(self, link):
        """The name of our process at the other end of a connection; None if it has gone meanwhile."""
        try:
            ends = f":{link.getpeername()[1]:04X} 0100007F:{link.getsockname()[1]:04X} 01 "
        except OSError:
            return None
        rows = [row for row in Path("/proc/net/tcp").read_text().splitlines() if ends in row]
        sockets = {f"socket:[{row.split()[9]}]" for row in rows}
        for name in list(self.processes) if sockets else ():
            with suppress(KeyError):
                if self.is_running(name) and any(
                    sockets & _open_files(pid) for pid in _family(self._pid(name))
                ):
                    return name
        return None

    def _pid(self, name):
        return self.servers[name].process.pid if name in self.servers else self.processes[name].pid


def _run(*arguments):
    import_module(PROGRAMS).run(*arguments)


def _family(pid):
    """A process and its children."""
    family = [pid]
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                family += map(int, (thread / "children").read_text().split())
    return family


def _open_files(pid):
    found = set()
    with suppress(OSError):
        for entry in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                found.add(str(entry.readlink()))
    return found


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _quiet_ports(count):
    """Below the range that the system hands out, so that nobody is given one while its server is down."""
    candidates = random.SystemRandom().sample(range(20_000, 30_000), 100)
    return [port for port in candidates if free_port(preferred=port) == port][:count]
