#!/usr/bin/env python3
"""Sets up .venv in this checkout, then does one of:

python3 dev.py up [--port 8000] [--empty] [--web-only]    run the whole system in sandbox mode
python3 dev.py test [--long] [pytest arguments]           run the tests on throw-away PostgreSQL and Redis
python3 dev.py check                                      format, lint, types and the other checks
python3 dev.py chaos [--subscriptions N] [--faults N]     bill on real workers while killing them and the servers
python3 dev.py bench [NAME ...]                           measure speed against its targets
"""

import sys

if sys.version_info < (3, 11):  # noqa: UP036 (the one file that an older Python may be asked to run)
    sys.exit("Dozhim needs Python 3.11 or later.")

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from billing_project.local import servers
from billing_project.local.processes import LaunchError, interruptible

ROOT = Path(__file__).resolve().parent
# Resolved, because checkouts may share one environment through a symlink. For the same reason the
# project itself is never installed there.
VENV = (ROOT / ".venv").resolve()
PYTHON = str(VENV / "bin" / "python")
# Two processes for each core, since each waits for servers at times. Each takes a database of Redis.
IN_PARALLEL = [
    f"--numprocesses={min((os.cpu_count() or 1) * 2, 8)}",
    "--dist=loadfile",
    "--no-loadscope-reorder",
]
CHECKS = {
    "format": [PYTHON, "-m", "ruff", "format", "--check"],
    "lint": [PYTHON, "-m", "ruff", "check"],
    "types": [PYTHON, "-m", "mypy"],
    "imports": [str(VENV / "bin" / "lint-imports")],
    "migrations": [PYTHON, "manage.py", "makemigrations", "--check", "--dry-run", "--no-input"],
    "translations": [PYTHON, "-m", "billing_project.translations", "check"],
}


def set_up() -> None:
    """Make .venv hold requirements.txt. Quick when it already does, and safe to run several times at once."""
    requirements = ROOT / "requirements.txt"
    wanted = hashlib.sha256(requirements.read_bytes()).hexdigest()
    stamp = VENV / "requirements.sha256"
    VENV.mkdir(exist_ok=True)
    with (VENV / "set-up.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if Path(PYTHON).exists() and stamp.exists() and stamp.read_text() == wanted:
            return
        print("Installing requirements.txt into .venv", file=sys.stderr)
        uv = shutil.which("uv")
        if not Path(PYTHON).exists() or not (uv or (VENV / "bin" / "pip").exists()):
            advice = "Could not create .venv. On Debian or Ubuntu: sudo apt-get install python3-venv"
            must_run([sys.executable, "-m", "venv", *(["--without-pip"] if uv else []), str(VENV)], advice)
        install = (
            [uv, "pip", "install", "--python", PYTHON]
            if uv
            else [PYTHON, "-m", "pip", "install", "--no-compile"]
        )
        must_run([*install, "--quiet", "-r", str(requirements)], "Could not install requirements.txt.")
        stamp.write_text(wanted)


def run(command: list[str], **environment: str) -> int:
    with subprocess.Popen(command, cwd=ROOT, env={**os.environ, **environment}) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # Ctrl+C has reached the command too, and Popen gave it a moment; a signal to us alone has not.
            try:
                process.wait(3)
            except subprocess.TimeoutExpired:
                process.kill()
            raise


def must_run(command: list[str], complaint: str) -> None:
    if run(command) != 0:
        raise LaunchError(complaint)


def compile_translations() -> None:
    command = [PYTHON, "-m", "babel.messages.frontend", "--quiet", "compile", "-D", "django", "-d", "locale"]
    must_run(command, "Could not compile the translations.")


def up(arguments: list[str]) -> int:
    compile_translations()
    # Replaces this process, so that signals go straight to the launcher.
    os.execv(PYTHON, [PYTHON, str(ROOT / "manage.py"), "up", *arguments])


def test(arguments: list[str]) -> int:
    compile_translations()
    is_whole_suite = arguments in ([], ["--long"])
    with servers.throwaway() as addresses:
        return run(
            [PYTHON, "-m", "pytest", *(IN_PARALLEL if is_whole_suite else []), *arguments],
            DJANGO_SETTINGS_MODULE="tests.settings",
            **addresses,
        )


def chaos(arguments: list[str]) -> int:
    compile_translations()
    os.chdir(ROOT)
    os.execv(PYTHON, [PYTHON, "-m", "tests.chaos", *arguments])


def bench(arguments: list[str]) -> int:
    compile_translations()
    os.chdir(ROOT)
    os.execv(PYTHON, [PYTHON, "-m", "benchmarks", *arguments])


def check(arguments: list[str]) -> int:
    if arguments:
        raise LaunchError("check takes no arguments.")
    failed = []
    # makemigrations consults a database, and it must never be one from the environment.
    with servers.throwaway() as addresses:
        for name, command in CHECKS.items():
            print(f"== {name}", flush=True)
            if run(command, DJANGO_SETTINGS_MODULE="tests.settings", **addresses) != 0:
                failed.append(name)
    print(f"Failed: {', '.join(failed)}" if failed else "All checks passed.")
    return 1 if failed else 0


def main() -> int | str:
    name, *arguments = sys.argv[1:] or [""]
    command = {"up": up, "test": test, "check": check, "chaos": chaos, "bench": bench}.get(name)
    if command is None:
        print(__doc__)
        return 0 if name in ("-h", "--help") else 2
    # The tests start dozens of processes, and each would spend seconds compiling the same code.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    try:
        with interruptible():
            set_up()
            return command(arguments)
    except LaunchError as error:
        return str(error)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
