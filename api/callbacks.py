"""Where gateways call back. The adapter, not an API key, decides whether a callback is authentic."""

from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from api.base import answering_in_json, read_body, wrong_method
from api.errors import ApiError, NotFound
from core import clock
from core.addresses import sender_of
from payments import callbacks, registry
from payments.gateways.base import Callback


@answering_in_json
def receive(request: HttpRequest, name: str, topic: str = "") -> HttpResponse:
    if name not in registry.names():
        raise NotFound(_("No gateway is configured under this name."))
    if request.method != "POST":
        return wrong_method("POST")
    callback = Callback(
        body=read_body(request, callbacks.MAX_BYTES),
        headers={header.lower(): value for header, value in request.headers.items()},
        topic=topic,
        sender=sender_of(request),
    )
    if not callbacks.receive(name, callback, clock.now()):
        raise ApiError(403, "forged_callback", _("The callback could not be authenticated."))
    content_type, body = registry.gateway(name).acknowledgement
    return HttpResponse(body, content_type=content_type)
