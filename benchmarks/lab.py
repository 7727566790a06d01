"""The servers that a benchmark runs on, and its instruments. Reading PostgreSQL's CPU time needs Linux."""

import operator
import os
import secrets
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import mean
from typing import Any

import django
import httpx2
import psycopg
from django.core.management import call_command
from django.db import connection

from benchmarks import tally
from billing_project.local import servers
from billing_project.local.processes import LOOPBACK, Child

ROOT = Path(__file__).resolve().parents[1]
# What a server with a large database on an SSD would have. All other settings are PostgreSQL's defaults.
TUNING = ["shared_buffers=4GB", "work_mem=32MB", "random_page_cost=1.1", "max_wal_size=8GB"]
_PROFILING = ["shared_preload_libraries=pg_stat_statements"]


@dataclass
class Cost:
    seconds: float = 0
    python_cpu: float = 0
    database_cpu: float = 0
    queries: int = 0

    @property
    def cpu(self) -> float:
        return self.python_cpu + self.database_cpu

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*map(operator.add, astuple(self), astuple(other)))

    def each(self, count: int) -> str:
        python, database = self.python_cpu / count * 1000, self.database_cpu / count * 1000
        return (
            f"{python + database:.2f} ms of CPU each ({python:.2f} in Python, {database:.2f} in PostgreSQL), "
            f"{self.queries / count:.2f} queries each"
        )


@dataclass(frozen=True)
class Lab:
    folder: Path
    postmaster: int
    server_url: str  # with no database name
    shrink: int  # sizes are divided by this, for a quick look
    profile: bool
    product_url: str
    # To another database than the measured one.
    observer: psycopg.Connection[Any]

    def heard_outside(self) -> Counter[str]:
        """What the mail server and the product have got since the last call."""
        return Counter(httpx2.get(self.product_url, trust_env=False).json())

    def size(self, full: int) -> int:
        return max(full // self.shrink, 1)

    def use(self, name: str) -> None:
        """Point Django, and the processes started from now on, at this database."""
        connection.close()
        connection.settings_dict["NAME"] = name
        os.environ["DATABASE_URL"] = f"{self.server_url}/{name}"

    def create(self, name: str, *, like: str = servers.DATABASE) -> None:
        """Use a new database, by default one that holds only what the migrations made."""
        self.use("postgres")
        execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        # Copying files ends with a checkpoint, so no measure pays for writing out the one before it.
        execute(f"CREATE DATABASE {name} TEMPLATE {like} STRATEGY FILE_COPY")
        self.use(name)

    def database_cpu(self) -> float:
        """Seconds used so far by all of PostgreSQL's processes, the ended and the background ones too."""
        return cpu_of(self.postmaster)

    @contextmanager
    def measuring(self, *parents: int) -> Iterator[Cost]:
        """Python's CPU and queries are those of these processes and their children or, with none given, of this one."""

        def read() -> Cost:
            if not parents:
                return Cost(0, time.process_time(), self.database_cpu(), tally.own())
            # This process only watches then, and what its own connection costs is left out.
            watching = cpu_of(connection.connection.info.backend_pid)
            return Cost(0, sum(map(cpu_of, parents)), self.database_cpu() - watching, tally.of_others())

        connection.ensure_connection()
        cost, before, started = Cost(), read(), time.perf_counter()
        yield cost
        cost.seconds, after = time.perf_counter() - started, read()
        cost.python_cpu, cost.database_cpu = (
            after.python_cpu - before.python_cpu,
            after.database_cpu - before.database_cpu,
        )
        cost.queries = after.queries - before.queries


@contextmanager
def opened(folder: Path, shrink: int = 1, *, profile: bool = False) -> Iterator[Lab]:
    """Start PostgreSQL, with fsync on, Redis and `outside`; then set up Django."""
    folder.mkdir(mode=0o700, exist_ok=True)
    password_file = folder / "password"
    if not password_file.exists():
        password_file.write_text(secrets.token_hex(16))
    with ExitStack() as stack:
        password = password_file.read_text()
        database = stack.enter_context(
            servers.postgresql(
                folder / "postgresql",
                folder / "postgresql.log",
                password,
                tuning=[*TUNING, *(_PROFILING if profile else ())],
            )
        )
        broker = stack.enter_context(servers.redis(folder / "redis", folder / "redis.log", password))
        command = [sys.executable, "-m", "benchmarks.outside"]
        outside = stack.enter_context(Child("The outside world", command, folder / "outside.log", cwd=ROOT))
        outside.wait_until(lambda: outside.output().endswith("\n"))
        mail_port, product_port, charges_port = outside.output().split()
        server_url = database.url.rpartition("/")[0]
        observer = stack.enter_context(psycopg.connect(f"{server_url}/postgres", autocommit=True))
        os.environ.update(
            BENCHMARK_MAIL_PORT=mail_port,
            BENCHMARK_CHARGES_PORT=charges_port,
            BENCHMARK_CLOCK=str(folder / "clock"),
            DATABASE_URL=database.url,
            REDIS_URL=broker.url,
            DJANGO_SETTINGS_MODULE="benchmarks.settings",
        )
        tally.open_in(folder)
        django.setup()
        call_command("migrate", verbosity=0)
        connection.close()
        yield Lab(
            folder,
            database.child.process.pid,
            server_url,
            shrink,
            profile,
            f"http://{LOOPBACK}:{product_port}",
            observer,
        )


def family(parent: int) -> dict[int, list[str]]:
    """A process and its children, each with the fields of /proc/PID/stat that follow its name."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            pid, stat = int(path.parent.name), path.read_text().rpartition(")")[2].split()
            if parent in (pid, int(stat[1])):
                found[pid] = stat
    return found


def cpu_of(parent: int) -> float:
    ticks = sum(int(count) for stat in family(parent).values() for count in stat[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def execute(sql: str, parameters: Any = None) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall()) if cursor.description else []


def require(holds: object, complaint: str) -> None:
    """A figure counts only if the work was really done."""
    if not holds:
        raise SystemExit(f"The benchmark is void: {complaint}")


def report(measure: str, figure: str, target: str = "", met: bool = True) -> None:
    verdict = f"  [{target}: {'met' if met else 'MISSED'}]" if target else ""
    print(f"  {measure}: {figure}{verdict}  (load {os.getloadavg()[0]:.1f})", flush=True)


def report_ratio(measure: str, figures: str, ratio: float, *, at_most: float) -> None:
    report(measure, f"{figures}: {ratio:.1f} times", f"at most {at_most}", ratio <= at_most)


def report_growth(measure: str, large: Cost, *small: Cost) -> None:
    """For ten times the work. A short run may go before and after, so that a change in load falls on both sides."""
    seconds, cpu = mean(cost.seconds for cost in small), mean(cost.cpu for cost in small)
    report_ratio(
        measure, f"{large.seconds:.1f} s against {seconds:.1f} s", large.seconds / seconds, at_most=11
    )
    report("  in CPU", f"{large.cpu:.1f} s against {cpu:.1f} s: {large.cpu / cpu:.1f} times")
