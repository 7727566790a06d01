"""The forecast for every customer, as lines of text. Only one batch is in memory at a time."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime
from uuid import UUID

from django.conf import settings

from billing.forecasts import forecast
from billing.forecasts.forecast import Outlook, Planned
from billing.forecasts.policy_trial import UNSUMMED, Totals, sort_of
from core import phrases
from core.models import Controls, load_workdays
from core.phrases import show_money
from customers.batch import SYSTEM, Account, Batch
from customers.models import Customer, StaffTask
from dunning import brakes, seller_gaps
from invoices.models import Receivable
from payments.bank import coverage
from subscriptions.models import Collection, Reason, Status, Subscription


class DryRun:
    def __init__(self, *, now: datetime, days: int) -> None:
        self.now, self.days = now, days
        self.totals = Totals()
        self.failed = self.waiting = 0
        self._suspensions = Counter[date]()

    def lines(self) -> Iterator[str]:
        span = f"the next {self.days} days" if self.days else "what is due now"
        yield f"Dry run at {self.now:%Y-%m-%d %H:%M}: {span}, if nobody pays. Nothing is written or sent."
        yield from self._assumptions()
        customers = Customer.objects.order_by("pk").values_list("pk", flat=True)
        ids = list(customers[: forecast.BATCH_SIZE])
        while ids:
            yield from self._batch(ids)
            ids = list(customers.filter(pk__gt=ids[-1])[: forecast.BATCH_SIZE])
        yield from self._summary()

    def _assumptions(self) -> Iterator[str]:
        if Controls.load().paused:
            yield "Billing is paused. All of this waits until it is resumed."
        for name, model in (("subscriptions", Subscription), ("invoices", Receivable)):
            if imported := model.objects.filter(awaiting_release=True).count():
                yield f"Imported {name} not yet released: {imported}. They are shown as if released now."
        if StaffTask.objects.filter(kind=brakes.MASS_SUSPENSION, closed_at=None).exists():
            yield "The brake on mass suspensions is on. The suspensions below wait until staff allow them."
        gaps = seller_gaps.for_transfers(Batch([], now=self.now, actor=SYSTEM))
        by_transfer = Subscription.objects.filter(collection__in=[Collection.TRANSFER, Collection.POSTPAID])
        if seller_gaps.NO_DETAILS in gaps or (gaps and by_transfer.exists()):
            yield "The seller's details are incomplete. Invoices and notices that wait for them are left out."
        through = coverage.complete_through()
        if through and through < load_workdays().before(self.now.date()):
            yield f"Statements end on {through}. Notices and suspensions for transfers wait for a newer one."

    def _batch(self, ids: list[UUID]) -> Iterator[str]:
        unreleased = set()

        def release(account: Account) -> None:
            imported: list[Subscription | Receivable] = [
                *account.rows(Subscription),
                *account.rows(Receivable),
            ]
            for row in imported:
                if row.awaiting_release:
                    row.awaiting_release = False
                    unreleased.add(account.customer.id)

        for outlook in forecast.forecast_many(ids, now=self.now, days=self.days, suppose=release):
            customer = outlook.account.customer
            if steps := [*self._steps(outlook)]:
                note = " (as if released)" if customer.id in unreleased else ""
                yield _one_line(f"{customer.external_id}: {customer.name}{note}")
                yield from (f"  {_one_line(step)}" for step in steps)

    def _steps(self, outlook: Outlook) -> Iterator[str]:
        currency = outlook.account.customer.currency
        if outlook.error:
            self.failed += 1
            yield f"FAILED: {outlook.error.strip().splitlines()[-1]}"
            return
        self.totals.add(outlook.planned, currency)
        for one in outlook.planned:
            if _counts_for_brake(one):
                self._suspensions[one.at.date()] += 1
            yield f"{one.at:%Y-%m-%d %H:%M}  {one.text_with_amount(currency)}"
        tasks = [
            task for task in outlook.account.rows(StaffTask) if task.blocks_billing and not task.closed_at
        ]
        self.waiting += bool(tasks)
        for task in tasks:
            yield f"Waits for staff: {phrases.word(task.kind, task.data, currency)}"

    def _summary(self) -> Iterator[str]:
        yield "In all:" if self.totals.counts else "Nothing is due."
        for sort, count in sorted(self.totals.counts.items()):
            sums = ", ".join(
                show_money(total, code) for code, total in sorted(self.totals.sums[sort].items())
            )
            yield f"{count:>7}  {sort.replace('_', ' ')}" + ("" if sort in UNSUMMED else f"  {sums}")
        if self.waiting:
            yield f"Customers who wait for staff: {self.waiting}."
        running = Subscription.objects.filter(
            status__in=[Status.TRIALING, Status.ACTIVE, Status.PAST_DUE]
        ).count()
        allowed_on = Controls.load().mass_suspension_allowed_on
        for day, count in sorted(self._suspensions.items()):
            many = (
                count > settings.BILLING_BRAKE_COUNT
                and count * 100 > running * settings.BILLING_BRAKE_PERCENT
            )
            if many and day != allowed_on:
                yield f"{day}: {count} suspensions would set off the brake, and wait until staff allow them."
            running -= count


def _counts_for_brake(planned: Planned) -> bool:
    ends = sort_of(planned) in (Status.SUSPENDED, Status.CANCELLED)
    return ends and planned.data["reason"] == Reason.DUNNING


def _one_line(text: str) -> str:
    """A name must not start a line of its own, or steer the terminal."""
    return "".join(sign if sign.isprintable() else " " for sign in text)
