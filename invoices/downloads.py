"""A document as the answer to a request."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from notifications.outbox import Attachment


def response(document: Attachment) -> HttpResponse:
    headers = {
        "Content-Disposition": content_disposition_header(True, document.name),
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(document.render(), document.content_type, headers=headers)
