"""The next days of a policy's debtors under its present version and under a draft. It writes nothing."""

import copy
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from django.contrib.postgres.aggregates import BoolOr
from django.db.models import CharField, Q
from django.db.models.functions import MD5, Cast

from billing.forecasts import forecast
from billing.forecasts.forecast import Planned
from core.ids import new_id
from customers.batch import Account
from customers.models import Customer
from dunning import policies
from dunning.models import Case, PolicyVersion
from invoices.models import Invoice
from subscriptions import states
from subscriptions.models import Access, Reason, Status, Subscription

DAYS = 30
# The sorts of step whose amounts mean nothing when added up.
UNSUMMED = ("letter", "resumed", Status.PAUSED)
# Each is forecast twice while a person waits for the page.
SAMPLE_SIZES = (25, 100)


@dataclass(frozen=True)
class Debtor:
    customer: Customer
    old: Sequence[Planned]
    new: Sequence[Planned]
    closed_plans: Collection[str] = ()  # by name: those whose access has closed already

    @property
    def days(self) -> list[tuple[date, list[Planned], list[Planned]]]:
        """Each day on which something happens, with its steps under the old version and the new."""
        days = sorted({one.at.date() for one in (*self.old, *self.new)})
        return [(day, _on(day, self.old), _on(day, self.new)) for day in days]

    @property
    def cut_off_on(self) -> tuple[date | None, date | None]:
        """The day that access first closes under the old version, and under the new."""
        return _cut_off_on(self.old, self.closed_plans), _cut_off_on(self.new, self.closed_plans)

    @property
    def differs(self) -> bool:
        return any(differ(old, new) for _day, old, new in self.days)


@dataclass(frozen=True)
class Comparison:
    debtors: Sequence[Debtor]  # those with a difference first
    failed: Sequence[Customer]  # whose forecast raised an error
    left_out: int


@dataclass
class Totals:
    """Planned steps by `sort_of`: how many, and their sums in each currency."""

    counts: Counter[str] = field(default_factory=Counter)
    sums: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, planned: Sequence[Planned], currency: str) -> None:
        for one in planned:
            self.counts[sort_of(one)] += 1
            self.sums[sort_of(one)][currency] += one.amount


def sort_of(planned: Planned) -> str:
    """ "invoice", "charge", "letter", "restricted", "resumed", or the status that a subscription moves to."""
    if planned.kind == states.MOVED:
        return "resumed" if planned.data["reason"] == Reason.PAUSE_ENDED else str(planned.data["status"])
    return "restricted" if planned.kind == states.RESTRICTED else planned.kind.removeprefix("planned.")


def compare(draft: PolicyVersion, *, now: datetime, most: int = SAMPLE_SIZES[0]) -> Comparison:
    """As things stand, and with the running cases moved to `draft`, which is valid and unsaved.

    Debtors are the customers with an unpaid invoice under its policy. Past `most`, they are a sample that
    is the same each time, with those whose subscription still runs taken first.
    """
    debts = Case.objects.filter(
        version__policy=draft.policy_id,
        receivable__invoices__status=Invoice.Status.OPEN,
        receivable__binding_on__isnull=False,
    )
    running = Q(receivable__subscription__status__in=[Status.TRIALING, Status.ACTIVE, Status.PAST_DUE])
    owing = debts.values("customer_id").annotate(running=BoolOr(running, default=False))
    sample = owing.order_by("-running", MD5(Cast("customer_id", CharField())))[:most]
    with forecast.read_only():
        ids = sorted(row["customer_id"] for row in sample)
        catalogue = policies.load_catalogue()
        version = copy.copy(draft)
        version.id, version.number = new_id(), catalogue.latest[draft.policy_id].number + 1
        version.moves_cases = True

        def publish(account: Account) -> None:
            account.batch.assume(policies.load_catalogue, catalogue.with_draft(version))

        shut = Subscription.objects.filter(customer__in=ids, access=Access.NONE)
        closed = list(
            shut.exclude(status__in=[Status.PAUSED, Status.CANCELLED]).values_list("customer", "plan__name")
        )
        debtors, failed = [], []
        before = forecast.forecast_many(ids, now=now, days=DAYS)
        after = forecast.forecast_many(ids, now=now, days=DAYS, suppose=publish)
        for old, new in zip(before, after, strict=True):
            if old.error or new.error:
                failed.append(old.account.customer)
            else:
                customer = old.account.customer
                closed_plans = {name for owner, name in closed if owner == customer.id}
                debtors.append(Debtor(customer, old.planned, new.planned, closed_plans))
        return Comparison(sorted(debtors, key=lambda one: not one.differs), failed, owing.count() - len(ids))


def differ(old: Sequence[Planned], new: Sequence[Planned]) -> bool:
    """Whether two versions of one day differ in more than the hour."""
    return [_gist(one) for one in old] != [_gist(one) for one in new]


def closes_access(planned: Planned) -> bool:
    """Provided that there is access to close: the end of a long suspension is a cancellation too."""
    if planned.kind == states.RESTRICTED:
        return bool(planned.data["access"] == Access.NONE)
    return sort_of(planned) in (Status.SUSPENDED, Status.CANCELLED)


def _cut_off_on(planned: Sequence[Planned], closed_plans: Collection[str]) -> date | None:
    closing = (one for one in planned if closes_access(one) and one.data["plan"] not in closed_plans)
    return next((one.at.date() for one in closing), None)


def _gist(planned: Planned) -> tuple[object, ...]:
    return (
        planned.kind,
        planned.amount,
        {key: value for key, value in planned.data.items() if key != "number"},
    )


def _on(day: date, planned: Sequence[Planned]) -> list[Planned]:
    return [one for one in planned if one.at.date() == day]
