"""`dozhim up` as a person runs it: real processes, watched from outside."""

import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import httpx2
import psycopg
import pytest

from tests.launcher.probes import ROOT, clean_environment, is_listening, wait_for

ADDRESSES = ("BILLING_URL", "DATABASE_URL", "REDIS_URL")
needs_sandbox = pytest.mark.skipif(
    not (ROOT / "sandbox/management/commands/prepare_sandbox.py").exists(),
    reason="no prepare_sandbox command",
)


class Up:
    def __init__(self, home, output, arguments, environment):
        self.home, self.output = home, output
        with output.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, ROOT / "manage.py", "up", "--empty", "--port=0", *arguments],
                env=clean_environment(BILLING_HOME=str(home), **environment),
                stdout=log,
                stderr=log,
            )

    def said(self, text):
        return text in self.output.read_text()

    def settings(self):
        wait_for(lambda: self.said("Log in at") or self.process.poll() is not None)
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

    def start(*arguments, **environment):
        runs.append(Up(tmp_path / "home", tmp_path / f"output-{len(runs)}", arguments, environment))
        return runs[-1]

    yield start
    for run in runs:
        run.end(signal.SIGTERM)


def is_alive(settings):
    return httpx2.get(f"{settings['BILLING_URL']}/health/live", trust_env=False).status_code == 200


@needs_sandbox
def test_the_web_and_the_database_outlive_beat_the_worker_and_redis(up):
    run = up(EMAIL_URL="smtp://127.0.0.1:2525")
    settings = run.settings()
    assert is_alive(settings)
    assert (run.home / "env").stat().st_mode & 0o777 == 0o600
    assert (settings["BILLING_MODE"], settings["EMAIL_URL"]) == ("sandbox", "smtp://127.0.0.1:2525")

    second = up()
    assert second.end() == 1
    assert second.said("already running")
    assert run.settings() == settings

    for marker, name in ((" beat ", "beat"), (" worker ", "worker"), ("redis-server", "Redis")):
        run.kill_child(marker)
        wait_for(lambda name=name: run.said(f"{name} was killed by signal 9"))
    assert is_alive(settings)
    assert is_listening(settings["DATABASE_URL"])

    assert run.end(signal.SIGINT) == 0
    assert not any(is_listening(settings[name]) for name in ADDRESSES)
    assert not (run.home / "env").exists()


@needs_sandbox
def test_a_home_left_by_sigkill_starts_again_with_its_data_and_secrets(up):
    first = up("--web-only")
    before = first.settings()
    with psycopg.connect(before["DATABASE_URL"]) as database:
        database.execute("CREATE TABLE kept AS SELECT 7")
    first.end(signal.SIGKILL)

    # From a shell that has sourced the old env file.
    second = up("--web-only", f"--port={urlsplit(before['BILLING_URL']).port}", **before)
    after = second.settings()
    for name in (
        "BILLING_API_KEY",
        "BILLING_ADMIN_PASSWORD",
        "BILLING_SECRET_KEY",
        "BILLING_ENCRYPTION_KEYS",
    ):
        assert after[name] == before[name]
    with psycopg.connect(after["DATABASE_URL"]) as database:
        assert database.execute("TABLE kept").fetchall() == [(7,)]

    second.kill_child("gunicorn")
    assert second.end() == 1
    assert second.said("web was killed by signal 9")
    assert not any(is_listening(after[name]) for name in ADDRESSES)


def test_sigterm_during_start_up_stops_the_servers(up):
    run = up()
    wait_for(lambda: run.said("Preparing the database"))
    ports = [(run.home / server / "port").read_text() for server in ("postgresql", "redis")]

    assert run.end(signal.SIGTERM) == 0
    assert not any(is_listening(f"//127.0.0.1:{port}") for port in ports)
    assert not (run.home / "env").exists()


def test_a_busy_port_is_named(up):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = up(f"--port={port}")
        assert run.end() == 1
    assert run.said(f"Cannot use port {port}")


def test_the_env_file_of_a_live_system_is_left_alone(up, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "env").write_text("BILLING_ENCRYPTION_KEYS=the-only-copy\n")
    run = up()
    assert run.end() == 1
    assert run.said("was not written by `up`")
    assert (run.home / "env").read_text() == "BILLING_ENCRYPTION_KEYS=the-only-copy\n"
