"""`dozhim up` as a person runs it: real processes, watched from outside."""

import signal
import socket

import pytest

from tests.support.processes import is_listening, wait_for


@pytest.mark.long_run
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
