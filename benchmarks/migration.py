"""Upgrading a large installation: `migrate` on the latest kept release's database, multiplied."""

import lzma
import re
import subprocess
import sys

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from benchmarks import copies, profiles
from benchmarks.lab import ROOT, Cost, Lab, execute, report, report_growth, require
from billing_project.local.programs import locate

COUNT = 100_000
# Migrations read the rest of these logs once at most, and rewrite none of them.
_LOGS = {"notifications_event": "false", "customers_timelineentry": "kind ~ '^(customer|import)[.]'"}


def run(lab: Lab) -> None:
    lab.create("released", like="template0")
    dump = lzma.decompress(max((ROOT / "tests" / "releases").glob("*/database.sql.xz")).read_bytes())
    psql = [str(locate("initdb").with_name("psql")), "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, f"{lab.server_url}/released"], input=dump, stdout=subprocess.DEVNULL, check=True)
    (few, small), (many, large) = (_migrate(lab, lab.size(size)) for size in (COUNT // 10, COUNT))
    report_growth(f"{many} subscriptions against {few}", large, small)


def _migrate(lab: Lab, about: int) -> tuple[int, Cost]:
    lab.create("migrating", like="released")
    loader = MigrationExecutor(connection).loader
    released = loader.project_state(
        [name for name in loader.applied_migrations if name in loader.graph.nodes]
    )
    times = max(round(about / _count("subscriptions_subscription")), 1)
    copies.multiply(times, only=_LOGS, registry=released.apps)
    execute("CHECKPOINT")
    subscriptions, invoices, letters = map(
        _count, ("subscriptions_subscription", "invoices_invoice", "notifications_message")
    )

    command = [sys.executable, "manage.py", "migrate", "--no-input", "--verbosity=2"]
    with (
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as migrate,
        profiles.taken(lab, f"migration-{about}", migrate.pid),
        lab.measuring(migrate.pid) as cost,
    ):
        assert migrate.stdout
        printed = migrate.stdout.read()
    require(migrate.returncode == 0 and _count("invoices_accrual") >= invoices / 2, "the migration failed")

    steps = re.findall(r"Applying (\S+?)\.\.\..*? OK \(([\d.]+)s\)", printed, re.DOTALL)
    slowest = sorted(steps, key=lambda step: -float(step[1]))[:5]
    progress = re.findall(r"^ +[\d,]+ of [\d,]+ ", printed, re.MULTILINE)
    report(
        f"{subscriptions} subscriptions, {invoices} invoices and {letters} letters",
        f"a pause of {cost.seconds:.0f} s, with {len(progress)} lines of progress",
    )
    report("  the slowest", ", ".join(f"{name} {float(seconds):.1f} s" for name, seconds in slowest))
    return subscriptions, cost


def _count(table: str) -> int:
    return int(execute(f"SELECT count(*) FROM {table}")[0][0])
