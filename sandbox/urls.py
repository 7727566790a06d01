from django.urls import URLResolver, path

from api.base import make_api
from sandbox import calls, hosted_page


def _mounted(prefix: str, namespace: str) -> URLResolver:
    api = make_api(namespace, title="Dozhim sandbox")
    api.add_router("", calls.router)
    return path(prefix, api.urls)


urlpatterns = [
    path("sandbox/pay/<slug:token>", hosted_page.pay),
    _mounted("api/v1/sandbox/", "sandbox"),
    _mounted("sandbox/", "sandbox-short"),
]
