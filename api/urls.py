from django.urls import path, re_path

from api import callbacks, health, metrics, payloads
from api.base import make_api, unknown_route
from api.routes import (
    activity,
    balance,
    changes,
    customers,
    events,
    history,
    invoices,
    payments,
    plans,
    promo_codes,
    reports,
    seller,
    subscriptions,
    usage,
    webhooks,
)

api = make_api(
    "api",
    payloads.bodies,
    title="Dozhim",
    version="1",
    description=(
        "Amounts are strings, dates and instants are ISO 8601. Every error is a 4xx with a stable `code` and a "
        "`message`. Any call that writes may carry an `Idempotency-Key` header, which makes it safe to repeat."
    ),
)
# A customer's id may hold slashes, so calls under one come before the pattern in `customers` that takes them all.
RESOURCES = (
    seller,
    plans,
    history,
    activity,
    usage,
    balance,
    promo_codes,
    customers,
    subscriptions,
    changes,
    invoices,
    payments,
    events,
    webhooks,
    reports,
)
for resource in RESOURCES:
    api.add_router("", resource.router)

urlpatterns = [
    path("api/v1/", api.urls),
    re_path(r"^api(?:/|$)", unknown_route),
    path("health", health.watchdog),
    path("health/live", health.live),
    path("metrics", metrics.scrape),
    path("callbacks/<str:name>", callbacks.receive),
    path("callbacks/<str:name>/<slug:topic>", callbacks.receive),
]
