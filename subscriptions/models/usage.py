"""Usage as it comes in, and as it is billed. The first three tables are written with no customer's lock."""

from datetime import date

from django.db import models
from django.db.models import F, Q

from core.models import frozen_except
from customers.models import VAT_CHOICES, Customer, CustomerRow
from subscriptions.cycle import Span
from subscriptions.models.plans import Meter
from subscriptions.models.subscriptions import Subscription


class UsageEvent(models.Model):
    """Kept so that it counts once. Its day's row has the foreign keys, which would halve the rate of inserts."""

    id = models.TextField(primary_key=True, db_collation="C")
    customer = models.ForeignKey(
        Customer, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False
    )
    meter = models.ForeignKey(Meter, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    quantity = models.DecimalField(max_digits=21, decimal_places=6)
    at = models.DateTimeField()


class UsageDay(models.Model):
    """One day's events, as their meter counts them. The statement that stores the events writes it too."""

    id = models.BigAutoField(primary_key=True)
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="usage_days", db_index=False)
    meter = models.ForeignKey(Meter, models.PROTECT, related_name="+", db_index=False)
    day = models.DateField()
    quantity = models.DecimalField(max_digits=36, decimal_places=6)
    last_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["customer", "day", "meter"], name="one_usage_day")]


class UsageArrival(models.Model):
    """Events have come for this day or later, and `Customer.usage_from` does not say so yet."""

    id = models.BigAutoField(primary_key=True)
    customer = models.ForeignKey(Customer, models.DO_NOTHING, related_name="+", db_constraint=False)
    day = models.DateField()
    arrived_at = models.DateTimeField()


class UsagePeriod(CustomerRow):
    """Days of one meter that are over, with the prices that held at their end. A late event is priced by them."""

    subscription = models.ForeignKey(
        Subscription, models.PROTECT, related_name="usage_periods", db_index=False
    )
    meter = models.ForeignKey(Meter, models.PROTECT, related_name="+", db_index=False)
    start = models.DateField()
    end = models.DateField()
    whole_start = models.DateField(
        help_text="Of the whole period. A suspension cuts one into parts, which share its cap and its levels."
    )
    tariff = models.JSONField()
    vat_rate = models.CharField(max_length=4, choices=VAT_CHOICES)
    cap = models.BigIntegerField(null=True, help_text="For all the meters of these days together.")
    billed = models.BigIntegerField(default=0)
    wants_invoice = models.BooleanField(
        default=True, help_text="Otherwise whatever is unbilled waits for the subscription's next invoice."
    )

    class Meta:
        constraints = [
            models.CheckConstraint(condition=Q(start__lt=F("end"), billed__gte=0), name="usage_period_valid"),
            models.UniqueConstraint(fields=["subscription", "meter", "start"], name="one_usage_period"),
        ]
        indexes = [models.Index(fields=["end"], condition=Q(wants_invoice=True), name="usage_wants_invoice")]
        triggers = frozen_except("billed", "wants_invoice")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q(wants_invoice=True) | Q(end__gte=today)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)
