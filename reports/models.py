"""What reports read. All of it is derived from the apps below by `reports.journal.catching_up`."""

from datetime import date, datetime
from typing import Any

from django.db import models
from django.db.models import Max, Min

from core.models import Singleton, append_only
from customers.models import Customer
from dunning.models import PolicyVersion
from invoices.models import Invoice
from reports import months


def _pointer(model: type[models.Model], *, db_index: bool = False, null: bool = False) -> Any:
    # With no constraint, writing these rows takes no lock on a row that billing may want.
    return models.ForeignKey(
        model, models.DO_NOTHING, db_constraint=False, db_index=db_index, null=null, related_name="+"
    )


class Entry(models.Model):
    """One line of the journal. A correction is another line."""

    kind = models.CharField(max_length=30)
    day = models.DateField()
    month = models.DateField()
    customer = _pointer(Customer, db_index=True)
    subject = models.UUIDField(help_text="The invoice, credit note, payment or subscription.")
    currency = models.CharField(max_length=3)
    amount = models.BigIntegerField()
    vat = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["kind", "month", "customer"], name="entry_drill_down")]
        triggers = [append_only()]


class Total(models.Model):
    """The sum of a day's entries of one kind or, with no currency, a count of that day's timeline entries."""

    kind = models.CharField(max_length=100)
    day = models.DateField()
    currency = models.CharField(max_length=3)
    amount = models.BigIntegerField()
    vat = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["kind", "day", "currency"], name="one_total_a_day")]


class Debt(models.Model):
    """Days at whose end an invoice had the same balance: from `since`, and before `until`."""

    customer = _pointer(Customer, db_index=True)
    invoice = _pointer(Invoice)
    currency = models.CharField(max_length=3)
    since = models.DateField()
    until = models.DateField(db_index=True)
    due_date = models.DateField()
    balance = models.BigIntegerField()
    served = models.BigIntegerField(default=0, help_text="The rest of the balance is a prepayment.")


class Chase(models.Model):
    """An invoice that became overdue, together with those issued in its place, and how that ended."""

    class Outcome(models.TextChoices):
        OPEN = "open"
        RECOVERED = "recovered"
        LOST = "lost"

    customer = _pointer(Customer, db_index=True)
    invoice = _pointer(Invoice)
    version = _pointer(PolicyVersion, null=True)
    currency = models.CharField(max_length=3)
    started_on = models.DateField(db_index=True)
    last_step = models.SmallIntegerField(null=True, help_text="The policy day of the last notice sent.")
    decline = models.CharField(max_length=40, help_text="Of the first declined charge.")
    gateway = models.CharField(max_length=40)
    outcome = models.CharField(max_length=10, choices=Outcome)
    at_risk = models.BigIntegerField()
    recovered = models.BigIntegerField()


class Closing(models.Model):
    """This month and all before it take no more entries."""

    month = models.DateField(unique=True)
    closed_at = models.DateTimeField()
    closed_by = models.TextField()

    class Meta:
        triggers = [append_only()]

    @classmethod
    def first_open_day(cls) -> date:
        last = cls.objects.aggregate(last=Max("month"))["last"]
        return months.shift(last, 1) if last else date.min

    @classmethod
    def fixed_at(cls, month: date) -> datetime | None:
        """An invoice that is reissued after this changes nothing in the month's exports."""
        first: datetime | None = cls.objects.filter(month__gte=month).aggregate(at=Min("closed_at"))["at"]
        return first


class Progress(Singleton):
    horizon = models.UUIDField(null=True, help_text="Every row with a lower id has been noticed.")
    noticed_at = models.DateTimeField(null=True, help_text="On real time.")


class Noticed(models.Model):
    """A row beyond the horizon that has been noticed already."""

    id = models.UUIDField(primary_key=True)


class Stale(models.Model):
    """A customer whose figures have to be derived again."""

    id = models.UUIDField(primary_key=True)
