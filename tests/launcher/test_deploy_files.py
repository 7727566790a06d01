"""The deployment's files and the manual agree with each other and with the code."""

import re

import pytest

from monitoring.watchdog import AUDITS, WATCHES
from tests.launcher.units import DEPLOY, unit_command
from tests.support.processes import ROOT


@pytest.mark.parametrize("name", ["worker", "watchdog"])
def test_compose_runs_the_same_commands(name):
    assert f"command: {unit_command(name)}\n" in (DEPLOY / "compose.yaml").read_text()


def test_the_manual_lists_every_setting_and_no_other():
    read = re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', (ROOT / "billing_project" / "settings.py").read_text())
    tables = (ROOT / "docs" / "operate.md").read_text().partition("\n## Settings\n")[2]
    first_cells = " ".join(re.findall(r"^\|([^|]*)\|", tables, re.MULTILINE))
    assert sorted(re.findall(r"`([A-Z_]+)`", first_cells)) == sorted(read)


def test_the_manual_says_what_each_alert_means():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "watchdog.md").read_text(), re.MULTILINE)
    assert {check.name for check in (*WATCHES, *AUDITS)} <= set(listed)
