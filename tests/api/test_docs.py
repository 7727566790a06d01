import re
from contextlib import closing
from pathlib import Path

from api import keys
from api.urls import api as definition
from notifications.models import EVENT_TYPES, Event

DOCS = Path(__file__).parents[2] / "docs"


def test_the_code_of_the_integration_guide_runs(db, live_server, start_receiver, monkeypatch):
    product, script = start_receiver(), {}
    monkeypatch.setenv("BILLING_URL", live_server.url)
    monkeypatch.setenv("BILLING_API_KEY", keys.issue("product")[1])
    monkeypatch.setenv("PRODUCT_WEBHOOK_URL", product.url)

    for block in re.findall(r"```python\n(.*?)```", (DOCS / "integrate.md").read_text(), re.DOTALL):
        exec(block, script)

    with closing(script["billing"]):
        assert "/checkout/" in script["subscribe_url"](7)
        assert "/portal/" in script["manage_billing_url"](7)
        script["known_access"].clear()
        headers, body = product.requests[-1]
        script["handle_webhook"](body, headers)
    assert script["known_access"]["7"]["features"] == ["export"]
    assert len(product.requests) == Event.objects.count()
    assert {event["type"] for event in product.events} <= set(EVENT_TYPES)


def test_the_reference_names_every_address_and_event_type():
    reference = (DOCS / "reference" / "api.md").read_text()
    names = [*definition.get_openapi_schema(path_prefix="/")["paths"], *EVENT_TYPES]
    assert [name for name in names if not re.search(re.escape(name) + "[`?]", reference)] == []
