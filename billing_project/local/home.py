"""The folder in which `up` keeps a system: its data, logs, secrets and the `env` file."""

import base64
import fcntl
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from billing_project.local.processes import STOP_SECONDS, LaunchError


class Home:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env_file = folder / "env"
        self._secrets_file = folder / "secrets"

    def log(self, name: str) -> Path:
        return self.folder / "logs" / f"{name}.log"

    @contextmanager
    def occupied(self) -> Iterator[None]:
        """Hold the home alone, with no process of an earlier run alive and no `env` file before or after."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._refuse_foreign_env_file()
        with (
            (self.folder / "up.lock").open("a") as launcher,
            (self.folder / "processes.lock").open("a") as descendants,
        ):
            if not _lock(launcher):
                raise LaunchError(
                    f"Dozhim is already running in {self.folder}. "
                    "Stop it first, or set BILLING_HOME to another folder."
                )
            self.env_file.unlink(missing_ok=True)
            # Every child inherits this lock. Those of a killed launcher are still on their way out.
            deadline = time.monotonic() + 4 * STOP_SECONDS
            while not _lock(descendants):
                if time.monotonic() > deadline:
                    raise LaunchError(
                        f"Processes of an earlier run still use {self.folder}. "
                        f"`lsof {descendants.name}` lists them; stop them and try again."
                    )
                time.sleep(0.1)
            os.set_inheritable(descendants.fileno(), True)
            (self.folder / "logs").mkdir(mode=0o700, exist_ok=True)
            try:
                yield
            finally:
                self.env_file.unlink(missing_ok=True)

    def secrets(self) -> dict[str, str]:
        """Random the first time, and the same ever after."""
        if not self._secrets_file.exists():
            _write_private(
                self._secrets_file,
                {
                    "DATABASE_PASSWORD": secrets.token_hex(16),
                    "REDIS_PASSWORD": secrets.token_hex(16),
                    "BILLING_SECRET_KEY": secrets.token_hex(32),
                    "BILLING_ENCRYPTION_KEYS": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
                    "BILLING_API_KEY": secrets.token_hex(24),
                    "BILLING_ADMIN_PASSWORD": secrets.token_hex(10),
                },
            )
        return dict(line.split("=", 1) for line in self._secrets_file.read_text().splitlines())

    def publish(self, settings: dict[str, str]) -> None:
        _write_private(self.env_file, settings)

    def _refuse_foreign_env_file(self) -> None:
        # A live system's file may hold the only copy of the keys to its saved cards.
        if self.env_file.exists() and not (
            self._secrets_file.exists() and self.secrets()["BILLING_SECRET_KEY"] in self.env_file.read_text()
        ):
            raise LaunchError(
                f"{self.env_file} was not written by `up`, which would replace it. "
                "Set BILLING_HOME to another folder."
            )


def _lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _write_private(path: Path, values: dict[str, str]) -> None:
    """Write `KEY=value` lines that only the owner can read. The file appears whole or not at all."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.writelines(f"{key}={' '.join(value.splitlines())}\n" for key, value in values.items())
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
