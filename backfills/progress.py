"""How a long import or repair shows its progress: a bar in a terminal, nothing in the admin."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import Progress

T = TypeVar("T")


class Track(Protocol):
    """Shows the progress of a loop."""

    def __call__(self, items: Sequence[T], description: str, /) -> Iterable[T]: ...


def silently(items: Sequence[T], description: str, /) -> Iterable[T]:
    return items


@contextmanager
def progress_bar(verbosity: int) -> Iterator[Track]:
    with Progress(console=Console(stderr=True), disable=not verbosity) as progress:

        def track(items: Sequence[T], description: str, /) -> Iterable[T]:
            return progress.track(items, description=description)

        yield track
