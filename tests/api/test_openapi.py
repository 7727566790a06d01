"""The OpenAPI document, as the tools that integrators use read it."""

import importlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.servers.basehttp import WSGIRequestHandler
from ninja.openapi.schema import OpenAPISchema

from api import payloads
from api.urls import api as definition
from notifications.models import EVENT_TYPES, Webhook
from tests.story import day
from tests.support.variants import examples, is_long

PROGRAMS = Path(sys.executable).parent


def run(program, *arguments, folder, **environment):
    """The generator looks for ruff on PATH. No proxy may stand between a tool and loopback."""
    environment |= {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", "no_proxy": "*", "NO_COLOR": "1"}
    done = subprocess.run(
        [PROGRAMS / program, *arguments],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_document_names_each_shape_and_call_once_and_has_every_event(monkeypatch):
    def add_without_replacing(document, definitions):
        for name, shape in definitions.items():
            assert document.schemas.setdefault(name, shape) == shape, f"Two classes are called {name}"

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", add_without_replacing)
    document = definition.get_openapi_schema(path_prefix="/")
    calls = [(method, call) for path in document["paths"].values() for method, call in path.items()]
    names = [call["operationId"] for _method, call in calls]
    assert (len(set(names)), max(map(len, names)) < 30) == (len(names), True)
    for method, call in calls:
        assert {401, 422, 429} <= call["responses"].keys()
        assert any(one["name"] == "Idempotency-Key" for one in call["parameters"]) == (method != "get")
    assert set(document["webhooks"]) == set(EVENT_TYPES)
    for data in payloads.DATA.values():
        assert (
            document["components"]["schemas"][data.__name__]["properties"].keys() == data.model_fields.keys()
        )


@pytest.fixture
def generated(api, live_server, tmp_path, monkeypatch):
    """Imports a module of a client that was made from the served document."""
    arguments = ["generate", "--url", f"{live_server.url}/api/v1/openapi.json", "--fail-on-warning"]
    assert "warning" not in run("openapi-python-client", *arguments, folder=tmp_path).lower()
    monkeypatch.syspath_prepend(tmp_path / "dozhim-client")
    monkeypatch.setenv("no_proxy", "*")
    return lambda name: importlib.import_module(f"dozhim_client.{name}")


@pytest.mark.long_run
def test_a_generated_client_runs_a_subscription_from_sign_up_to_cancellation(
    api, story, live_server, generated
):
    def call(name, *ids, **more):
        return generated(f"api.{name}").sync(*ids, client=client, **more)

    shapes = generated("models")
    with generated("client").AuthenticatedClient(live_server.url, api.secret) as client:
        aggregation, interval = shapes.Aggregation.SUM, shapes.Interval.MONTH
        call("usage.create_meter", body=shapes.NewMeter(code="calls", name="Calls", aggregation=aggregation))
        tariff = shapes.NewTariff(meter="calls", included=10, tiers=[shapes.NewTier(unit_price="0.50")])
        plan = shapes.NewPlan(code="api", name="API", price="280.00", interval=interval, usage=[tariff])
        call("plans.create_plan", body=plan)
        anna = shapes.NewCustomer(id="firm/7", name="Anna", email="anna@example.com")
        first, again = (call("customers.create_customer", body=anna, idempotency_key="7") for _ in range(2))
        assert (first.id, first) == ("firm/7", again)
        refused = call("customers.create_customer", body=anna)
        assert (type(refused), refused.code) == (shapes.Error, "customer_exists")
        api.call("PUT", "/sandbox/customers/firm/7/card", {"outcomes": ["insufficient_funds"]})

        wanted = shapes.NewSubscription(customer=anna.id, plan="api", collection=shapes.Collection.CARD)
        subscription = call("subscriptions.create_subscription", body=wanted)
        assert subscription.status == shapes.Status.PENDING
        story.tick()
        api.call("PUT", "/sandbox/customers/firm/7/card", {"outcomes": ["ok"]})
        story.tick()
        assert call("customers.get_access", anna.id).access == shapes.Access.FULL

        used = shapes.UsageEvent(id="1", customer=anna.id, meter="calls", quantity=110)
        assert call("usage.report_usage", body=shapes.UsageBatch(events=[used])).accepted == 1
        call("subscriptions.set_usage_cap", subscription.id, body=shapes.UsageCap(amount="50"))
        story.run_to("02-15")
        upgrade = call(
            "subscriptions.change_subscription", subscription.id, body=shapes.WantedTerms(quantity=2)
        )
        assert upgrade.invoice.total == "140.00"
        story.tick()
        assert call("subscriptions.cancel_subscription", subscription.id).cancel_on == day("03-01")
        story.run_to("03-01")
        assert call("subscriptions.get_subscription", subscription.id).status == shapes.Status.CANCELLED
        invoices = call("invoices.list_invoices", customer=anna.id, from_=day("02-01")).items
        assert [(one.total, one.status) for one in invoices] == [
            ("280.00", "paid"),
            ("140.00", "paid"),
            ("50.00", "paid"),
        ]
        assert call("invoices.get_invoice_pdf", invoices[0].number).payload.read().startswith(b"%PDF")
        call(
            "payments.refund_payment", api.items("/payments")[0]["id"], body=shapes.RefundRequest(amount="1")
        )

    # Each event is what the document says of its webhook, and no more.
    events = api.items("/events")
    assert len({event["type"] for event in events}) >= 15
    for event in events:
        body = payloads.bodies()[event["type"]]
        assert body.model_validate(event).data.model_extra == {}, event
        assert getattr(shapes, body.__name__).from_dict(event).to_dict() == event


@pytest.fixture
def looked_up(monkeypatch):
    """The names that the server asks for, other than its own. None is answered."""
    names, resolve = [], socket.getaddrinfo

    def only_loopback(host, *more, **options):
        if host not in ("localhost", "127.0.0.1"):
            names.append(host)
            raise socket.gaierror(host)
        return resolve(host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    return names


@pytest.mark.long_run
def test_schemathesis_finds_nothing(
    api, story, live_server, start_receiver, looked_up, tmp_path, monkeypatch
):
    # Otherwise the test server holds each answer back for 40 ms.
    monkeypatch.setattr(WSGIRequestHandler, "disable_nagle_algorithm", True)
    story.metered_plan("api", 100, can_pause=True)
    story.add_on("disk", 280)
    anna = story.subscriber("card", plan="api", card=["ok"], paid_until=None)
    story.tick()
    product = start_receiver()
    known = {
        "SUBSCRIPTION": str(anna.subscription.id),
        "PAYMENT": api.items("/payments")[0]["id"],
        "ENDPOINT": api.create("/webhooks", {"url": f"{product.url}/first"})["id"],
        "RECEIVER": product.url,
    }
    api.create("/promo-codes", {"code": "spring", "percent": 10})
    phases = "examples,coverage,fuzzing" if is_long() else "fuzzing"
    report = run(
        "schemathesis",
        *("--config-file", Path(__file__).with_name("schemathesis.toml")),
        *("run", f"{live_server.url}/api/v1/openapi.json", "--header", f"Authorization: Bearer {api.secret}"),
        *("--phases", phases, "--max-examples", str(examples(3, long=25))),
        folder=tmp_path,
        **known,
    )
    calls = sum(map(len, definition.get_openapi_schema()["paths"].values()))
    assert f"Tested: {calls}" in report
    # No queue runs here, so no endpoint is ever called, whatever was generated for its address.
    assert (looked_up, product.requests, Webhook.objects.filter(tries__gt=0).count()) == ([], [], 0)
