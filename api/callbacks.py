"""Where gateways call back. The adapter, not an API key, decides whether a callback is authentic."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from api.base import answering_in_json, read_body, wrong_method
from api.errors import ApiError, NotFound
from core import clock
from core.addresses import sender_of
from payments import registry
from payments.attempts import callbacks
from payments.gateways.base import Callback
from payments.models import ReceivedCallback


@answering_in_json
def receive(request: HttpRequest, name: str, topic: str = "") -> HttpResponse:
    if name not in registry.names():
        raise NotFound(_("No gateway is configured under this name."))
    if request.method != "POST":
        return wrong_method("POST")
    callback = Callback(
        body=b"",
        headers={header.lower(): value for header, value in request.headers.items()},
        topic=topic,
        sender=sender_of(request),
    )
    try:
        callback = replace(callback, body=read_body(request, callbacks.MAX_BYTES))
    except ApiError:
        callbacks.log_refusal(name, callback, ReceivedCallback.State.TOO_LARGE, "", clock.now())
        raise
    if not callbacks.receive(name, callback, clock.now()):
        raise ApiError(403, "forged_callback", _("The callback could not be authenticated."))
    content_type, body = registry.gateway(name).acknowledgement
    return HttpResponse(body, content_type=content_type)
