"""A month's acts: what issuing them costs, and the memory that their file for 1C takes at two sizes."""

import subprocess
import sys
import time
from datetime import timedelta

from benchmarks import population
from benchmarks.lab import ROOT, Lab, execute, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock
from core import clock
from customers import locking
from customers.models import Customer
from invoices import one_off
from invoices.models import Act
from reports import act_issuing

COMPANIES = 1000
DOCUMENTS = 100_000

# In a process of its own, whose peak is then the export's.
_EXPORT = """
import sys, django
django.setup()
from django.core.management import call_command
call_command("export_1c", *sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def run(lab: Lab) -> None:
    companies = lab.size(COMPANIES)
    _issue(lab, companies)
    # Copied acts stand outside the run of numbers, and point at the first ones' invoices.
    execute("SET session_replication_role = replica")
    peaks, made = [], 1
    for documents in (lab.size(DOCUMENTS) // 10, lab.size(DOCUMENTS)):
        _copy(made, made := documents // companies)
        peaks.append(_export(lab, documents))
    verdict = "met" if peaks[1] <= peaks[0] * 1.1 else "MISSED"
    print(f"  peak memory grows {peaks[1] / peaks[0]:.2f} times (within 10%): {verdict}")


def _issue(lab: Lab, companies: int) -> None:
    set_clock(RENEWAL_DAY)
    lab.create("books")
    population.open_shop()
    with locking.locked_batch([], now=clock.now()) as batch:
        for n in range(companies):
            account = batch.add_customer(
                Customer(external_id=str(n), name=f"ООО «Фирма {n}»", kind="company")
            )
            one_off.issue_once(account, [one_off.Item("Настройка", 100000, "22")])
    with lab.measuring() as cost:
        act_issuing.issue_all(clock.now() + timedelta(days=32))
    require(Act.objects.count() == companies, "every company has its act")
    print(
        f"  issuing: {cost.cpu / companies * 1000:.1f} ms of CPU and {cost.queries / companies:.2f} queries an act"
    )


def _copy(first: int, until: int) -> None:
    """More of the same customers and acts, each set with ids of its own."""

    def own(column: str) -> str:
        return f"md5({column}::text || n)::uuid"

    for table, changes in (
        ("customers_customer", f"'external_id', {own('id')}"),
        (
            "invoices_act",
            f"'customer_id', {own('customer_id')}, 'number', number || '-' || n, 'serial', NULL",
        ),
        ("invoices_actline", f"'customer_id', {own('customer_id')}, 'act_id', {own('act_id')}"),
    ):
        execute(f"CREATE TEMPORARY TABLE IF NOT EXISTS first_{table} AS SELECT * FROM {table}")
        execute(
            f"INSERT INTO {table} SELECT copy.* FROM first_{table} original, generate_series({first}, {until - 1}) n, "
            f"LATERAL (SELECT jsonb_build_object('id', {own('id')}, {changes}) AS new) changed, "
            f"jsonb_populate_record(original::text::{table}, new) copy"
        )
    execute("ANALYZE")


def _export(lab: Lab, documents: int) -> int:
    path, started = lab.folder / "1c.xml", time.perf_counter()
    command = [sys.executable, "-c", _EXPORT, f"{Act.objects.earliest('pk').issue_date:%Y-%m}", str(path)]
    peak = (
        int(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout.split()[-1]) // 1024
    )
    seconds, size = time.perf_counter() - started, path.stat().st_size // 2**20
    with path.open(encoding="utf-8") as written:
        require(
            sum(line.startswith("<Документ.Реализация") for line in written) == documents,
            "the file has every act",
        )
    print(
        f"  {documents} sales to as many companies: {peak} MB at the peak, {size} MB written in {seconds:.0f} s",
        flush=True,
    )
    return peak
