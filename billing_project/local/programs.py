"""Finds the PostgreSQL and Redis programs, and installs the missing ones."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from billing_project.local.processes import LaunchError

OLDEST_POSTGRESQL = 15
# Program -> its package, which has the same name in conda-forge and Debian.
PACKAGES = {"initdb": "postgresql", "redis-server": "redis-server"}


def locate(program: str) -> Path:
    """The real path of a program in PACKAGES, installed first if need be."""
    if found := _find(program):
        return found
    cache = _cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    cache.chmod(0o755)  # whatever the umask: PostgreSQL may run as another user
    with (cache / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _find(program):
            _install(PACKAGES[program])
    if found := _find(program):
        return found
    raise LaunchError(
        f"Installing {PACKAGES[program]} gave no usable {program}. "
        f"Dozhim needs Redis and PostgreSQL {OLDEST_POSTGRESQL} or later on PATH."
    )


def _cache_folder() -> Path:
    # Root runs PostgreSQL as another user, who cannot read programs under root's home.
    if os.geteuid() == 0:
        return Path("/var/cache/dozhim")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dozhim"


def _find(program: str) -> Path | None:
    folders: list[str | Path] = [
        *os.get_exec_path(),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True),
        *(marker.parent / "bin" for marker in _cache_folder().glob("*/.complete")),
    ]
    for folder in folders:
        found = shutil.which(program, path=folder)
        if found and (program != "initdb" or _postgresql_version(found) >= OLDEST_POSTGRESQL):
            return Path(found).resolve()
    return None


def _postgresql_version(initdb: str) -> int:
    banner = subprocess.run([initdb, "--version"], capture_output=True, text=True).stdout
    version = re.search(r"\d+", banner)
    return int(version[0]) if version else 0


def _install(package: str) -> None:
    if conda := next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None):
        prefix = _cache_folder() / package
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
        _run([conda, "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge", package])
        (prefix / ".complete").touch()
    elif shutil.which("apt-get"):
        _install_with_apt(package)
    elif sys.platform == "darwin":
        raise _install_by_hand(package, f"brew install {package.removesuffix('-server')}")
    else:
        raise _install_by_hand(package, f"conda install -c conda-forge {package}")


def _install_with_apt(package: str) -> None:
    terminal = sys.stdin.isatty()
    sudo = [] if os.geteuid() == 0 else ["sudo"] if terminal else ["sudo", "--non-interactive"]
    if (sudo and not shutil.which("sudo")) or (
        terminal and input(f"Install {package} with apt-get? [Y/n] ").strip().lower() not in ("", "y", "yes")
    ):
        raise _install_by_hand(package, f"sudo apt-get install {package}")
    _run([*sudo, "apt-get", "update", "-qq"])
    _run([*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-qqy", package])


def _install_by_hand(package: str, command: str) -> LaunchError:
    return LaunchError(f"{package} is missing. Install it, then try again:\n    {command}")


def _run(command: list[str]) -> None:
    print(f"Installing: {shlex.join(command)}", file=sys.stderr)
    if subprocess.run(command, stdout=sys.stderr, umask=0o022).returncode != 0:
        raise LaunchError(f"This failed; run it yourself, then try again:\n    {shlex.join(command)}")
