"""One costly evaluation at a time in a process, however many threads want its answer."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class _Answer(Generic[T]):
    value: T
    started: float
    finished: float


class Shared(Generic[T]):
    def __init__(self, evaluate: Callable[[], T], *, patience: float) -> None:
        """A caller who has waited `patience` seconds for another's evaluation gets `TimeoutError`."""
        self._evaluate = evaluate
        self._patience = patience
        self._turn = threading.Lock()
        self._last: _Answer[T] | None = None

    def fresh(self) -> T:
        """An answer whose evaluation began after this call did. All who waited for it share it."""
        asked = time.monotonic()
        return self._take_turn(lambda answer: answer.started > asked)

    def recent(self, *, reuse: float, while_busy: float) -> T:
        """An answer up to `reuse` seconds old or, rather than wait for another thread, `while_busy`."""
        asked, last = time.monotonic(), self._last
        if last and asked - last.finished < (while_busy if self._turn.locked() else reuse):
            return last.value
        return self._take_turn(lambda answer: asked - answer.finished < reuse)

    def _take_turn(self, will_do: Callable[[_Answer[T]], bool]) -> T:
        if not self._turn.acquire(timeout=self._patience):
            raise TimeoutError
        try:
            if not (self._last and will_do(self._last)):
                started = time.monotonic()
                self._last = _Answer(self._evaluate(), started, time.monotonic())
            return self._last.value
        finally:
            self._turn.release()
