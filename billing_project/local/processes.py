"""Child processes that never outlive the launcher, however it ends."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import Any, Self

LOOPBACK = "127.0.0.1"
STOP_SECONDS = 5
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Runs beside each child, in its process group. Its input ends when the launcher closes it or dies, even
# by SIGKILL. It then asks the child to stop, waits for that, and kills whatever is left of the group.
_GUARD = """
read -r _
kill -s "$1" "$2"
tenths=$(($3 * 10))
while [ $((tenths -= 1)) -gt 0 ] && kill -0 "$2"; do sleep 0.1; done
kill -s KILL 0
"""


class LaunchError(Exception):
    """Something could not be started. The text is for the person at the terminal."""


class PortTaken(LaunchError):
    pass


class Child:
    """A program with its output in `log`. It has a process group of its own, so Ctrl+C reaches only us."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, *, stop_with: str = "TERM", **options: Any
    ) -> None:
        self.name = name
        self.log = log
        options.setdefault("stdin", subprocess.DEVNULL)
        with log.open("ab") as output:
            self._log_start = output.tell()
            # Inheritable descriptors stay open, so that every descendant holds the lock on the home.
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, process_group=0, close_fds=False, **options
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", stop_with, str(self.process.pid), str(STOP_SECONDS)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=self.process.pid,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def describe_exit(self) -> str:
        code = self.process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"{self.name} {how}"

    def failure(self, headline: str) -> LaunchError:
        output = self.output()
        kind = PortTaken if "already in use" in output else LaunchError
        return kind("\n".join([f"{headline}. The end of {self.log}:", *output.splitlines()[-20:]]))

    def wait_until(self, is_ready: Callable[[], bool], seconds: int = 120) -> None:
        deadline = time.monotonic() + seconds
        while not is_ready():
            if not self.running:
                raise self.failure(self.describe_exit())
            if time.monotonic() > deadline:
                raise self.failure(f"{self.name} was not ready after {seconds} seconds")
            time.sleep(0.05)

    def finish(self) -> None:
        """Wait for a one-off command, which must succeed."""
        with self:
            if self.process.wait() != 0:
                raise self.failure(self.describe_exit())

    def ask_to_stop(self) -> None:
        if self._guard.stdin:
            self._guard.stdin.close()

    def stop(self) -> None:
        """End the program and its process group. Harmless to repeat."""
        if self._guard.returncode is not None:
            return
        self.ask_to_stop()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(STOP_SECONDS)
        # The guard is not reaped yet, so this group id cannot have passed to a stranger.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._guard.wait()


@contextmanager
def interruptible() -> Iterator[None]:
    """Turn the first stop signal into KeyboardInterrupt and ignore the rest, so that clean-up finishes."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        for each in STOP_SIGNALS:
            signal.signal(each, signal.SIG_IGN)
        raise KeyboardInterrupt

    previous = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    for number, handler in previous.items():
        under_nohup = number == signal.SIGHUP and handler == signal.SIG_IGN
        if not under_nohup:
            signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def free_port(preferred: int = 0) -> int:
    """`preferred` if nobody is listening on it, otherwise any free port."""
    with suppress(OSError), socket.create_server((LOOPBACK, preferred)) as probe:
        return int(probe.getsockname()[1])
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])
