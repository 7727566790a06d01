"""The two cases that are mostly letters: a transfer invoice with its PDF mailed, and a declined card's whole week."""

from benchmarks import population, profiles, workers
from benchmarks.lab import Cost, Lab, report, require
from benchmarks.population import RENEWAL_DAY
from benchmarks.stand_ins import set_clock, token
from core.workdays import DAY
from notifications.webhooks import endpoints
from subscriptions.models import Status, Subscription

INVOICES = 500
DEBTORS = 500
# A process's first batch loads locales and fonts and compiles queries, which eight would each pay for.
PROCESSES = 1


def run(lab: Lab) -> None:
    _invoice(lab)
    _dun(lab)


def _invoice(lab: Lab) -> None:
    count = population.transfer_payers(lab, "invoices", lab.size(INVOICES))
    endpoints.add(f"{lab.product_url}/0")
    lab.heard_outside()
    with workers.started(lab, processes=PROCESSES) as shift, profiles.taken(lab, "invoices", *shift.pids):
        cost = shift.work()
    heard = lab.heard_outside()
    require(heard["letters"] == heard["PDFs"] == count, f"outside got {heard}")
    report(f"{count} transfer invoices, each with its PDF mailed", cost.each(count))


def _dun(lab: Lab) -> None:
    count = population.card_payers(lab, "debtors", lab.size(DEBTORS), card=token(empty_from=RENEWAL_DAY))
    endpoints.add(f"{lab.product_url}/0")
    lab.heard_outside()
    cost = Cost()
    with (
        workers.started(lab, processes=PROCESSES, BILLING_BRAKE_COUNT=count) as shift,
        profiles.taken(lab, "debtors", *shift.pids),
    ):
        for day in range(8):
            set_clock(RENEWAL_DAY + day * DAY)
            cost += shift.work()
    require(Subscription.objects.filter(status=Status.SUSPENDED).count() == count, "not all were suspended")
    heard = lab.heard_outside()
    what = f"{heard['letters'] / count:g} letters and {heard['events'] / count:g} events each"
    report(f"{count} declined cards, from day 0 to suspension, with {what}", cost.each(count))
