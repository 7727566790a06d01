"""What the files in `deploy/` say to run."""

import re
import shlex

from tests.support.processes import ROOT

DEPLOY = ROOT / "deploy"


def unit_command(name):
    unit = (DEPLOY / "systemd" / f"dozhim-{name}.service").read_text()
    return re.search(r"^ExecStart=/opt/dozhim/bin/(.*)", unit, re.MULTILINE)[1]


def example_settings():
    lines = shlex.split((DEPLOY / "env.example").read_text(), comments=True)
    return dict(line.split("=", 1) for line in lines)
