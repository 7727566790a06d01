"""Private PostgreSQL and Redis servers: on loopback, behind passwords, with their data in a given folder."""

import os
import pwd
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from billing_project.local import programs
from billing_project.local.processes import LOOPBACK, Child, LaunchError, PortTaken, free_port

ROLE = DATABASE = "dozhim"
# With no locale, a case-insensitive search for Cyrillic text silently finds nothing.
LOCALE_OPTIONS = [
    "--encoding=UTF8",
    "--locale=C",
    f"--lc-ctype={'UTF-8' if sys.platform == 'darwin' else 'C.UTF-8'}",
    "--locale-provider=icu",
    "--icu-locale=ru-RU",
]


class Server(NamedTuple):
    child: Child
    url: str


@contextmanager
def throwaway() -> Iterator[dict[str, str]]:
    """Empty servers that vanish afterwards. Yields their DATABASE_URL and REDIS_URL."""
    password = secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="dozhim-") as name:
        folder = Path(name)
        # Quicker than TCP for the tests' many small statements. It has no file, and needs the password too.
        tuning = ["unix_socket_directories=@dozhim"] if sys.platform == "linux" else []
        with (
            postgresql(
                folder / "postgresql", folder / "postgresql.log", password, durable=False, tuning=tuning
            ) as database,
            redis(folder / "redis", folder / "redis.log", password) as broker,
        ):
            yield {"DATABASE_URL": database.url, "REDIS_URL": broker.url}


@contextmanager
def postgresql(
    folder: Path, log: Path, password: str, *, durable: bool = True, tuning: Sequence[str] = ()
) -> Iterator[Server]:
    """Run the cluster in `folder`, creating it the first time. No other server may be using that folder."""
    initdb = programs.locate("initdb")
    postgres = initdb.with_name("postgres")
    folder.mkdir(mode=0o700, exist_ok=True)
    with _unprivileged(folder) as (folder_for_server, options):
        if not (folder / "data").exists():
            _create_cluster(initdb, folder_for_server, log, password, durable, options)
        # After a crash this names a process id that may now be someone else's, which would block the start.
        pid_file = folder / "data" / "postmaster.pid"
        pid_file.unlink(missing_ok=True)
        settings = [
            f"listen_addresses={LOOPBACK}",
            "unix_socket_directories=",
            "max_connections=200",
            *tuning,
        ]
        if not durable:
            settings += ["fsync=off", "synchronous_commit=off", "full_page_writes=off"]

        def start(port: int) -> Child:
            flags = [f"-D{folder_for_server}/data", f"-p{port}", *(f"--{setting}" for setting in settings)]
            return Child("PostgreSQL", [postgres, *flags], log, stop_with="INT", **options)

        def is_ready(port: int) -> bool:
            try:
                return pid_file.read_text().split()[-1:] == ["ready"]
            except FileNotFoundError:
                return False

        with _listening(folder, start, is_ready) as (child, port):
            yield Server(child, f"postgres://{ROLE}:{password}@{LOOPBACK}:{port}/{DATABASE}")


@contextmanager
def redis(folder: Path, log: Path, password: str) -> Iterator[Server]:
    """Run Redis with nothing saved to disk: it carries only wake-up calls."""
    program = programs.locate("redis-server")
    folder.mkdir(mode=0o700, exist_ok=True)
    config = folder / "redis.conf"

    def start(port: int) -> Child:
        # In a file, because any user can read a command line.
        config.write_text(f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\n')
        return Child("Redis", [program, config], log, cwd=folder, env={**os.environ, "LC_ALL": "C"})

    def is_ready(port: int) -> bool:
        try:
            with socket.create_connection((LOOPBACK, port), timeout=1) as connection:
                connection.sendall(f"AUTH {password}\r\n".encode())
                return connection.recv(16).startswith(b"+OK")
        except OSError:
            return False

    with _listening(folder, start, is_ready) as (child, port):
        yield Server(child, f"redis://:{password}@{LOOPBACK}:{port}/0")


@contextmanager
def _listening(
    folder: Path, start: Callable[[int], Child], is_ready: Callable[[int], bool]
) -> Iterator[tuple[Child, int]]:
    """Start a server on the port it had last time, or on another if someone has taken that."""
    remembered = folder / "port"
    port = free_port(preferred=int(remembered.read_text() or 0) if remembered.exists() else 0)
    for tries_left in (2, 1, 0):
        with start(port) as child:
            try:
                child.wait_until(partial(is_ready, port))
            except PortTaken:
                if not tries_left:
                    raise
                port = free_port()
                continue
            remembered.write_text(str(port))
            yield child, port
            return


@contextmanager
def _unprivileged(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the path by which PostgreSQL reaches `folder`, and the options to start its programs with.

    PostgreSQL refuses to run as root, and another user cannot walk through root's private folders. So that
    user inherits the folder already open and reaches it through /proc, and no parent needs loosening.
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "LC_"))}
    options: dict[str, Any] = {"cwd": "/", "env": {**environment, "LC_ALL": "C"}}
    if os.geteuid() != 0:
        yield folder, options
        return
    if sys.platform != "linux":
        raise LaunchError("PostgreSQL does not run as root. Run this as an ordinary user.")
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    if folder.stat().st_uid != user.pw_uid:
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    descriptor = os.open(folder, os.O_RDONLY)
    os.set_inheritable(descriptor, True)
    try:
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        yield Path(f"/proc/self/fd/{descriptor}"), options
    finally:
        os.close(descriptor)


def _create_cluster(
    initdb: Path, folder: Path, log: Path, password: str, durable: bool, options: dict[str, Any]
) -> None:
    # Built under another name, so that an interrupted start leaves no half-made cluster.
    draft = folder / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    password_file = folder / "password"
    password_file.write_text(password)
    password_file.chmod(0o644)  # the folder keeps everyone but the server out
    flags = [f"--username={ROLE}", "--auth=scram-sha-256", f"--pwfile={password_file}", *LOCALE_OPTIONS]
    Child("initdb", [initdb, draft, *flags, *([] if durable else ["--no-sync"])], log, **options).finish()
    password_file.unlink()
    with tempfile.TemporaryFile() as sql:
        sql.write(f"CREATE DATABASE {DATABASE}\n".encode())
        sql.seek(0)
        flags = ["--single", f"-D{draft}", "--exit_on_error=on", f"--fsync={durable}", "postgres"]
        Child("PostgreSQL", [initdb.with_name("postgres"), *flags], log, stdin=sql, **options).finish()
    draft.rename(folder / "data")
