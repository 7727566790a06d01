"""Keeping a test process and its PostgreSQL backend on one core. They take turns, and on a virtual machine waking
another core for each query can cost more than the query."""

import os
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def sharing_a_core(connection):
    backend = connection.connection.info.backend_pid
    if "PYTEST_XDIST_WORKER" not in os.environ or not _is_on_this_machine(backend, connection):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    own = {cores[int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw")) % len(cores)]}
    for process in (0, backend):
        os.sched_setaffinity(process, own)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _is_on_this_machine(backend, connection):
    """Only Linux has this file, and only there can a process be given a core."""
    title = Path(f"/proc/{backend}/cmdline")
    return title.exists() and connection.settings_dict["NAME"].encode() in title.read_bytes()
