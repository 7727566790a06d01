import os
import signal
import subprocess
import sys

import pytest
from aiosmtpd.controller import Controller

from tests.launcher.outsiders import MailServer
from tests.support.processes import ROOT, clean_environment, wait_for


class Up:
    def __init__(self, home, output, command, environment):
        self.home, self.output = home, output
        with output.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=output.parent,
                env=clean_environment(BILLING_HOME=str(home), **environment),
                stdout=log,
                stderr=log,
            )

    def said(self, text):
        return text in self.output.read_text()

    def settings(self):
        wait_for(lambda: self.said("Log in at") or self.process.poll() is not None, 900)
        assert self.process.poll() is None, self.output.read_text()
        return dict(line.split("=", 1) for line in (self.home / "env").read_text().splitlines())

    def kill_child(self, marker):
        rows = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,args="], text=True).splitlines()
        [pid] = [row.split()[0] for row in rows if row.split()[1] == str(self.process.pid) and marker in row]
        os.kill(int(pid), signal.SIGKILL)

    def end(self, number=None):
        if number:
            self.process.send_signal(number)
        return self.process.wait(120)


@pytest.fixture
def up(tmp_path):
    runs = []

    def start(*arguments, program=(sys.executable, ROOT / "manage.py"), **environment):
        command = [*program, "up", "--port=0", *arguments]
        runs.append(Up(tmp_path / "home", tmp_path / f"output-{len(runs)}", command, environment))
        return runs[-1]

    yield start
    for run in runs:
        run.end(signal.SIGTERM)


@pytest.fixture
def mail():
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=server.port, server_hostname="localhost")
    controller.start()
    yield server
    controller.stop()
