"""A document as the answer to a request."""

from collections.abc import Iterator
from typing import cast

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from notifications.outbox import Attachment


def response(document: Attachment) -> HttpResponse:
    return HttpResponse(document.render(), document.content_type, headers=_headers(document.name))


def streamed(name: str, content_type: str, chunks: Iterator[bytes]) -> HttpResponse:
    return cast(HttpResponse, StreamingHttpResponse(chunks, content_type, headers=_headers(name)))


def _headers(name: str) -> dict[str, str | None]:
    return {
        "Content-Disposition": content_disposition_header(True, name),
        "Cache-Control": "private, no-store",
    }
