import pkgutil
import random
import re
import subprocess
import sys

import pytest
from django.apps import apps

from tests.chaos.blows import BLOWS
from tests.chaos.faults import deal
from tests.chaos.instants import COMMITS, Side, Work
from tests.chaos.rig import SHORTER_WAITS
from tests.support.processes import ROOT


def test_a_full_run_aims_each_common_blow_at_both_sides_of_all_the_work():
    faults = deal(1000, random.Random(1), has_disk=True)
    dealt = {(fault.blow, fault.work, fault.side) for fault in faults}
    common = [blow for blow in BLOWS if blow.in_a_thousand >= 100]
    assert {blow for blow, _work, _side in dealt} == set(BLOWS)
    assert dealt >= {(blow, work, side) for blow in common for work in blow.works for side in Side}


def test_the_waits_that_a_run_shortens_and_the_tables_that_it_watches_still_exist():
    assert all(pkgutil.resolve_name(path) for path in SHORTER_WAITS)
    assert COMMITS.keys() <= {model._meta.db_table for model in apps.get_models()}


@pytest.mark.long_run
def test_every_promise_holds_through_each_kind_of_fault():
    command = [sys.executable, "-m", "tests.chaos", "--subscriptions=50", "--faults=40"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    happened = set(re.findall(r"^ +[1-9]\d*  (.+)$", result.stdout, re.MULTILINE))
    has_disk = "No disk was filled" not in result.stdout
    assert happened >= {blow.name for blow in BLOWS if has_disk or not blow.needs_disk}
    assert happened >= {work.value for work in Work} | {"refunds", "of those, by SBP", "usage events"}
