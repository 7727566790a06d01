"""Usage events over HTTP beside plain SQL inserts, and billing a period with many of them."""

import http.client
import json
import random
import time
import tracemalloc
from contextlib import closing
from datetime import date, timedelta
from functools import partial
from statistics import median
from uuid import uuid4

from django.db import connection

from api import keys
from benchmarks import population, workers
from benchmarks.lab import Cost, Lab, execute, report, report_ratio, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock
from billing import signup
from core import clock
from customers import locking
from customers.models import Customer
from invoices.models import InvoiceLine
from subscriptions import usage_intake
from subscriptions.models import Collection, Meter, Plan, UsageEvent
from subscriptions.usage_intake import MOST_EVENTS, Event

CUSTOMERS = 100
BATCHES = 200
ROUNDS = 3
_START = date(2027, 2, 1)


def run(lab: Lab) -> None:
    _take_in(lab)
    small, large = (_bill(lab, lab.size(count)) for count in (100_000, 1_000_000))
    figures = f"{large[0].seconds * 1000:.0f} ms against {small[0].seconds * 1000:.0f} ms"
    report_ratio("Billing ten times the events", figures, large[0].seconds / small[0].seconds, at_most=11)
    memory = f"{large[1] / 1024:.0f} KiB against {small[1] / 1024:.0f} KiB"
    report("  its peak of Python's memory", memory, "within 10%", large[1] <= small[1] * 1.1)


def _open_shop(lab: Lab, name: str, customers: int) -> None:
    lab.create(name)
    population.open_shop()
    Meter.objects.create(code="calls", name="Calls")
    usage = [{"meter": "calls", "included": "0", "tiers": [{"up_to": None, "unit_price": "0.01"}]}]
    plan = Plan.objects.create(code="metered", name="Metered", price=0, usage=usage)
    with locking.locked_batch([], now=set_clock(_START)) as batch:
        for n in range(customers):
            signup.adopt(
                population.add_customer(batch, n), plan, collection=Collection.POSTPAID, paid_until=_START
            )
    population.work(messages=False)


def _take_in(lab: Lab) -> None:
    """One client, one batch at a time. The two ways take turns, each into an empty table."""
    _open_shop(lab, "usage", CUSTOMERS)
    chance, count = random.Random(1), lab.size(BATCHES) * MOST_EVENTS
    events = [
        {
            "id": str(uuid4()),
            "customer": f"c{chance.randrange(CUSTOMERS)}",
            "meter": "calls",
            "quantity": n % 9 + 1,
        }
        for n in range(count)
    ]
    batches = [events[start : start + MOST_EVENTS] for start in range(0, count, MOST_EVENTS)]
    secret, rounds = keys.issue("benchmark")[1], []
    with workers.web_server(lab) as (_server, port):
        _post(port, secret, batches[:1])
        for _ in range(ROUNDS):
            rates = []
            for send in (partial(_post, port, secret), _insert):
                execute(
                    "TRUNCATE subscriptions_usageevent, subscriptions_usageday, subscriptions_usagearrival"
                )
                rates.append(count / send(batches))
                require(UsageEvent.objects.count() == count, "not all events were stored")
            rounds.append(rates)
    over_http, plain = (median(rates) for rates in zip(*rounds, strict=True))
    figure = f"{over_http:.0f} a second, against {plain:.0f} by plain inserts: {over_http / plain:.2f}"
    report("Events over HTTP", figure, "at least a third", over_http * 3 >= plain)


def _post(port: int, secret: str, batches: list[list[dict[str, object]]]) -> float:
    bodies = [json.dumps({"events": batch}).encode() for batch in batches]
    headers = {"Host": "testserver", "Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        started = time.perf_counter()
        for body in bodies:
            client.request("POST", "/api/v1/usage", body, headers)
            answer = json.load(client.getresponse())
            require(answer.get("accepted") == MOST_EVENTS, f"the API answered {answer}")
        return time.perf_counter() - started


def _insert(batches: list[list[dict[str, object]]]) -> float:
    """One statement and one commit for each batch. The statements are written beforehand."""
    customers, meter, now = (
        dict(Customer.objects.values_list("external_id", "pk")),
        Meter.objects.get().pk,
        clock.now(),
    )
    statements = [
        "INSERT INTO subscriptions_usageevent (id, customer_id, meter_id, quantity, at) VALUES "
        + ", ".join(
            f"('{one['id']}', '{customers[str(one['customer'])]}', '{meter}', {one['quantity']}, '{now}')"
            for one in batch
        )
        for batch in batches
    ]
    with connection.cursor() as cursor:
        started = time.perf_counter()
        for statement in statements:
            cursor.execute(statement)
        return time.perf_counter() - started


def _bill(lab: Lab, count: int) -> tuple[Cost, int]:
    """One customer's month. Returns the median cost of billing it, and the peak of memory."""
    _open_shop(lab, "used", 1)
    first, now = set_clock(_START, hour=0), set_clock(RENEWAL_DAY)
    step = timedelta(days=28) / count
    for start in range(0, count, MOST_EVENTS):
        numbers = range(start, min(start + MOST_EVENTS, count))
        usage_intake.record([Event(f"{n:07}", "c0", "calls", 1, first + n * step) for n in numbers], now)
    usage_intake.notice_arrivals(now)
    costs = []
    for _ in range(ROUNDS):
        lab.create("billing", like="used")
        with lab.measuring() as cost:
            population.work(messages=False)
        require(InvoiceLine.objects.get(kind="usage").amount == count, "not every event was billed")
        costs.append(cost)
    lab.create("billing", like="used")
    tracemalloc.start()
    population.work(messages=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return sorted(costs, key=lambda cost: cost.seconds)[ROUNDS // 2], peak
