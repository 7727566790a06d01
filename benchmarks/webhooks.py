"""How much of a slow endpoint's capacity is used."""

from benchmarks import population, workers
from benchmarks.lab import Lab, report, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock
from customers import locking
from notifications.outbox import publish
from notifications.webhooks import endpoints

# Enough for the work to pass from one process to another.
COUNT = 2400
ANSWER_SECONDS = 0.1
AT_ONCE = 16


def run(lab: Lab) -> None:
    lab.create("webhooks")
    endpoints.add(f"{lab.product_url}/{ANSWER_SECONDS}", requests_at_once=AT_ONCE)
    count = lab.size(COUNT)
    with locking.locked_batch([], now=set_clock(RENEWAL_DAY)) as batch:
        account = population.add_customer(batch, 0)
        for n in range(count):
            publish(account, "invoice.paid", {"number": str(n)})
    lab.heard_outside()
    with workers.started(lab) as shift:
        seconds = shift.work().seconds
    require(lab.heard_outside()["events"] == count, "not every event arrived once")
    rate, possible = count / seconds, AT_ONCE / ANSWER_SECONDS
    figure = f"{rate:.0f} events a second of {possible:.0f} possible"
    report(f"{AT_ONCE} requests at once", figure, "at least 80%", rate >= 0.8 * possible)
