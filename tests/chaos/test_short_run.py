import subprocess
import sys

import pytest

from tests.chaos.faults import KINDS
from tests.support.processes import ROOT


@pytest.mark.long_run
def test_every_promise_holds_through_each_kind_of_fault():
    command = [sys.executable, "-m", "tests.chaos", "--subscriptions=100", f"--faults={len(KINDS)}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    lines = {" ".join(line.split()) for line in result.stdout.splitlines()}
    assert lines >= {*(f"1 {kind.name}" for kind in KINDS), "92 payments taken", "0 charged twice"}
