"""The servers that a benchmark runs on, and its instruments. Reading PostgreSQL's CPU time needs Linux."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import django
from django.core.management import call_command
from django.db import connection

from billing_project.local import servers

ROOT = Path(__file__).resolve().parents[1]
# What a server with a large database on an SSD would have. All other settings are PostgreSQL's defaults.
TUNING = ["shared_buffers=4GB", "work_mem=32MB", "random_page_cost=1.1", "max_wal_size=8GB"]


@dataclass
class Cost:
    seconds: float = 0
    python_cpu: float = 0
    database_cpu: float = 0
    queries: int = 0

    @property
    def cpu(self) -> float:
        return self.python_cpu + self.database_cpu


@dataclass(frozen=True)
class Lab:
    folder: Path
    postmaster: int
    server_url: str  # with no database name
    shrink: int  # sizes are divided by this, for a quick look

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
    def measuring(self) -> Iterator[Cost]:
        cost = Cost()

        def count(run: Callable[..., Any], *arguments: Any) -> Any:
            cost.queries += 1
            return run(*arguments)

        database_cpu, python_cpu, started = self.database_cpu(), time.process_time(), time.perf_counter()
        with connection.execute_wrapper(count):
            yield cost
        cost.seconds, cost.python_cpu = time.perf_counter() - started, time.process_time() - python_cpu
        cost.database_cpu = self.database_cpu() - database_cpu


@contextmanager
def opened(folder: Path, shrink: int = 1) -> Iterator[Lab]:
    """Start PostgreSQL, with fsync on, and Redis; then set up Django."""
    folder.mkdir(mode=0o700, exist_ok=True)
    password_file = folder / "password"
    if not password_file.exists():
        password_file.write_text(secrets.token_hex(16))
    with ExitStack() as stack:
        password = password_file.read_text()
        database = stack.enter_context(
            servers.postgresql(folder / "postgresql", folder / "postgresql.log", password, tuning=TUNING)
        )
        broker = stack.enter_context(servers.redis(folder / "redis", folder / "redis.log", password))
        os.environ.update(
            DATABASE_URL=database.url, REDIS_URL=broker.url, DJANGO_SETTINGS_MODULE="benchmarks.settings"
        )
        django.setup()
        call_command("migrate", verbosity=0)
        connection.close()
        yield Lab(folder, database.child.process.pid, database.url.rpartition("/")[0], shrink)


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


def report_growth(measure: str, before: Cost, large: Cost, after: Cost) -> None:
    """For ten times the work. The short run goes before and after, so that a change in load falls on both sides."""
    seconds, cpu = (before.seconds + after.seconds) / 2, (before.cpu + after.cpu) / 2
    report_ratio(
        measure, f"{large.seconds:.1f} s against {seconds:.1f} s", large.seconds / seconds, at_most=11
    )
    report("  in CPU", f"{large.cpu:.1f} s against {cpu:.1f} s: {large.cpu / cpu:.1f} times")
