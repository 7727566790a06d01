"""`--profile`: where Python's time goes, by py-spy's samples, and where PostgreSQL's does, by its own statistics."""

import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings

from benchmarks.lab import Lab, require

LINES = 15
_OUR_FRAME = re.compile(rf"\(((?:{'|'.join(settings.BILLING_APPS)}|billing_project(?!/cli))/[\w/]+)\.py")
_STATEMENTS = """
SELECT regexp_replace(regexp_replace(query, '^SELECT "[^(]*? FROM', 'SELECT FROM'), '\\s+', ' ', 'g'),
    calls, total_exec_time
FROM pg_stat_statements ORDER BY total_exec_time DESC
"""


@contextmanager
def taken(lab: Lab, name: str, *parents: int) -> Iterator[None]:
    """Of these processes and their children. The stacks are left in the lab's folder, for a flame graph."""
    if not lab.profile:
        yield
        return
    lab.observer.execute(
        "CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()"
    )
    spy = [
        str(Path(sys.executable).with_name("py-spy")),
        "record",
        "--subprocesses",
        "--nonblocking",
        # Or a thread that waits for a free core, after a read from a socket, would count as working.
        "--gil",
        "--format=raw",
    ]
    files = [lab.folder / f"{name}-{number}.stacks" for number in range(len(parents))]
    spies = [
        subprocess.Popen([*spy, f"--pid={pid}", f"--output={file}"], stdout=subprocess.DEVNULL)
        for pid, file in zip(parents, files, strict=True)
    ]
    try:
        yield
    finally:
        for one in spies:
            one.send_signal(signal.SIGINT)
            one.wait()
    require(
        all(file.exists() for file in files),
        "py-spy took no samples. It may need root to attach to a process",
    )
    _print_python([line for file in files for line in file.read_text().splitlines()])
    _print_database(lab)


def _print_python(stacks: list[str]) -> None:
    modules = Counter[str]()
    for line in stacks:
        frames, _, samples = line.rpartition(" ")
        modules[["Django, Celery and gunicorn by themselves", *_OUR_FRAME.findall(frames)][-1]] += int(
            samples
        )
    print("    Python's time outside system calls, by module, with the libraries that it calls:")
    for module, count in modules.most_common(LINES):
        print(f"    {count / modules.total():5.1%}  {module}")


def _print_database(lab: Lab) -> None:
    statements = lab.observer.execute(_STATEMENTS).fetchall()
    total = sum(time for _query, _calls, time in statements)
    print("    The time of statements, with their waits for locks and without planning and commits:")
    for query, calls, time in statements[:LINES]:
        print(f"    {time / total:5.1%}  {calls:6} calls  {query[:90]}")
