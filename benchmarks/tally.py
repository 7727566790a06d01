"""Counts what every process asks of PostgreSQL, Django's checks of a kept connection included; but not BEGIN or COMMIT.

Each query adds a byte to a file: one for the benchmark's own process, and one for all that it starts.
"""

import os
from pathlib import Path
from typing import Any

import psycopg


def open_in(folder: Path) -> None:
    os.environ.update(BENCHMARK_TALLY=str(folder), BENCHMARK_PID=str(os.getpid()))
    for name in ("own", "others"):
        _path(name).write_bytes(b"")


def start_counting() -> None:
    name = "own" if os.environ["BENCHMARK_PID"] == str(os.getpid()) else "others"
    file, execute = os.open(_path(name), os.O_WRONLY | os.O_APPEND), psycopg.Cursor.execute

    def counted(*arguments: Any, **options: Any) -> Any:
        os.write(file, b".")
        return execute(*arguments, **options)

    setattr(psycopg.Cursor, "execute", counted)  # noqa: B010


def own() -> int:
    return _path("own").stat().st_size


def of_others() -> int:
    return _path("others").stat().st_size


def _path(name: str) -> Path:
    return Path(os.environ["BENCHMARK_TALLY"], f"{name}.tally")
