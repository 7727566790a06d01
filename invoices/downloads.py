"""A document as the answer to a request."""

import zipfile
from collections.abc import Iterable, Iterator
from typing import cast

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from notifications.outbox import Attachment


def response(document: Attachment) -> HttpResponse:
    return HttpResponse(document.render(), document.content_type, headers=_headers(document.name))


def streamed(name: str, content_type: str, chunks: Iterator[bytes]) -> HttpResponse:
    return cast(HttpResponse, StreamingHttpResponse(chunks, content_type, headers=_headers(name)))


def zipped(name: str, files: Iterable[Attachment]) -> HttpResponse:
    """Each file is sent as soon as it is made, so memory stays flat and no proxy is left waiting."""
    return streamed(name, "application/zip", _packed(files))


def _packed(files: Iterable[Attachment]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as packed:  # type: ignore[call-overload]
        for file in files:
            packed.writestr(file.name, file.render())
            yield pipe.drain()
    yield pipe.drain()


class _Pipe:
    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes) -> int:
        self._held += data
        return len(data)

    def flush(self) -> None:
        pass

    def drain(self) -> bytes:
        held, self._held = self._held, bytearray()
        return bytes(held)


def _headers(name: str) -> dict[str, str | None]:
    return {
        "Content-Disposition": content_disposition_header(True, name),
        "Cache-Control": "private, no-store",
    }
