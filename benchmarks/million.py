"""Everyday reading with a million subscriptions stored. Pages go through all of Django, but no web server."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import median

from django.contrib.auth.models import Group, User
from django.db.models import Count
from django.test import Client
from django.urls import reverse

from api import keys
from backoffice.roles import Role
from benchmarks import stored
from benchmarks.lab import Cost, Lab, report, report_ratio, require
from billing.engine import tick
from core import clock
from customers.models import Customer
from invoices.models import Act, Invoice
from monitoring import reading, watchdog
from reports.catalogue import REPORTS
from reports.journal import catching_up
from subscriptions.models import Subscription, UsageDay

COUNT = 1_000_000
ROUNDS = 3
QUICK_REPEATS = 9
SLOW_REPEATS = 3
MOST_SECONDS = 2

Work = Callable[[], object]


def run(lab: Lab) -> None:
    many = lab.size(COUNT)
    few = many // 100
    times = defaultdict[str, dict[int, list[float]]](lambda: {few: [], many: []})
    # In turns, so that a busy minute on the machine falls on both.
    for size in (few, many) * ROUNDS:
        stored.use(lab, size)
        for name, work in _quick_work().items():
            times[name][size] += [cost.seconds for cost in _costs(lab, work, QUICK_REPEATS)]
    subscriptions, invoices = Subscription.objects.count(), Invoice.objects.count()
    with_add_ons = Subscription.objects.exclude(add_ons=[]).count()
    days, acts = UsageDay.objects.count(), Act.objects.count()
    require(with_add_ons and days and acts, "add-ons, usage or acts are missing. Remove the kept databases")
    report(
        "Stored",
        f"{subscriptions} subscriptions, {with_add_ons} with add-ons, {invoices} invoices, {acts} acts and "
        f"{days} daily totals of usage, against a hundredth of that",
    )
    for name, by_size in times.items():
        small, large = median(by_size[few]), median(by_size[many])
        report_ratio(name, f"{large * 1000:.1f} ms against {small * 1000:.1f} ms", large / small, at_most=2)

    for name, work in _slow_work().items():
        costs = _costs(lab, work, SLOW_REPEATS)
        seconds, cpu = median(cost.seconds for cost in costs), median(cost.cpu for cost in costs)
        report(
            name,
            f"{seconds:.2f} s, with {cpu:.2f} s of CPU",
            f"under {MOST_SECONDS} s",
            seconds < MOST_SECONDS,
        )
    require(not catching_up.is_behind(), "the reports were incomplete")

    with lab.measuring() as cost:
        require(not watchdog.audit_findings(clock.now()), "the books do not add up")
    report(
        "The daily audit of the books, which has no target",
        f"{cost.seconds:.0f} s, with {cost.cpu:.0f} s of CPU",
    )


def _quick_work() -> dict[str, Work]:
    staff = _log_in_manager()
    product = Client(headers={"Authorization": f"Bearer {keys.issue('benchmark')[1]}"})
    # The oldest customers are copies, whose names and addresses are as varied as real ones.
    debt = Invoice.objects.filter(status="open", by_transfer=True).order_by("due_date", "pk")[0]
    debtor = Customer.objects.get(pk=debt.customer_id)
    typed = {"name": debtor.name, "email": debtor.email, "INN": debtor.inn, "invoice number": debt.number}
    word = debtor.name.split()[-1]
    typed |= {
        "the middle of a word": word[1:-1],
        "an INN with its label and spaces": f"ИНН {debtor.inn[:4]} {debtor.inn[4:]}",
        "the end of an INN": debtor.inn[-7:],
        "an invoice in words": f"счёт № {debt.number}",
        "part of an email": debtor.email[2:-2],
    }
    vague = {
        "a fragment that all have": ("example", "@example.com"),
        "a word that nobody has": ("щупальце", "щупальце"),
        "common and unknown words together": ("example щупальце", "щупальце"),
    }
    customers = reverse("admin:customers_customer_changelist")
    tick.run()
    return {
        "Idle tick": lambda: require(not tick.run(), "the tick was not idle"),
        "Access call": partial(_get, product, f"/api/v1/customers/{debtor.external_id}/access", debt.token),
        "Manager's desk": partial(_get, staff, reverse("admin:index"), "confirm-payment"),
        **{
            f"Customer search by {what}": partial(_get, staff, customers, str(debtor.pk), q=text)
            for what, text in typed.items()
        },
        **{
            f"Customer search by {what}": partial(_get, staff, customers, shown, q=text)
            for what, (text, shown) in vague.items()
        },
    }


def _slow_work() -> dict[str, Work]:
    staff = _log_in_manager()
    return {
        "Watchdog: all checks, and the metrics": _watch,
        "Dashboard": partial(_get, staff, reverse("admin:dashboard"), "<svg"),
        **{
            f"Report {slug}": partial(_get, staff, reverse("admin:report", args=[slug]), "<table")
            for slug in REPORTS
        },
    }


def _watch() -> None:
    found = watchdog.findings(clock.now())
    reading.take(found, clock.now())
    # No beat runs here. Anything else would mean that the made-up business is not a healthy one.
    require({one.name for one in found} <= {"beat_silent"}, f"the watchdog found {found}")


def _log_in_manager() -> Client:
    """The one with the most unpaid invoices."""
    debts = Invoice.objects.filter(status="open", customer__manager__isnull=False)
    busiest = debts.values("customer__manager").annotate(count=Count("pk")).latest("count")
    manager = User.objects.get(pk=busiest["customer__manager"])
    manager.groups.add(Group.objects.get(name=Role.MANAGER))
    client = Client()
    client.force_login(manager)
    return client


def _get(client: Client, url: str, expected: str, **query: str) -> None:
    response = client.get(url, query)
    require(response.status_code == 200 and expected in response.text, f"{url} does not show {expected}")


def _costs(lab: Lab, work: Work, repeats: int) -> list[Cost]:
    """After one run that warms the caches."""
    work()
    costs = []
    for _ in range(repeats):
        with lab.measuring() as cost:
            work()
        costs.append(cost)
    return costs
