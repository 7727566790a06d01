"""The deployment's files and the manual agree with each other and with the code."""

import re

import pytest

from monitoring.watchdog import AUDITS, WATCHES
from tests.launcher.units import DEPLOY, unit_command
from tests.support.processes import ROOT


def _first_column(page):
    cells = re.findall(r"^\|([^|]*)\|", (ROOT / "docs" / "reference" / page).read_text(), re.MULTILINE)
    return re.findall(r"`(\w+)`", " ".join(cells))


@pytest.mark.parametrize("name", ["worker", "watchdog"])
def test_compose_runs_the_same_commands(name):
    assert f"command: {unit_command(name)}\n" in (DEPLOY / "compose.yaml").read_text()


def test_the_manual_lists_every_setting_and_no_other():
    read = re.findall(r'env\.\w+\(\s*"([A-Z_]+)"', (ROOT / "billing_project" / "settings.py").read_text())
    assert sorted(_first_column("settings.md")) == sorted(read)


def test_the_manual_says_what_each_alert_means():
    listed = _first_column("watchdog.md")
    assert {check.name for check in (*WATCHES, *AUDITS)} <= set(listed)
