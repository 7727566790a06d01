import threading

import pytest

from billing import usage
from billing.engine import tick
from core.collector import Collector
from invoices.models import InvoiceLine
from subscriptions.models import UsageEvent
from tests.story import roubles


@pytest.fixture
def anna(story):
    story.metered_plan("api", 100, included=10)
    anna = story.customer()
    anna.save_card("ok")
    anna.subscribe("api", "card")
    story.tick()
    return anna


def event(event_id, quantity=1, **more):
    return {"id": event_id, "customer": "c1", "meter": "calls", "quantity": quantity, **more}


def send(api, *events, **options):
    return api.post("/usage", {"events": events}, **options)


def billed_usage():
    return [line.amount / 100 for line in InvoiceLine.objects.filter(kind="usage").order_by("pk")]


def test_events_count_once_and_show_in_the_running_period_up_to_the_cap(api, story, anna):
    batch = [
        event(1, 20),
        event("b", "2.5"),
        event("c", 0.25, at="2027-02-02T03:00:00+20:00"),
        event("1", 99),
    ]
    assert send(api, *batch) == {"accepted": 3, "duplicates": 1}
    assert send(api, *batch) == {"accepted": 0, "duplicates": 4}
    (usage,) = api.items("/customers/c1/usage")
    assert usage == {
        **{"meter": "calls", "quantity": "22.75", "included": "10", "amount": "12.75", "currency": "RUB"},
        **{
            "subscription": str(anna.subscription.id),
            "period_start": "2027-02-01",
            "period_end": "2027-03-01",
        },
    }
    assert api.get("/customers/c1/balance")["available"] == "-12.75"

    cap = f"/subscriptions/{anna.subscription.id}/usage-cap"
    assert api.call("PUT", cap, {"amount": 50})["usage_cap"] == "50.00"
    # The longest ids, in the longest way that JSON can spell them.
    assert send(api, *(event(f"{n:03}" + "😀" * 197) for n in range(500)))["accepted"] == 500
    assert api.items("/customers/c1/usage")[0]["amount"] == "50.00"
    assert api.call("DELETE", cap)["usage_cap"] is None
    assert api.items("/customers/c1/usage")[0]["amount"] == "512.75"

    story.jump_to("03-01 00:01")
    assert [(one["quantity"], one["period_start"]) for one in api.items("/customers/c1/usage")] == [
        ("0", "2027-03-01")
    ]


def test_a_bad_event_is_named_and_refuses_the_whole_call(api, anna):
    faults = {
        "customer": ["nobody", None, "a\0", "\ud800", ["c1"]],
        "meter": ["disk"],
        "quantity": [-1, "1e3", "0.0000001", 10**15, True, None],
        "at": ["2027-02-01T12:00:00", "2027-02-03T12:00:00Z", "0001-01-01T00:00:00+23:00", 5],
        "colour": ["red"],
    }
    for field, values in faults.items():
        for value in values:
            error = send(api, event("good"), event("the-culprit") | {field: value}, status=422)
            assert (error["code"], list(error["fields"])) == ("bad_event", [f"events.1.{field}"]), value
            assert "the-culprit" in error["message"]
    for event_id in ("", "x" * 201, "a\0", "\ud800", 1.5):
        assert list(send(api, event(event_id), status=422)["fields"]) == ["events.0.id"]
    for events in ([event(n) for n in range(501)], [5], [event("a") | {"\ud800": 1}]):
        assert send(api, *events, status=422)["fields"]
    assert api.refusal("POST", "/usage", " " * 2_100_000) == "413 body_too_large"
    assert not UsageEvent.objects.exists()


def test_events_do_not_wait_for_the_customers_lock(api, anna, in_thread):
    with anna.acting() as account:
        account.customer.name = "Anna"
        # The row is written as well as locked, as it is late in billing.
        account.customer.save(update_fields=["name"])
        sending = in_thread(lambda: send(api, event("a", 15), headers={"Idempotency-Key": "1"}))
        assert sending.result(30)["accepted"] == 1
    assert api.items("/customers/c1/usage")[0]["amount"] == "5.00"


def test_events_that_come_while_their_period_is_billed_are_billed_once(
    api, story, anna, in_thread, monkeypatch
):
    def late(event_id, quantity=1):
        return event(event_id, quantity, at="2027-02-28T23:59:00+03:00")

    def keep_sending():
        sent = 0
        while not (sent and billed.is_set()):
            # Both senders use the same ids.
            send(api, late(f"racing {sent}"))
            sent += 1
        return sent

    def flush_after_an_event(collector):
        # Billing has read the usage and priced it, and has not committed.
        if any(line.kind == "usage" for line in collector.added(InvoiceLine)) and not squeezed_in:
            squeezed_in.append(in_thread(lambda: send(api, late("squeezed in", 1000))).result(30))
        flush(collector)

    billed, squeezed_in, flush = threading.Event(), [], Collector.flush
    monkeypatch.setattr(Collector, "flush", flush_after_an_event)
    send(api, event("early", 30))
    story.jump_to("03-01")
    senders = [in_thread(keep_sending) for _ in range(2)]
    try:
        tick.work_through()
    finally:
        billed.set()
    racing = max(sender.result() for sender in senders)
    assert squeezed_in == [{"accepted": 1, "duplicates": 0}]

    story.run_to("04-01")
    first, second = billed_usage()
    assert (first + second, second >= 1000) == (30 - 10 + 1000 + racing, True)
    assert {invoice.status for invoice in anna.invoices} == {"paid"}


def test_a_lowered_cap_holds_in_full_once_cheaper_rates_include_what_was_run_up(api, story, anna):
    anna.use(210)
    anna.do(usage.set_cap, roubles(50))
    cheaper = [{"meter": "calls", "included": 500, "tiers": [{"unit_price": "1"}]}]
    api.call("PATCH", "/plans/api", {"usage": cheaper})
    anna.use(900)
    story.run_to("03-01")
    assert billed_usage() == [50]
