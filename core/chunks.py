from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def chunked(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Lists of `size` items; the last may be shorter. Python 3.11 has no `itertools.batched`."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk
